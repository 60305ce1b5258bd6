"""An editor's steps as a project's revisions, and back."""

from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, Details, Revision, Verdict, current_author
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.undo import Step, UndoHistory


def revision_to_open(project: Project, name: str, *, reviewing: bool) -> Revision | None:
    """The newest. But a reviewer gets the label, and not what someone else has drafted on it."""
    newest = project.newest(name)
    if reviewing and newest and newest.details.author != current_author():
        return project.label(name) or newest
    return newest


def stored_history(project: Project, newest: Revision) -> UndoHistory:
    mask = project.read(newest)
    classes, answers = newest.classes_of(object_ids(mask)), newest.details.attributes
    history = UndoHistory(Step.resumed(mask, classes, answers, project.work(newest)), newest.key)
    history.clicks, history.seconds = newest.details.clicks, newest.details.seconds
    if newest.state not in LABELLED:
        history.settled, author = None, newest.details.author
        history.begun_by = author * (author != current_author())
    return history


def save_draft(project: Project, editor: Editor) -> None:
    """If that fails the edits stay unsaved, to be tried again."""
    history, step = editor.history, editor.step
    if not step.saves_as(history.saved):
        if history.at_rest:
            project.withdraw(editor.name)
        else:
            project.draft(editor.name, step.objects.array(), _details(editor), step.work())
        newest = project.newest(editor.name)
        history.stored = newest.key if newest else None
    history.saved = step


def save_label(project: Project, editor: Editor, *, answering: bool) -> tuple[Revision, bool]:
    """The label that the editor shows, and whether it is new.

    An annotator who is `answering` a reviewer hands the label in again, even if unchanged.
    """
    history, step, label = editor.history, editor.step, project.label(editor.name)
    returned = answering and editor.review and editor.review.verdict is Verdict.SENT_BACK
    if label and label.key == history.stored and step.saves_as(history.saved) and not returned:
        return label, False
    if label and label == editor.label and not answering and history.at_rest:
        save_draft(project, editor)  # The reviewer has undone their edits.
        return label, False
    editor.count_time()
    label = project.accept(editor.name, step.objects.array(), _details(editor), step.work())
    history.saved, history.settled, history.stored = step, step, label.key
    return label, True


def _details(editor: Editor) -> Details:
    step, prediction, label = editor.step, editor.prediction, editor.label
    model, weights = (prediction.version, prediction.weights) if prediction else (None, "")
    unchanged = editor.offered is not None and step.objects.covers_as(editor.offered.objects)
    if label and not (prediction and step.objects is prediction.proposal.objects):
        # It began from the label, and so from the model that the label began from.
        model, weights, settled = label.details.model, label.details.weights, editor.history.settled
        same = settled is not None and step.objects.covers_as(settled.objects)
        unchanged = same and label.details.unchanged
    return Details(
        origin="viewer",
        classes={i: step.classes[i] for i in step.ids if i in step.classes},
        attributes=step.attributes,
        model=model,
        weights=weights,
        unchanged=unchanged,
        clicks=editor.history.clicks,
        seconds=round(editor.history.seconds, 1),
    )
