"""Reading and proposing the next images while the annotator works on this one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor


class Lookahead[T]:
    """Holds `prepare(name)` for the names last wanted, and for no others."""

    def __init__(self, prepare: Callable[[str], T]) -> None:
        self._prepare = prepare
        self._pool = ThreadPoolExecutor(1, "c2fnet-lookahead")
        self._futures: dict[str, Future[T]] = {}

    def want(self, names: Sequence[str]) -> None:
        """The most urgent first."""
        # Work that has not begun is queued afresh, so that it runs in the new order.
        begun = {name: future for name, future in self._futures.items() if not future.cancel()}
        self._futures = {
            name: begun.get(name) or self._pool.submit(self._prepare, name)
            for name in dict.fromkeys(names)
        }

    def ready(self, name: str) -> bool:
        return name in self._futures and self._futures[name].done()

    def get(self, name: str) -> T:
        future = self._futures.get(name)
        if future is None or future.cancel() or future.exception():  # A failure may have passed.
            future = Future()
            future.set_result(self._prepare(name))
            self._futures[name] = future
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
