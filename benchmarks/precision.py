"""Dice of the compiled 8-bit model beside plain float32 PyTorch, on the same images."""

import numpy as np
from sets import TESTS, examples, parser

from napari_c2fnet import Segmenter
from napari_c2fnet.evaluation.metrics import dice


def main() -> None:
    options = parser(__doc__).parse_args()
    segmenters = Segmenter(device="cpu"), Segmenter(device="cpu", exact=True)
    print("set | 8-bit | float32")
    for name in TESTS:
        scores = [
            [dice(segmenter.look(image).propose(), truth) for segmenter in segmenters]
            for image, truth in examples(options.data / name)
        ]
        print(name, *(f"{x:.4f}" for x in np.mean(scores, 0)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
