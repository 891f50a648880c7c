"""The contract that every model meets."""

from typing import ClassVar, Protocol

from stream_svdd.arrays import Arrays, Floats, Points


class Model(Protocol):
    """A fitted description of normal points. It is immutable and needs only numpy.

    Points are finite and within ``±scaling.LIMIT``. A row's result does not depend on the other rows.
    """

    kind: ClassVar[str]

    def distance(self, points: Points) -> Floats:
        """Map ``(n, d)`` points to ``(n,)`` finite distances, never negative; higher is stranger.

        Far from the data a distance grows about linearly, so that ratios of distances mean something.
        """

    def nearest(self, points: Points) -> Points:
        """Map each point to a close point that the model finds normal. Reasons come from the gap."""

    def arrays(self) -> Arrays:
        """Everything that ``load_model`` needs to rebuild this model."""


class Recipe(Protocol):
    """The training settings of one kind of model, as a frozen dataclass."""

    kind: ClassVar[str]

    def fit(self, points: Points, *, seed: int) -> Model:
        """Describe ``points``, which are taken to be normal. The same seed gives the same model."""
