"""Many images through the model, which waits neither for reading nor for what follows it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np

from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View

type Outcomes[T, R] = Iterator[tuple[T, R | C2FNetError]]
type Work[T, R] = Callable[[Segmenter, Sequence[T]], Outcomes[T, R]]
"""It may be sent to a worker, and done twice there. Items and results must be small."""

BATCH_BYTES = 200_000_000
"""Batches of large images are cut to this. About four batches are in memory at once."""


def stream[T, R](
    segmenter: Segmenter,
    items: Iterable[T],
    load: Callable[[T], np.ndarray],
    finish: Callable[[T, View], R],
    in_turn: Callable[[T], bool],
    tile: int | None = None,
) -> Outcomes[T, R]:
    """Each item, in order, with `finish(item, view)` or with the error that it met.

    `load` and `finish` run in other threads. Items that are `in_turn` are loaded one after the
    other, as the frames of a video must be if each is to be decoded once. `tile` is as in `look`.
    """
    waiting, size = iter(items), 1
    loading: deque[tuple[T, Future[np.ndarray]]] = deque()
    finishing: deque[tuple[T, Future[R] | Future[np.ndarray]]] = deque()
    threads = min(segmenter.engine.batch, os.cpu_count() or 1) + 1
    with ThreadPoolExecutor(threads) as pool, ThreadPoolExecutor(1) as single:
        while True:
            for item in islice(waiting, max(2 * size + 1 - len(loading), 0)):
                loading.append((item, (single if in_turn(item) else pool).submit(load, item)))
            batch = [loading.popleft() for _ in range(min(size, len(loading)))]
            images = [loaded.result() for _, loaded in batch if not loaded.exception()]
            views = iter(segmenter.look_at_all(images, tile))
            for item, loaded in batch:
                done = loaded if loaded.exception() else pool.submit(finish, item, next(views))
                finishing.append((item, done))
            while len(finishing) > len(batch):
                item, done = finishing.popleft()
                error = done.exception()
                yield item, error if isinstance(error, C2FNetError) else done.result()  # type: ignore[misc]
            if not batch:
                return
            if images:
                fitting = BATCH_BYTES // max(image.nbytes for image in images)
                size = max(min(fitting, segmenter.engine.batch), 1)
