"""A window on the labels that a merge left side by side, to choose between them."""

from napari_c2fnet._qt.comparison import Comparison, Row
from napari_c2fnet.project.records import Revision
from napari_c2fnet.project.revisions import disagreements, restore


class Disagreements(Comparison):
    """Three labels of one image make two rows, so that none is set aside unseen."""

    title = "Disagreements"
    headings = ("Stands for now · ", "")
    verbs = ("Keep this one", "Use this one")
    nothing = "No labels disagree."
    keeps_place = True

    def rows(self) -> list[Row]:
        return [
            Row(f"{found.name}: {ours.details.author} or {other.details.author}", (ours, other))
            for found in disagreements(self.project)
            for ours in found.labels[:1]
            for other in found.labels[1:]
        ]

    def take(self, row: Row, revision: Revision) -> Revision:
        return restore(self.project, revision, over=row.revisions)
