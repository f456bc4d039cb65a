"""The identifiers of variables, parameters and constraints."""

import itertools
import os
from typing import Any

_SERIAL_BITS = 32
_serial = itertools.count(1)
_process_prefix = 0


class Identifier(int):
    """Pickling keeps an identifier, so a result from another process can be indexed by the original variable.

    A deep copy replaces it by a new one, consistently in everything that is copied together.
    """

    __slots__ = ()

    def __deepcopy__(self, memo: dict[Any, Any]) -> int:
        return memo.setdefault((Identifier, self), new_id())


def new_id() -> int:
    """An identifier that is greater than all earlier ones of this process, and differs from those of others."""
    return Identifier(_process_prefix + next(_serial))


def get_serial_number(identifier: int) -> int:
    return identifier % 2**_SERIAL_BITS


def _draw_process_prefix() -> None:
    global _process_prefix
    _process_prefix = int.from_bytes(os.urandom(4), "little") << _SERIAL_BITS


_draw_process_prefix()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_draw_process_prefix)
