"""What a data set is like: resolution, object size, count, contrast and location."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.evaluation.attributes import Traits, by_attribute, measure
from napari_c2fnet.evaluation.dataset import Dataset, Sample, size
from napari_c2fnet.parallel import in_threads
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.records import Details
from napari_c2fnet.resizing import shrink

HEAT_SIDE = 96

QUANTITIES = {
    "width": "Width, pixels",
    "height": "Height, pixels",
    "object_percent": "Object size, % of image",
    "objects": "Objects per image",
    "contrast": "Contrast",
    "seconds": "Seconds per image",
    "clicks": "Clicks per image",
}


@dataclass(frozen=True)
class Statistics:
    dataset: Dataset
    samples: list[Sample]
    traits: list[Traits]
    heat: np.ndarray
    """For each place, the share of the non-empty masks that cover it."""
    efforts: list[Details]
    """Of a project's labels that were timed, oldest first. Imported ones were not."""
    states: dict[str, int]
    """How many of a project's images are in each state; empty for a folder."""
    problems: list[str]

    def quantities(self) -> dict[str, list[float]]:
        """Each of `QUANTITIES` that this data set has, for the images that it applies to."""
        found: dict[str, list[float]] = {
            "width": [t.shape[1] for t in self.traits],
            "height": [t.shape[0] for t in self.traits],
            "object_percent": [100 * t.share for t in self.traits if t.objects],
            "objects": [t.objects for t in self.traits],
            "contrast": [t.contrast for t in self.traits if t.contrast is not None],
            "seconds": [effort.seconds for effort in self.efforts],
            "clicks": [effort.clicks for effort in self.efforts],
        }
        return {name: values for name, values in found.items() if values}

    def as_json(self) -> dict[str, Any]:
        attributes = by_attribute(self.samples, self.traits)
        figures: dict[str, Any] = {
            "n": len(self.samples),
            "empty": len(attributes.get("empty", ())),
            "groups": len({sample.group for sample in self.samples} - {""}),
            "resolutions": dict(Counter(size(t.shape) for t in self.traits).most_common()),
            "attributes": {name: len(members) for name, members in attributes.items()},
        }
        for name, values in self.quantities().items():
            low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
            figures[name] = {"min": low, "median": median, "mean": np.mean(values), "max": high}
        if self.states:
            figures["states"] = self.states
            figures["timed"] = len(self.efforts)
            figures["unchanged"] = sum(effort.unchanged for effort in self.efforts)
        return figures | {"problems": self.problems}


def describe(dataset: Dataset, progress: Progress = no_progress) -> Statistics:
    samples, traits, problems = [], [], []
    heat = np.zeros((HEAT_SIDE, HEAT_SIDE))
    for done, (sample, future) in enumerate(in_threads(_measured, dataset.samples)):
        progress("Measuring", done, len(dataset.samples))
        try:
            found, covered, problem = future.result()
        except (ImageError, LabelError, DamageError) as error:
            problems.append(str(error))
            continue
        samples.append(sample)
        traits.append(found)
        problems += [problem] * bool(problem)
        heat += covered
    if not samples:
        raise LabelError(f"no mask could be read: {problems[0]}")
    heat /= max(sum(t.objects > 0 for t in traits), 1)
    labels = dataset.project.labels() if dataset.project else []
    efforts = [r.details for r in labels if r.details.seconds]
    states = dataset.project.counts() if dataset.project else {}
    return Statistics(dataset, samples, traits, heat, efforts, states, problems)


def _measured(sample: Sample) -> tuple[Traits, np.ndarray, str]:
    """Its traits, its part of the heat map, and why its image could not be used, if so."""
    ids, image, problem = sample.mask(), None, ""
    try:
        image = sample.picture(ids.shape)
    except (ImageError, LabelError) as error:
        problem = str(error)
    return measure(ids, image), shrink(ids > 0, HEAT_SIDE), problem
