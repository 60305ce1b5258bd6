"""Running a function in a process of its own, which never outlives its caller.

The process is started afresh, as by the spawn method, on every platform. Only JSON passes
between the two, and the caller's main module is not run again.
"""

import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import IO, Any

import psutil

from napari_c2fnet.errors import C2FNetError, describe
from napari_c2fnet.notices import Listener, log, notify
from napari_c2fnet.progress import Progress

HEARTBEAT_SECONDS = 0.1


def run_in_process(
    target: str, progress: Progress, *, low_priority: bool = False, **arguments: Any
) -> Any:
    """Returns `module:function(progress=..., **arguments)`.

    Paths arrive there as text, and a dataclass comes back as a dict.
    `progress` is called ten times a second, so cancelling is prompt whatever the function does.
    With `low_priority` the process uses only the processor time that others leave.
    """
    with (
        tempfile.TemporaryFile() as errors,
        _start(target, [low_priority, arguments], errors) as process,
    ):
        try:
            for line in process.stdout or ():
                kind, value = json.loads(line)
                if kind == "result":
                    return value
                if kind == "error":
                    raise C2FNetError(value)
                if kind == "notice":
                    notify(value)
                else:
                    progress(*value)
            status = process.wait()
        finally:
            _end(process)
        errors.seek(0)
        last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    # Windows has no signals: a process that was killed there has a large status, or no last words.
    cause = last if last and 0 < status <= 3 else "it was killed, perhaps for lack of memory"
    raise C2FNetError(f"The background process stopped: {cause}")


def _start(target: str, request: object, errors: IO[bytes]) -> subprocess.Popen[bytes]:
    with tempfile.TemporaryFile() as file:  # Windows' command line ends at 32,767 characters.
        file.write(json.dumps(request, default=os.fspath).encode())
        file.seek(0)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, target],
            stdin=file,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _end(process: subprocess.Popen[bytes]) -> None:
    """With its children: on Windows, a virtual environment's Python only starts the real one."""
    children = []
    if process.poll() is None:
        with suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    process.kill()
    psutil.wait_procs(children, timeout=2)  # Their files are free only once they have gone.


def _serve(target: str, low_priority: bool, arguments: dict[str, Any]) -> None:
    if low_priority:  # Before any thread starts: on Linux each has a priority of its own.
        psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    pipe, lock = os.fdopen(os.dup(1), "w", buffering=1), threading.Lock()
    os.dup2(2, 1)  # What libraries print must not get between our lines.
    latest: list[object] = ["Starting", 0, 0]

    def send(kind: str, value: object) -> None:
        with lock:
            pipe.write(json.dumps([kind, value], default=asdict) + "\n")

    def note(task: str, done: float, total: float) -> None:
        latest[:] = task, done, total

    def beat() -> None:
        try:
            while True:
                send("progress", latest[:])
                time.sleep(HEARTBEAT_SECONDS)
        except OSError:  # Nobody listens: the caller has died.
            os._exit(1)

    log.addHandler(Listener(lambda notice: send("notice", notice)))
    threading.Thread(target=beat, daemon=True).start()
    try:
        send("result", pkgutil.resolve_name(target)(progress=note, **arguments))
    except C2FNetError as error:
        send("error", str(error))
    except OSError as error:
        send("error", describe(error))


if __name__ == "__main__":
    _serve(sys.argv[1], *json.load(sys.stdin))
