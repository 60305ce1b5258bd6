"""Fetching an encoder from the Hugging Face hub. This is the product's only use of the network.

The hub's own `hf_hub_download` starts afresh after every interruption, so this asks its HTTP
client for the missing range. The client brings the user's mirror, proxy and certificates.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from napari_c2fnet.errors import ModelError, describe
from napari_c2fnet.files import remove, rename, sync
from napari_c2fnet.progress import Progress
from napari_c2fnet.weights.backbones import Pin, sha256

FILE = "model.safetensors"
TASK = "Downloading the encoder"


def download(
    name: str, pin: Sequence[Any] | None, path: str, copied: str, progress: Progress
) -> None:
    """Makes the file `path`, whole and checked, or says what the user can do.

    `copied` is where the user may save the file by hand.
    """
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # This process is ours alone.
    repository, target = f"timm/{name}", Path(path)
    url = hub.hf_hub_url(repository, FILE, revision=pin[0] if pin else None)
    progress(TASK, 0, 0)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_file():  # Another window may have been quicker.
                _fetch(repository, Pin(*pin) if pin else _newest(url), target, progress)
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        with suppress(OSError):
            Path(copied).parent.mkdir(parents=True, exist_ok=True)
        raise ModelError(
            f"The encoder could not be downloaded. {_advice(error, target.parent)} "
            f"Or get {url} on another computer, and save it here as {copied}"
        ) from error


def _newest(url: str) -> Pin:
    file = hub.get_hf_file_metadata(url)
    return Pin(str(file.commit_hash), str(file.etag), file.size or 0)


def _fetch(repository: str, pin: Pin, target: Path, progress: Progress) -> None:
    partial = target.with_suffix(f".{pin.sha256[:8]}.part")
    cached = hub.try_to_load_from_cache(repository, FILE, revision=pin.revision)
    if isinstance(cached, str) and sha256(Path(cached)) == pin.sha256:
        shutil.copyfile(cached, partial)
    with partial.open("ab") as file:
        if file.tell() < pin.size:
            url = hub.hf_hub_url(repository, FILE, revision=pin.revision)
            headers = {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
            headers |= build_hf_headers()
            timeout = hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
            with hub.get_session().stream("GET", url, headers=headers, timeout=timeout) as reply:
                if reply.raise_for_status().status_code != 206:  # It sends the whole file.
                    file.truncate(file.seek(0))
                for block in reply.iter_bytes():
                    file.write(block)
                    file.flush()  # Cancel kills this process.
                    progress(TASK, file.tell(), pin.size)
                    if file.tell() > pin.size:
                        break
    if sha256(partial) != pin.sha256:
        remove(partial)
        raise ModelError(
            "Another file arrived in its place. Log in to the network if it asks, and try again."
        )
    sync(partial)
    rename(partial, target)


def _advice(error: Exception, folder: Path) -> str:
    if isinstance(error, ModelError):
        return str(error)
    if hub.constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set. Unset it and try again."
    if isinstance(error, OSError) and error.errno:
        error.filename = folder
        return f"{describe(error).rstrip('.')}. C2FNET_CACHE can name another folder."
    cause = str(error).partition("\n")[0].partition(" for url")[0] or type(error).__name__
    return f"Check the network connection and the proxy, and try again ({cause})."
