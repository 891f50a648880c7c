"""Outlier detection with the SVDD family, with no labels and no tuning. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ELTSVDD", "LTSVDD", "FlowSVDD", "OnlineSVDD", "RecordDetector", "Verdict"]

# Imported on first use: the command line and the client should not wait for scikit-learn or River.
_MODULES = {
    "ELTSVDD": "scikit",
    "FlowSVDD": "scikit",
    "LTSVDD": "scikit",
    "OnlineSVDD": "online",
    "RecordDetector": "records",
    "Verdict": "records",
}

if TYPE_CHECKING:
    from stream_svdd.estimators.online import OnlineSVDD
    from stream_svdd.estimators.records import RecordDetector, Verdict
    from stream_svdd.estimators.scikit import ELTSVDD, LTSVDD, FlowSVDD
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.estimators.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
