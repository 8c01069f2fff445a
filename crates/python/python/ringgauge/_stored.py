"""The pickled form of every class: a format version and the constructor's keywords.

Stored pickles name this module and `restore`, so neither may move.
"""

from collections.abc import Callable
from typing import Any

from .errors import InvalidInputError

_VERSION = 1

Reduced = tuple[Callable[..., object], tuple[type, int, dict[str, Any]]]


def reduce(cls: type, keywords: dict[str, Any]) -> Reduced:
    """What `__reduce__` returns for `cls(**keywords)`."""
    return restore, (cls, _VERSION, keywords)


def restore(cls: type, version: int, keywords: dict[str, Any]) -> object:
    """Make the object again."""
    if version != _VERSION:
        raise InvalidInputError(
            f"this pickle has format {version}, and this ringgauge reads {_VERSION}; upgrade it"
        )
    return cls(**keywords)
