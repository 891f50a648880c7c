"""Delivery is at least once, so a reader drops the records that it has just seen."""

from collections import OrderedDict
from collections.abc import Hashable

REMEMBERED = 100_000


class RecentIds:
    """
    >>> list(filter(RecentIds(2).is_new, "abaca"))
    ['a', 'b', 'c', 'a']
    """

    def __init__(self, most: int = REMEMBERED) -> None:
        self._most, self._ids = most, OrderedDict[Hashable, None]()

    def is_new(self, identity: Hashable) -> bool:
        """From now on it is not."""
        if identity in self._ids:
            return False
        self._ids[identity] = None
        if len(self._ids) > self._most:
            self._ids.popitem(last=False)
        return True
