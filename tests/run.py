"""Installs all that the tests need, and runs them: `python tests/run.py [pytest's options]`.

It installs into the virtual environment that it is started from, or else into `.venv`.
With `--install-only` it stops before the tests.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEBIAN = """
    xvfb xauth libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libdbus-1-3 libfontconfig1
    fonts-dejavu-core libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0
    libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xinerama0
    libglib2.0-bin
"""
"""A virtual display, OpenGL in software, and what Qt links to."""


def run(*command):
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


def install_display():
    if not (sys.platform == "linux" and shutil.which("apt-get")):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", *DEBIAN.split()]
    found = subprocess.run(query, capture_output=True, text=True)
    if found.returncode or set(found.stdout.split()) != {"installed"}:
        print("Installing a virtual display and Qt's system libraries.", flush=True)
        apt = ["sudo"] * bool(os.geteuid()) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        run(*apt, "update", "-qq")
        run(*apt, "install", "-y", "-qq", *DEBIAN.split())


def install_packages():
    """Returns the Python that has them."""
    folder, python = Path(sys.prefix), sys.executable
    if sys.prefix == sys.base_prefix:
        folder = ROOT / ".venv"
        python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        if not python.exists():
            venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    note = folder / "c2fnet-installed"
    wanted = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if not note.exists() or note.read_bytes() != wanted:
        print(f"Installing the package and its tools in {folder}.", flush=True)
        pip = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
        run(*pip, "--editable", ".[dev]")
        # The oracle for the measures. Its own pins would take numpy and OpenCV back by years.
        run(*pip, "--no-deps", "pysodmetrics==1.6.2")
        note.write_bytes(wanted)
    return python


if __name__ == "__main__":
    wanted = (ROOT / ".python-version").read_text().strip()
    if not sys.version.startswith(f"{wanted}."):
        if not (python := shutil.which(f"python{wanted}")):
            sys.exit(f"This needs Python {wanted}.")
        run(python, __file__, *sys.argv[1:])
        sys.exit()
    install_display()
    python = install_packages()
    if sys.argv[1:] != ["--install-only"]:
        # Two workers, with one thread each: more threads would only wait for each other.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        # The tests start many processes, each of which would otherwise compile torch afresh.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        # glibc would hand each large tensor back to the system, and fault it in again.
        os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**30), MALLOC_TRIM_THRESHOLD_=str(2**31))
        run(python, "-m", "pytest", "-n", "2", "--dist", "loadfile", *sys.argv[1:])
