"""Counts in messages."""


def plural(count: int, noun: str) -> str:
    return f"{count:d} {noun}{'s' * (count != 1)}"
