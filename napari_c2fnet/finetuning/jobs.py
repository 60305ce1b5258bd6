"""Starting the heavy work, each job in a process of its own. Importing this needs no torch."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from napari_c2fnet.errors import LabelError
from napari_c2fnet.processes import run_in_process
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project

MIN_LABELS = 4
CORRECTIONS = 8
"""So many corrected images since the last fine-tune make another worthwhile."""
OUTDATED = (
    "This project's model comes from weights that have since been improved. To start from the "
    "new ones, run `c2fnet finetune --afresh`."
)
MAX_FAILURES = 5
"""After so many failures in a row, the wait stops growing."""


def finetune(
    project: str | Path,
    *,
    seconds: float | None = None,
    longer: bool = False,
    afresh: bool = False,
    device: str | None = None,
    low_priority: bool = False,
    progress: Progress = no_progress,
) -> Version:
    """Fine-tunes the project's model, and puts the result in use if it passes the gate.

    It takes about `seconds`: by default 60 on a CPU and 15 on a GPU, or five times that if
    `longer`. With `afresh` it starts from the shipped model, not from the one in use. However it
    ends, the project's model in use is whole.
    """
    with Project.open(project) as opened:
        counts = opened.counts()
    if (labels := counts["accepted"] + counts["empty"]) < MIN_LABELS:
        raise LabelError(f"Fine-tuning needs {MIN_LABELS} labels, and the project has {labels}.")
    target = "napari_c2fnet.finetuning.worker:finetune"
    options = {
        "path": project,
        "seconds": seconds,
        "longer": longer,
        "afresh": afresh,
        "device": device,
    }
    return Version(**run_in_process(target, progress, low_priority=low_priority, **options))


def combine(
    project: str | Path,
    files: Sequence[str | Path],
    *,
    device: str | None = None,
    progress: Progress = no_progress,
) -> Version:
    """Averages the model in use with other sites' models, and uses the result if it passes."""
    target = "napari_c2fnet.finetuning.worker:combine"
    return Version(
        **run_in_process(target, progress, path=project, files=list(files), device=device)
    )


def start_untrained(project: Path, progress: Progress = no_progress) -> None:
    """Puts a model in use that owes nothing to the shipped weights."""
    run_in_process("napari_c2fnet.finetuning.worker:start_untrained", progress, path=project)


def is_due(project: Project) -> bool:
    """Whether enough has been corrected since the last attempt at fine-tuning.

    While attempts keep failing there is little to learn, and each waits twice as long.
    """
    latest = [project.models.version(n) for n in project.models.numbers()[::-1][:MAX_FAILURES]]
    failures = len(list(takewhile(lambda version: not version.passed, latest)))
    return project.corrected_since(latest[0].time) >= CORRECTIONS << max(failures - 1, 0)
