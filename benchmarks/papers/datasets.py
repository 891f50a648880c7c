"""Reading the public data, and splitting it as the papers do."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.model_selection import train_test_split

from stream_svdd.arrays import Floats, Mask, Points

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Labelled:
    rows: Points
    labels: NDArray[Any]


@dataclass(frozen=True)
class Split:
    """Normal rows to train on, and test rows of which some are ``outliers``."""

    train: Points
    test: Points
    outliers: Mask

    def scaled(self, scaler: TransformerMixin) -> "Split":
        """Scale by the training rows alone, and put their mean at 0."""
        train = scaler.fit_transform(self.train)
        mean = train.mean(axis=0, dtype=np.float64).astype(np.float32)
        return Split(train - mean, scaler.transform(self.test) - mean, self.outliers)


def table(rows: pd.DataFrame, label: str) -> Labelled:
    """Categories become one-hot columns."""
    fields = rows.drop(columns=[label, "attack", "class_name"], errors="ignore")
    return Labelled(pd.get_dummies(fields).to_numpy(np.float32), rows[label].to_numpy())


def bank(path: Path) -> Labelled:
    return table(pd.read_csv(path, sep=";"), "y")


def mnist(path: Path) -> tuple[Labelled, Labelled]:
    with np.load(path) as file:
        return _images(file["x_train"], file["y_train"]), _images(file["x_test"], file["y_test"])


def fashion_mnist(folder: Path) -> tuple[Labelled, Labelled]:
    def read(name: str, header_bytes: int) -> Bytes:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_bytes)

    train, test = (
        _images(read(f"{part}-images-idx3-ubyte.gz", 16), read(f"{part}-labels-idx1-ubyte.gz", 8))
        for part in ("train", "t10k")
    )
    return train, test


def _images(pixels: Bytes, labels: Bytes) -> Labelled:
    return Labelled(np.divide(pixels.reshape(len(labels), -1), 255, dtype=np.float32), labels)


def one_class(data: Labelled, normal: int, seed: int, *, train_share: float = 0.5) -> Split:
    """Train on that share of the class. Test on its other half and on all other rows."""
    rng = np.random.default_rng(seed)
    inliers = rng.permutation(np.flatnonzero(data.labels == normal))
    # Shuffled, so that the order of the rows cannot settle tied scores.
    test = rng.permutation(np.r_[inliers[len(inliers) // 2 :], np.flatnonzero(data.labels != normal)])
    train = inliers[: int(train_share * len(inliers))]
    return Split(data.rows[train], data.rows[test], data.labels[test] != normal)


def halves(data: Labelled, normal: str, seed: int) -> Split:
    """Train on the normal rows of one half, and test on the other, which has the file's share of outliers."""
    outliers = data.labels != normal
    first, second = train_test_split(
        range(len(outliers)), test_size=0.5, stratify=outliers, random_state=seed
    )
    return Split(data.rows[first][~outliers[first]], data.rows[second], outliers[second])


def ranked(outliers: Mask, distances: Floats) -> Mask:
    """Which rows are outliers, from the strangest row down."""
    return outliers[np.argsort(-distances)]
