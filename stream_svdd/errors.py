"""Errors that the user can act on. Any other exception is a bug."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in settings or data. The message names the cause and fits on one line."""


class WriteError(UserError, OSError):
    """A path that cannot be written."""


class ModelFileError(UserError):
    """A model file that cannot be used. Whichever model is serving carries on."""


def no_such(kind: str, name: str, known: Iterable[str]) -> str:
    """
    >>> no_such("field", "laod", ["zone", "load"])
    "there is no field 'laod'; the nearest is 'load'"
    """
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)
    return f"there is no {kind} {name!r}" + (f"; the nearest is {nearest[0]!r}" if nearest else "")
