"""How well `cvxplap solve` does on scikit-learn's bundled tables, with each choice of --scale.

    python benchmarks/tables.py [--trials 10]

Each table is saved with pandas' index column, and with numbers for its classes. Nothing tells the command
which kind of label it has.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from cvxplap import cli

TABLES = ("iris", "wine", "breast_cancer", "digits", "diabetes")
SCALES = ("auto", "none", "standard")


def score(folder, name, scale, seed):
    """Return the accuracy in % with 5 labels a class or, for diabetes, the RMS error with 40 labels."""
    options = {"scaled": False} if name == "diabetes" else {}
    table, truth = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True, **options)
    known = (
        truth.sample(40, random_state=seed) if options else truth.groupby(truth).sample(5, random_state=seed)
    )
    table.assign(target=known).to_csv(folder / "in.csv")
    line = ["solve", folder / "in.csv", "--label", "target", "--scale", scale, "-o", folder / "out.csv"]
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(list(map(str, line))):
            raise SystemExit("The command failed.")
    errors = (pd.read_csv(folder / "out.csv")["prediction"] - truth).drop(known.index)
    return np.sqrt(np.mean(errors**2)) if options else 100 * np.mean(errors == 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=10)
    seeds = range(parser.parse_args().trials)
    print(f"{'':15}", *(f"{scale:>9}" for scale in SCALES))
    with tempfile.TemporaryDirectory() as folder:
        for name in TABLES:
            means = [np.mean([score(Path(folder), name, scale, seed) for seed in seeds]) for scale in SCALES]
            print(f"{name:15}", *(f"{mean:9.1f}" for mean in means), flush=True)


if __name__ == "__main__":
    main()
