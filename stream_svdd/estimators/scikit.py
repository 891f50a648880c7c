"""The three models as scikit-learn outlier estimators, for arrays and data frames."""

import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_svdd.arrays import Floats, Ints
from stream_svdd.errors import UserError
from stream_svdd.estimators.frames import choose_fields, is_frame, to_table
from stream_svdd.estimators.recipes import Preset, choose_recipe
from stream_svdd.features.table import Table
from stream_svdd.training import LEAST_ROWS, Training, train

_PARAMETERS = """
    Columns need no scaling or encoding: they may hold numbers, text, categories, booleans and missing
    values. As everywhere in scikit-learn, a lower score is stranger.

    Parameters
    ----------
    contamination : float in (0, 0.5] or "auto", default=0.1
        The share of the training rows that ``predict`` flags. With "auto", it flags what the worker
        would alert on.
    false_alarm_rate : float, default=0.001
        The share of normal rows that score below -1, which is the threshold for "auto".
    preset : {"default", "paper"}, default="default"
        "paper" sets the model up as its paper does.
    options : dict or None, default=None
        Replaces single settings of the preset, such as ``{"nu": 0.2}``.
    random_state : int, RandomState or None, default=0
        The same integer and rows give the same scores.

    Attributes
    ----------
    offset_ : float
        ``decision_function`` is ``score_samples`` less this.
    detector_ : stream_svdd.detector.Detector
        What a model file holds.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
    """


class _SVDD(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    _model: ClassVar[str]

    def __init__(
        self,
        *,
        contamination: float | Literal["auto"] = 0.1,
        false_alarm_rate: float = Training.false_alarm_rate,
        preset: Preset = "default",
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = Training.seed,
    ) -> None:
        self.contamination = contamination
        self.false_alarm_rate = false_alarm_rate
        self.preset = preset
        self.options = options
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn what is normal from rows that may hold outliers. ``y`` is ignored."""
        share: Any = self.contamination
        if share != "auto" and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise UserError(f'contamination must be "auto" or in (0, 0.5], and is {share!r}')
        recipe = choose_recipe(self._model, self.preset, self.options)
        training = Training(recipe=recipe, false_alarm_rate=self.false_alarm_rate, seed=self._seed())
        data, table = self._read(X, fitting=True)
        self.detector_ = train(table, training, fields=choose_fields(data, table))
        for name, reason in self.detector_.left_out.items():
            warnings.warn(f"column {name!r} is not used, because it is {reason}", stacklevel=2)
        self.offset_ = (
            -1.0 if share == "auto" else float(np.quantile(-self.detector_.score(table).scores, share))
        )
        return self

    def score_samples(self, X: Any) -> Floats:
        """The worker's score with its sign flipped: lower is stranger, and below -1 would alert."""
        check_is_fitted(self, "detector_")
        return -self.detector_.score(self._read(X, fitting=False)[1]).scores

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for outliers, and 1 for the rest."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _seed(self) -> int:
        state: Any = self.random_state
        return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))

    def _read(self, X: Any, *, fitting: bool) -> tuple[Any, Table]:
        # Checking a frame as an array would force its columns into one type.
        data = validate_data(
            self,
            X,
            reset=fitting,
            skip_check_array=is_frame(X),
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=LEAST_ROWS if fitting else 1,
        )
        names = getattr(self, "feature_names_in_", None)
        return data, to_table(
            data, [f"x{n}" for n in range(self.n_features_in_)] if names is None else names.tolist()
        )


class LTSVDD(_SVDD):
    __doc__ = "One sphere in a Gaussian kernel's space, around a single point found by SPSA.\n" + _PARAMETERS
    _model = "lt"


class ELTSVDD(_SVDD):
    __doc__ = "LT-SVDD with a centre made of many points, one for each cluster. The default.\n" + _PARAMETERS
    _model = "elt"


class FlowSVDD(_SVDD):
    __doc__ = "One sphere behind a volume-preserving flow. Fitting needs the ``flow`` extra.\n" + _PARAMETERS
    _model = "flow"
