"""Checks on arrays that come from a model file."""

from collections.abc import Collection, Mapping

import numpy as np

from stream_svdd.arrays import Arrays
from stream_svdd.errors import ModelFileError


def check_arrays(arrays: Arrays, axes: Mapping[str, str], *, positive: Collection[str] = ()) -> None:
    """Refuse anything but finite float32 arrays with the given names and axes.

    Each letter names an axis, and axes that share a letter must be of one length.

    >>> centres, radii = np.ones((3, 2), np.float32), np.ones(2, np.float32)
    >>> check_arrays({"centres": centres, "radii": radii}, {"centres": "kd", "radii": "k"})
    Traceback (most recent call last):
    stream_svdd.errors.ModelFileError: the model's array 'radii' has shape (2,), which does not fit the others
    """
    if arrays.keys() != axes.keys():
        raise ModelFileError(f"the model has the arrays {sorted(arrays)}, but needs {sorted(axes)}")
    lengths: dict[str, int] = {}
    for name, letters in axes.items():
        array = arrays[name]
        expected = tuple(map(lengths.setdefault, letters, array.shape))
        if array.ndim != len(letters) or array.shape != expected or not array.shape[-1]:
            raise ModelFileError(
                f"the model's array {name!r} has shape {array.shape}, which does not fit the others"
            )
        if array.dtype != np.float32 or not np.isfinite(array).all():
            raise ModelFileError(f"the model's array {name!r} must hold finite float32 values")
        if name in positive and (array <= 0).any():
            raise ModelFileError(f"the model's array {name!r} must hold positive values")
