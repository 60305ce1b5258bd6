"""How often the suggested class is right, as the images of NeoPolyp are labelled in a random order.

Each suggestion is for the model's own proposal, and uses only the labels that came before it.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from sets import parser

from napari_c2fnet import Details, Project, Segmenter
from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.images.pairing import labelled_images
from napari_c2fnet.objects import separate

CLASSES = {1: "neoplastic", 2: "non-neoplastic"}


def true_classes(ids: np.ndarray, truth: np.ndarray) -> dict[int, str]:
    """Of the objects that lie mostly on a polyp."""
    votes = {int(i): np.bincount(truth[ids == i]).argmax() for i in np.unique(ids[ids > 0])}
    return {i: CLASSES[value] for i, value in votes.items() if value in CLASSES}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--set", default="polyp/neopolyp-test")
    options, segmenter = arguments.parse_args(), Segmenter()
    pairs = labelled_images(options.data / options.set)
    views = {image: segmenter.look(np.array(Image.open(image))) for image, _ in pairs}
    print("seed | objects | class shown is right | the commoner class | suggested | of those right")
    for seed in range(3):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Project.open(Path(scratch, "study"), create=True) as project,
        ):
            project.add(pairs[0][0].parent)
            for name in CLASSES.values():
                project.classes.add(name)
            suggester, results = ClassSuggester(project, segmenter), []
            for image, mask in (
                pairs[i] for i in np.random.default_rng(seed).permutation(len(pairs))
            ):
                view, truth = views[image], np.array(Image.open(mask))
                guesses = suggester.suggest(view.embedding, found := view.objects())
                results += [(guesses.get(i), x) for i, x in true_classes(found, truth).items()]
                classes = true_classes(ids := separate(truth > 0), truth)
                label = project.accept(image.name, ids, Details(classes=classes))
                suggester.update(seen={label.key: view.embedding})
        [(_, commoner)] = Counter(true for _, true in results).most_common(1)
        shown = np.mean([(guess or CLASSES[1]) == true for guess, true in results])
        right = [guess == true for guess, true in results if guess]
        shares = shown, commoner / len(results), len(right) / len(results), np.mean(right)
        print(seed, len(results), *(f"{x:.0%}" for x in shares), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
