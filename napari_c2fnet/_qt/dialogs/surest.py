"""A sheet of the surest proposals, to accept a page at a time."""

from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.dialogs.sheet import Sheet, Tile
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.surest import SureProposal, accept_items, surest_page
from napari_c2fnet.session.workspace import Workspace


class SurestDialog(Sheet):
    verb = "Accept"

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Accept the surest proposals")
        self.items: list[SureProposal] = []
        self._shown: set[str] = set()
        self.take_chosen()

    def take_chosen(self) -> None:
        workspace, accepted = self.workspace, self.chosen(self.items)
        project, controller, model = workspace.project, workspace.controller, workspace.model
        self._show([])
        if not (project and controller and model):
            return
        self.hint.setText("Preparing the page…")
        controller.run(lambda: accept_items(project, accepted))
        workspace.refresh()
        without = self._shown | {controller.editor.name if controller.editor else ""}

        def prepare(progress: Progress) -> list[SureProposal]:
            return surest_page(project, model, without, progress)

        self.read(prepare, self._show)

    def _show(self, items: list[SureProposal]) -> None:
        self.items = items
        self._shown |= {item.name for item in items}
        self.show_tiles([Tile(x.name, x.thumbnail, x.caption, x.sure) for x in items])
        self.hint.setText(
            "Those with a green border will be accepted. Click one to change that."
            if items
            else "No more unseen images have been ranked."
        )
