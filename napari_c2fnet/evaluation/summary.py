"""From scores of single images to means, confidence intervals and breakdowns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from napari_c2fnet.evaluation.attributes import by_attribute, by_value, super_class
from napari_c2fnet.evaluation.evaluate import Evaluation, ModelScores
from napari_c2fnet.evaluation.metadata_csv import Metadata, categories
from napari_c2fnet.evaluation.predictions import ModelPredictions
from napari_c2fnet.images.scan import natural_key

RESAMPLES = 1000
FEW_GROUPS = 10

Interval = tuple[float, float]
Figures = dict[str, float | None]


@dataclass(frozen=True)
class Part:
    """One model's scores on some of the images."""

    n: int
    means: Figures
    intervals: dict[str, Interval]
    """95%, by measure. There are none for the images of a single group."""


@dataclass(frozen=True)
class Result:
    whole: Part
    breakdowns: dict[str, dict[str, Part]]
    """By what the images are split by, then by its value."""
    gain: Part | None
    """Its scores less the first model's, image by image."""


@dataclass(frozen=True)
class Summary:
    evaluation: Evaluation
    results: dict[str, Result]
    groups: list[str]
    """Of each image; empty for one that stands alone."""
    group_count: int
    splits: dict[str, Mapping[str, list[int]]]
    """The positions of the images in each part of each breakdown."""
    notes: list[str]
    """What a reader must know before quoting a figure."""


def summarise(evaluation: Evaluation, metadata: Metadata | None = None) -> Summary:
    """Works out the means, confidence intervals and breakdowns of what `evaluate` returns."""
    samples, metadata = evaluation.samples, metadata or Metadata()
    groups = [metadata.groups.get(sample.name) or sample.group for sample in samples]
    _, units = np.unique([g or f"/{i}" for i, g in enumerate(groups)], return_inverse=True)
    splits = _splits(evaluation, groups)
    for title, given in metadata.values.items():
        cells = categories([given.get(sample.name, "") for sample in samples])
        unique = f"{title} (metadata)" if title in splits else title
        splits[unique] = _sorted([cell or "not given" for cell in cells])
    splits = {title: parts for title, parts in splits.items() if parts}

    results: dict[str, Result] = {}
    first = None
    for name, run in evaluation.runs.items():
        measures, table = list(run.values), np.array(list(run.values.values())).T
        whole = _part(measures, table, units)
        whole.means.update(_of_the_whole(run))
        breakdowns = {
            title: {value: _part(measures, table[i], units[i]) for value, i in parts.items()}
            for title, parts in splits.items()
        }
        gain = None if first is None else _part(measures, table - first, units)
        first = table if first is None else first
        results[name] = Result(whole, breakdowns, gain)
    count = int(units.max()) + 1
    return Summary(evaluation, results, groups, count, splits, _notes(evaluation, splits, count))


def _part(measures: Sequence[str], table: np.ndarray, units: np.ndarray) -> Part:
    """`table` is (images, measures), NaN where one does not apply. Units are drawn whole."""
    _, units = np.unique(units, return_inverse=True)
    count = units.max() + 1
    totals = np.zeros((count, 2, len(measures)))
    np.add.at(totals, units, np.stack([np.nan_to_num(table), ~np.isnan(table)], axis=1))
    means = {
        name: float(total / n) if n else None
        for name, total, n in zip(measures, *totals.sum(axis=0), strict=True)
    }
    intervals = {}
    if count > 1:
        random = np.random.default_rng(0)
        draws = (
            np.bincount(random.integers(count, size=count), None, count) for _ in range(RESAMPLES)
        )
        flat = totals.reshape(count, -1)
        sums, sizes = np.array([draw @ flat for draw in draws]).T.reshape(2, len(measures), -1)
        for name, total, n, present in zip(measures, sums, sizes, totals[:, 1].T, strict=True):
            if np.count_nonzero(present) > 1:
                low, high = np.quantile(total[n > 0] / n[n > 0], [0.025, 0.975])
                intervals[name] = float(low), float(high)
    return Part(len(table), means, intervals)


def _of_the_whole(run: ModelScores) -> Figures:
    """Maximum F and E take the one threshold that is best for the whole set."""
    _, _, f, e = run.curves
    model = run.predictions
    # The median leaves out the first image, which pays for warming up.
    fps = 1 / float(np.median(model.seconds)) if isinstance(model, ModelPredictions) else None
    return {"max_f": float(f.max()), "max_e": float(e.max()), "fps": fps}


def _sorted(values: Sequence[str]) -> dict[str, list[int]]:
    return dict(sorted(by_value(values).items(), key=lambda item: natural_key(item[0])))


def _splits(evaluation: Evaluation, groups: Sequence[str]) -> dict[str, Mapping[str, list[int]]]:
    samples = evaluation.samples
    folders = [sample.name.rpartition("/")[0].partition("/")[0] for sample in samples]
    return {
        "label history": _sorted(_histories(evaluation, groups)),
        "attribute": by_attribute(samples, evaluation.traits),
        "super-class": _sorted([super_class(sample.name) for sample in samples]),
        "folder": _sorted(folders) if folders != groups else {},
        "group": _sorted(groups),
    }


def _histories(evaluation: Evaluation, groups: Sequence[str]) -> list[str]:
    """For a project's labels, why a model may score too well on each."""
    if not (project := evaluation.dataset.project):
        return []
    models = (run.predictions for run in evaluation.runs.values())
    keys = {key for m in models if isinstance(m, ModelPredictions) for key in m.learned_from}
    names = [sample.name for sample in evaluation.samples]
    trained = {name for name in names if any(r.key in keys for r in project.revisions(name))}
    trained_groups = {g for name, g in zip(names, groups, strict=True) if g and name in trained}
    unchanged = {label.name for label in project.labels() if label.details.unchanged}

    def history(name: str, group: str) -> str:
        if name in trained:
            return "trained on"
        if name in unchanged:
            return "a proposal accepted unchanged"
        return "in a group that was trained on" if group in trained_groups else "independent"

    return list(map(history, names, groups, strict=True))


def _notes(
    evaluation: Evaluation, splits: Mapping[str, Mapping[str, list[int]]], groups: int
) -> list[str]:
    notes = []
    n, total = len(evaluation.samples), len(evaluation.dataset.samples)
    if n < total:
        notes.append(f"{total - n} of the {total} images could not be scored, and are left out.")
    history = splits.get("label history", {})
    if biased := [f"{kind}: {len(i)}" for kind, i in history.items() if kind != "independent"]:
        notes.append(
            f"A model may score too well on some of these {n} labels ({'; '.join(biased)}). "
            "The breakdown by label history scores each kind apart."
        )
    if empty := splits.get("attribute", {}).get("empty"):
        notes.append(
            f"Empty true masks: {len(empty)}. Each scores a Dice and IoU of 1 if nothing is found "
            "in it and otherwise 0, and always an F-measure and weighted F of 0."
        )
    if groups == 1:
        notes.append("The images are all of one group, so there are no confidence intervals.")
    elif groups < FEW_GROUPS:
        notes.append(f"Intervals drawn from only {groups} groups tend to be too narrow.")
    if evaluation.settings.stretch:
        notes.append("Each prediction was stretched to 0..1, as in published tables.")
    return notes
