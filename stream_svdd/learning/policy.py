"""When to fit, and how long to hold out against a change."""

from dataclasses import dataclass

from stream_svdd.errors import UserError

LEAST_WARMUP = 100
MOST_WARMUP = 1_000_000
_LONG_HOLD_S = 7200


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Each wait is both a count and a duration: at a high rate, a count alone passes in a blink.

    Without a clock a duration is NaN, and only the count applies.
    """

    warmup: int = 2000
    retrain_events: int = 5000
    retrain_interval_s: float = 300
    hold_events: int = 5000
    retrain: bool = True

    def __post_init__(self) -> None:
        if not LEAST_WARMUP <= self.warmup <= MOST_WARMUP:
            raise UserError(
                f"a warm-up of {self.warmup} events cannot work: "
                f"the minimum is {LEAST_WARMUP}, and the maximum {MOST_WARMUP}"
            )

    def fit_is_due(self, *, events: int, elapsed_s: float, drifted: bool) -> bool:
        """
        >>> Policy().fit_is_due(events=8000, elapsed_s=10, drifted=False)
        False
        >>> Policy().fit_is_due(events=2000, elapsed_s=100, drifted=True)
        True
        """
        haste = 4 if drifted else 1
        return events * haste >= self.retrain_events and not elapsed_s * haste < self.retrain_interval_s

    def hold_is_over(self, *, events: float, elapsed_s: float) -> bool:
        """Whether a change has lasted long enough to be the new normal.

        A slow stream would take days to make up the count, so there a long time stands in for most of it.

        >>> over = Policy().hold_is_over
        >>> [over(events=n, elapsed_s=s) for n, s in [(9000, 60), (9000, 3600), (150, 3600), (150, 9000)]]
        [False, True, False, True]
        """
        if elapsed_s < 12 * self.retrain_interval_s:
            return False
        return events >= self.hold_events or (40 * events >= self.hold_events and elapsed_s >= _LONG_HOLD_S)

    @property
    def quiet_s(self) -> float:
        """Bursts closer together than this are one incident."""
        return self.retrain_interval_s / 5
