"""A window on the labels that a merge left side by side, to choose between them."""

from napari_c2fnet._qt.dialogs.comparison import ComparisonDialog, ComparisonRow
from napari_c2fnet.project.history import disagreements, restore
from napari_c2fnet.project.records import Revision


class DisagreementsDialog(ComparisonDialog):
    """Three labels of one image make two rows, so that none is set aside unseen."""

    title = "Disagreements"
    headings = ("Stands for now · ", "")
    verbs = ("Keep this one", "Use this one")
    nothing = "No labels disagree."
    keeps_place = True

    def rows(self) -> list[ComparisonRow]:
        return [
            ComparisonRow(
                f"{found.name}: {ours.details.author} or {other.details.author}", (ours, other)
            )
            for found in disagreements(self.project)
            for ours in found.labels[:1]
            for other in found.labels[1:]
        ]

    def take(self, row: ComparisonRow, revision: Revision) -> Revision:
        return restore(self.project, revision, over=row.revisions)
