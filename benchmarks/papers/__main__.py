"""The experiments of the FlowSVDD and LT-SVDD papers, run on our `paper` presets. See docs/papers.md.

DATA is a folder that holds these public files under papers/:

  thyroid.parquet         Garavan Institute and ODDS, from github.com/Minqi824/ADBench; `label` 1 = outlier
  kddcup99_10pct.parquet  MIT Lincoln Laboratory and Stolfo et al.: the KDD Cup 1999 10% file, from UCI;
                          `label` 1 = attack
  mnist.npz               LeCun, Cortes and Burges; the arrays x_train, y_train, x_test and y_test
  iris.parquet, wine.parquet, breast_cancer_wisconsin.parquet
                          Fisher; Forina et al.; Wolberg (the 683 complete rows), from UCI; class in `target`
  bank.csv, bank-full.csv.gz
                          Moro, Laureano and Cortez 2011, as UCI publishes them

Fashion-MNIST (Zalando Research) is Debian's package dataset-fashion-mnist.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.papers import datasets, flow, lt

PARTS: dict[str, Callable[[argparse.Namespace], pd.DataFrame]] = {
    "thyroid": lambda args: flow.on_table(args.data, "thyroid", ["z-score", "range"], range(3)),
    "kddcup": lambda args: flow.on_table(args.data, "kddcup", ["z-score"], range(3)),
    "mnist": lambda args: flow.on_images(*datasets.mnist(args.data / "mnist.npz"), range(2), args.picture),
    "fashion": lambda args: flow.on_images(*datasets.fashion_mnist(args.fashion), range(2), args.picture),
    "boundaries": lambda args: flow.on_shapes(args.picture),
    "small": lambda args: lt.on_small_tables(args.data, range(20)),
    "bank": lambda args: lt.on_bank(args.data, range(3)),
    "fit-time": lambda args: lt.fit_times(args.data, args.picture),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=lambda folder: Path(folder, "papers"), metavar="DATA")
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument(
        "--fashion", type=Path, default="/usr/share/datasets/fashion-mnist", help="default: %(default)s"
    )
    parser.add_argument("--pictures", type=Path, default="docs/images", help="default: %(default)s")
    args = parser.parse_args()
    args.pictures.mkdir(parents=True, exist_ok=True)
    for part in args.parts:
        args.picture = args.pictures / f"papers-{part}.png"
        with threadpool_limits(1):
            table = PARTS[part](args)
        print(part, table.to_string(float_format="{:.4f}".format, na_rep=""), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
