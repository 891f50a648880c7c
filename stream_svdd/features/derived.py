"""The names of the columns that we derive, which travel beside the user's own fields."""

CHANGE = "@change"
"""A number, less the median of its last three values."""
SWING = "@swing"
"""A number, less its moving level."""
RECENT = "@recent"
"""A number with its noise smoothed away."""
TEMPORAL = (CHANGE, SWING, RECENT)

CENTRE, SPREAD = "@centre", "@spread"
"""What is normal for a number, for the row's entity. NaN while the entity is new."""
NOISE = "@noise"
"""The usual size of a number's change, for the row's entity."""
NORMALS = (CENTRE, SPREAD, NOISE)

STEADY = "@steady"
"""1 if the entity's last few events came on a beat, and 0 if not. No model reads it."""

DAY = ("@day.sin", "@day.cos")
WEEK = ("@week.sin", "@week.cos")
CALENDAR = (*DAY, *WEEK)
"""Context for the other fields, and never a reason."""


def source(name: str) -> str:
    """The user's field that a column comes from.

    >>> source("load@change"), source("load"), source("me@home")
    ('load', 'load', 'me@home')
    """
    return name.rpartition("@")[0] if name.endswith((*TEMPORAL, *NORMALS)) else name


def is_derived(name: str) -> bool:
    return name in CALENDAR or name == STEADY or source(name) != name
