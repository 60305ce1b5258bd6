"""Starting the heavy work, each job in a process of its own. Importing this needs no torch."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from napari_c2fnet.errors import LabelError
from napari_c2fnet.processes import run_apart
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project

MIN_LABELS = 4
CORRECTIONS = 8
"""So many corrected images since the last fine-tune make another worthwhile."""
PATIENCE = 5
"""After so many failures in a row, the wait stops growing."""


def finetune(
    project: str | Path,
    *,
    seconds: float | None = None,
    longer: bool = False,
    device: str | None = None,
    gently: bool = False,
    progress: Progress = quietly,
) -> Version:
    """Fine-tunes the project's model, and puts the result in use if it passes the gate.

    It takes about `seconds`: by default 60 on a CPU and 15 on a GPU, or five times that if
    `longer`. However it ends, the project's model in use is whole.
    """
    with Project.open(project) as opened:
        counts = opened.counts()
    if (labels := counts["accepted"] + counts["empty"]) < MIN_LABELS:
        raise LabelError(f"Fine-tuning needs {MIN_LABELS} labels, and the project has {labels}.")
    target = "napari_c2fnet.learning.finetuning:finetune"
    options = {"path": project, "seconds": seconds, "longer": longer, "device": device}
    return Version(**run_apart(target, progress, gently=gently, **options))


def combine(
    project: str | Path,
    files: Sequence[str | Path],
    *,
    device: str | None = None,
    progress: Progress = quietly,
) -> Version:
    """Averages the model in use with other sites' models, and uses the result if it passes."""
    target = "napari_c2fnet.learning.finetuning:combine"
    return Version(**run_apart(target, progress, path=project, files=list(files), device=device))


def score(project: Path, progress: Progress = quietly, *, gently: bool = False) -> None:
    run_apart("napari_c2fnet.learning.scoring:score_project", progress, gently=gently, path=project)


def start_untrained(project: Path, progress: Progress = quietly) -> None:
    """Puts a model in use that owes nothing to the shipped weights."""
    run_apart("napari_c2fnet.learning.finetuning:start_untrained", progress, path=project)


def due(project: Project) -> bool:
    """Whether enough has been corrected since the last attempt at fine-tuning.

    While attempts keep failing there is little to learn, and each waits twice as long.
    """
    latest = [project.models.version(n) for n in project.models.numbers()[::-1][:PATIENCE]]
    failures = len(list(takewhile(lambda version: not version.passed, latest)))
    sql = """
        SELECT COUNT(DISTINCT name) FROM revisions
        WHERE time > ? AND state != 'draft' AND NOT json_extract(details, '$.unchanged')
    """
    return project.index.query(sql, latest[0].time)[0][0] >= CORRECTIONS << max(failures - 1, 0)
