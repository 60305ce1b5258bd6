"""How often something is proposed in a picture that holds no object."""

import cv2
import numpy as np
from sets import TESTS, examples, parser

from napari_c2fnet import Segmenter


def empty_pictures(image: np.ndarray, truth: np.ndarray, rng: np.random.Generator):
    rows, columns = np.array(truth.shape) // 2
    for top, left in rng.integers(0, (rows, columns), (20, 2)):
        if not truth[top : top + rows, left : left + columns].any():
            yield "half-size crop beside the object", image[top : top + rows, left : left + columns]
            break
    small = cv2.resize(image, (256, 256), interpolation=cv2.INTER_AREA)
    yield "blurred beyond recognition", cv2.GaussianBlur(small, (0, 0), 15)
    yield "black with sensor noise", rng.integers(0, rng.integers(1, 12), small.shape, np.uint8)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--quality")
    options, alarms = arguments.parse_args(), {}
    segmenter, rng = Segmenter(quality=options.quality), np.random.default_rng(0)
    for name in TESTS:
        for image, truth in examples(options.data / name, 4):
            for kind, picture in empty_pictures(image, truth, rng):
                found = segmenter.look(picture).propose().any()
                alarms.setdefault((name.split("/")[0], kind), []).append(found)
    for (domain, kind), found in alarms.items():
        print(f"{domain} | {kind} | {sum(found)} of {len(found)}")


if __name__ == "__main__":
    main()
