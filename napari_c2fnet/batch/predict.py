"""`c2fnet predict`: a folder of images to a folder of masks."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from napari_c2fnet.batch.executors import open_executor
from napari_c2fnet.batch.streaming import Outcomes, stream
from napari_c2fnet.errors import C2FNetError, ImageError, LabelError
from napari_c2fnet.files import (
    atomic_write,
    deferred_flush,
    fingerprint,
    fold_name,
    remove,
    remove_if_possible,
    stamp,
    sync,
)
from napari_c2fnet.images.frames import Frame, find_frames
from napari_c2fnet.images.prediction_stamp import Stamp, digest, read_stamp, stamped
from napari_c2fnet.images.scan import Skipped, is_video
from napari_c2fnet.images.stems import unique_stems
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.tiles import check_tile
from napari_c2fnet.inference.view import View
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project, is_project
from napari_c2fnet.weights.header import SHIPPED


@dataclass(frozen=True)
class Predicted:
    written: int
    kept: int
    """Masks that an earlier run had made from the same image, model and settings."""
    problems: list[str]

    @property
    def summary(self) -> str:
        kept = f" Kept {self.kept} from an earlier run." * bool(self.kept)
        return f"Wrote {plural(self.written, 'mask')}.{kept}"


@dataclass(frozen=True, slots=True)
class Job:
    frame: Frame
    target: Path
    signature: Stamp

    def __str__(self) -> str:
        return self.frame.name


def predict(
    images: str | Path,
    out: str | Path,
    *,
    model: str | Path | None = None,
    device: str | None = None,
    quality: str | None = None,
    probabilities: bool = False,
    tile: int | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Predicted:
    """Writes `out/<stem>.png` for each image or frame: 0 or 255, or 255 × the probability.

    `images` is a folder, a file or a project. `model` is a weights file or a project.
    With `tile`, small objects are also looked for in overlapping squares of so many pixels.
    A mask that an earlier call made is kept if it is up to date
    and made again if not. Other files are replaced only with `overwrite`, and an input
    image never is. `scheduler` is the address of a Dask cluster to do the work.
    """
    out, weights, passed = Path(out).resolve(), _weights(model), Skipped()
    if out.is_file():
        raise LabelError(f"{out}: is a file, and the masks need a folder")
    if tile is not None:
        check_tile(tile)  # Before any earlier mask is removed.
    frames = _frames(Path(images).absolute(), passed, progress)
    with open_executor(weights, device, quality, scheduler, progress) as executor:
        settings = digest(fingerprint(weights), executor.quality, probabilities, tile)
        jobs = _jobs(frames, out, settings)
        to_do, kept, refusals = _clear_the_way(jobs, overwrite, progress)
        out.mkdir(parents=True, exist_ok=True)
        problems, written = passed.problems + refusals, 0
        work = partial(write_masks, probabilities=probabilities, tile=tile)
        for done, (_, error) in enumerate(executor.map(work, to_do), 1):
            problems += [str(error)] if error else []
            written += not error
            progress("Predicting", done, len(to_do))
    _sweep(out)
    sync(out)
    return Predicted(written, kept, list(dict.fromkeys(problems)))


def write_masks(
    segmenter: Segmenter, jobs: Sequence[Job], probabilities: bool = False, tile: int | None = None
) -> Outcomes[Job, None]:
    def write(job: Job, view: View) -> None:
        shares = view.probabilities() if probabilities else view.propose().view(np.uint8)
        levels = (shares * 255).round().astype(np.uint8, copy=False)
        try:
            with deferred_flush(), atomic_write(job.target) as file:
                file.write_bytes(stamped(cv2.imencode(".png", levels)[1].tobytes(), job.signature))
        except OSError as error:  # A full disk ends the run: it is no fault of this image.
            raise OSError(error.errno, error.strerror, str(job.target)) from error

    return stream(
        segmenter,
        jobs,
        lambda job: job.frame.load(),
        write,
        lambda job: is_video(job.frame.path),
        tile,
    )


def _weights(model: str | Path | None) -> Path:
    if model is None or not Path(model).is_dir():
        return Path(model or SHIPPED)
    with Project.open(model) as project:
        return project.models.file()


def _frames(source: Path, passed: Skipped, progress: Progress) -> list[Frame]:
    frames: list[Frame] = []
    for frame in _of_project(source) if is_project(source) else find_frames(source, passed=passed):
        frames.append(frame)
        progress("Finding images", len(frames), 0)
    if not frames:
        raise ImageError([*passed.problems, f"{source}: holds no images"][0])
    return frames


def _of_project(path: Path) -> Iterator[Frame]:
    with Project.open(path) as project:
        roots = project.folders()
        for entry in project.entries():
            name = entry.name if entry.frame is None else entry.name.rpartition("#")[0]
            yield Frame(roots[entry.folder] / entry.file, name, entry.frame)


def _jobs(frames: Sequence[Frame], out: Path, settings: str) -> list[Job]:
    @lru_cache(1)
    def about(path: Path) -> tuple[str, str]:
        return str(path.resolve()), stamp(path)

    stems, jobs = unique_stems([frame.name for frame in frames]), []
    for frame in frames:
        try:
            where, state = about(frame.path)
        except OSError as error:
            where, state = "", ""
            frame = replace(frame, problem=f"{frame.path}: {error.strerror}")
        recipe = digest(state, settings)
        signature = Stamp(digest(where, frame.number), recipe)
        jobs.append(Job(frame, out / f"{stems[frame.name]}.png", signature))
    return jobs


def _clear_the_way(
    jobs: Sequence[Job], overwrite: bool, progress: Progress
) -> tuple[list[Job], int, list[str]]:
    """The jobs to do, how many are done already, and why the rest must not be.

    Masks that are out of date go first, so that an interruption cannot leave two models' mixed.
    """
    inputs = set(map(_identity, {job.frame.path for job in jobs})) - {None}
    to_do, stale, refusals, kept = [], [], [], 0
    for done, job in enumerate(jobs):
        progress("Checking earlier masks", done, len(jobs))
        identity = _identity(job.target)
        found = read_stamp(job.target) if identity else None
        if identity in inputs:
            refusals.append(f"{job.target}: is one of the images; choose another --out")
        elif found == job.signature:
            kept += 1
        elif found and found.source == job.signature.source:
            stale.append(job.target)
            to_do.append(job)
        elif identity and (not overwrite or job.target.is_dir()):
            what = "is the mask of another image" if found else "is not an unedited prediction"
            refusals.append(f"{job.target}: {what}; choose another --out, or pass --overwrite")
        else:
            to_do.append(job)
    if refusals and not (kept or stale):  # Likely true masks, which predictions must not join.
        more = f" ({len(refusals) - 1} more are in the way)" * (len(refusals) > 1)
        raise C2FNetError(refusals[0] + more)
    for path in stale:
        remove(path)
    return to_do, kept, refusals


def _identity(path: Path) -> tuple[int, int | str] | None:
    """The same through links, and where names ignore case. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Some of Windows' network and cloud drives give every file the number 0.
    return status.st_dev, status.st_ino or fold_name(str(path.resolve()))


def _sweep(out: Path) -> None:
    """Removes what killed processes were writing."""
    if left := list(out.glob(f".{'[0-9a-f]' * 32}.partial.png")):
        time.sleep(1)  # A living one, with other images for this folder, has finished by then.
        for path in left:
            remove_if_possible(path)
