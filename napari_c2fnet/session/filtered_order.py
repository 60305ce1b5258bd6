"""A list of images to go through, such as those that a filter or a search has left."""

from collections.abc import Sequence


class FilteredOrder:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._places = {name: place for place, name in enumerate(names)}

    def following(self, name: str | None, count: int, *, back: bool = False) -> list[str]:
        """Up to `count` names after `name`, or before it. From outside, it begins at the top."""
        place = self._places.get(name or "", -1)
        if back:
            return self._names[max(place - count, 0) : max(place, 0)][::-1]
        return self._names[place + 1 : place + 1 + count]
