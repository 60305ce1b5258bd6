"""An image with the outlines of its objects drawn on it."""

from collections.abc import Mapping

import cv2
import numpy as np


def with_outlines(
    image: np.ndarray, mask: np.ndarray, colours: Mapping[int, str], *, numbered: bool = False
) -> np.ndarray:
    """`colours` are `#rrggbb` by id; under 0, one for all objects. The image may be smaller."""
    drawn, scale = image.copy(), image.shape[1] / mask.shape[1]
    width = max(round(max(image.shape) / 500), 1)
    for number, colour in colours.items():
        own, rgb = mask == number if number else mask > 0, tuple(bytes.fromhex(colour[1:]))
        # Outlined at the mask's size, so that a speck cannot be accepted unseen.
        contours, _ = cv2.findContours(own.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        lines = [(contour * scale).astype(np.int32) for contour in contours]
        cv2.drawContours(drawn, lines, -1, rgb, width, cv2.LINE_AA)
        if numbered and lines:
            left, top, _, _ = cv2.boundingRect(max(lines, key=len))
            at, font = (left, max(top - 2 * width, 14 * width)), cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(drawn, str(number), at, font, width / 2, rgb, width, cv2.LINE_AA)
    return drawn
