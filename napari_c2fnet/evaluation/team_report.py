"""What each person has done, how much of it came back, and how well they agree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import combinations
from statistics import fmean

from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision, Verdict

COLUMNS = (
    "Person",
    "Labels",
    "Minutes",
    "Reviewed",
    "Sent back",
    "Mended",
    "Overlap",
    "Dice",
    "Reviews",
)


@dataclass(frozen=True)
class PersonReport:
    name: str
    labels: int
    """Images for which they have saved a label."""
    seconds: float
    reviewed: int
    """Of those images, the ones where someone has reviewed a label of theirs."""
    sent_back: int
    """Of those, the ones that were sent back at least once."""
    mended: int
    """Of those too, the ones that a reviewer has changed."""
    overlap: int
    """Images that someone else has labelled too, apart from them."""
    agreement: float | None
    """Their mean Dice with the others on these. Two empty labels count as 1."""
    reviews: int
    """Images that they have reviewed."""

    @property
    def cells(self) -> list[str]:
        shares = (
            f"{n / self.reviewed:.0%}" if self.reviewed else ""
            for n in (self.sent_back, self.mended)
        )
        agreement = "" if self.agreement is None else f"{self.agreement:.3f}"
        cells = self.labels, f"{self.seconds / 60:.1f}", self.reviewed, *shares, self.overlap
        return [self.name, *map(str, cells), agreement, str(self.reviews)]


def team_report(project: Project, progress: Progress = no_progress) -> list[PersonReport]:
    """One row for each person, with `name`, `labels`, `seconds`, `reviewed` and `sent_back`.

    It also has `mended`, `overlap`, the `agreement` on those images, and the `reviews` given.
    """
    labels = {label.key: label for label in project.every_label()}
    images: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    seconds: defaultdict[str, float] = defaultdict(float)
    by_image: defaultdict[str, list[Revision]] = defaultdict(list)
    for label in labels.values():
        by_image[label.name].append(label)
        if not label.details.restored_by:
            images["labels", label.details.author].add(label.name)
            seconds[label.details.author] += _own_seconds(label, labels)
    for review in project.reviews.all():
        if judged := labels.get(review.label):
            images["reviews", review.reviewer].add(judged.name)
            earlier = (labels[key] for key in reversed(judged.details.follows) if key in labels)
            mended = next(earlier, None) if judged.details.author == review.reviewer else None
            if mended and mended.details.author != review.reviewer:
                judged = mended
                images["mended", judged.details.author].add(judged.name)
            images["reviewed", judged.details.author].add(judged.name)
            if review.verdict is Verdict.SENT_BACK:
                images["sent back", judged.details.author].add(judged.name)
    scores: defaultdict[str, list[float]] = defaultdict(list)
    for done, each in enumerate(by_image.values()):
        progress("Comparing labels", done, len(by_image))
        for pair in combinations(_independent(each), 2):
            score = dice(*(project.read(label) > 0 for label in pair))
            for label in pair:
                scores[label.details.author].append(score)
                images["overlap", label.details.author].add(label.name)

    def row(name: str) -> PersonReport:
        def count(kind: str) -> int:
            return len(images[kind, name])

        return PersonReport(
            name=name,
            labels=count("labels"),
            seconds=seconds[name],
            reviewed=count("reviewed"),
            sent_back=count("sent back"),
            mended=count("mended"),
            overlap=count("overlap"),
            agreement=fmean(scores[name]) if scores[name] else None,
            reviews=count("reviews"),
        )

    return [row(name) for name in sorted({name for _, name in images})]


def _own_seconds(label: Revision, labels: dict[str, Revision]) -> float:
    """The viewer counts on from the time of the label that was opened."""
    earlier = [labels[key].details.seconds for key in label.details.follows if key in labels]
    return max(label.details.seconds - max(earlier, default=0), 0)


def _independent(labels: Sequence[Revision]) -> Iterable[Revision]:
    """Each person's last label of an image that owes nothing to someone else's."""
    alone: dict[str, Revision] = {}
    known = {label.key for label in labels}
    for label in _oldest_first(labels):
        before = [alone.get(key) for key in label.details.follows if key in known]
        if all(x and x.details.author == label.details.author for x in before):
            alone[label.key] = label
    return {label.details.author: label for label in alone.values()}.values()


def _oldest_first(labels: Sequence[Revision]) -> Iterator[Revision]:
    by_key = {label.key: label for label in labels}
    order = TopologicalSorter({key: x.details.follows for key, x in by_key.items()}).static_order()
    return (by_key[key] for key in order if key in by_key)
