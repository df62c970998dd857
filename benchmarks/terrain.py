"""The main job on real input, through the real command: a terrain from a few known heights.

    python benchmarks/terrain.py [--points 100000] [--labels 200] [options of `cvxplap solve`]

The terrain is the Jacksboro fault, from matplotlib's sample data. Its grid has 138,632 points; a larger
request is met by points at random between them, with bilinear heights.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.cbook import get_sample_data
from scipy.interpolate import RBFInterpolator, griddata
from scipy.ndimage import map_coordinates


def terrain(count, rng):
    """Return points, in grid steps, and their heights in metres."""
    grid = get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(float)
    if count <= grid.size:
        cells = np.array(np.divmod(rng.choice(grid.size, count, replace=False), grid.shape[1]))
    else:
        cells = (rng.random((2, count)) * (np.array(grid.shape)[:, None] - 1)).round(4)
    return cells[::-1].T, map_coordinates(grid, cells, order=1).round(2)


def run_command(folder, points, known, options):
    """Return the predictions of one `cvxplap solve`, and a line about its time and memory."""
    table, output = folder / "terrain.csv", folder / "heights.csv"
    pd.DataFrame(points, columns=["x", "y"]).assign(height=pd.Series(known)).to_csv(table, index=False)
    line = [sys.executable, "-m", "cvxplap", "solve", table, "--label", "height", "--p", "4", "-o", output]
    start = time.perf_counter()
    with subprocess.Popen([*line, *options]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit("The command failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    cost = f"{seconds:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, peak memory {megabytes:.0f} MB"
    return pd.read_csv(output)["prediction"].to_numpy(), cost


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args, options = parser.parse_known_args()
    points, heights = terrain(args.points, np.random.default_rng(args.seed))
    places, known, rest = points[: args.labels], heights[: args.labels], points[args.labels :]
    with tempfile.TemporaryDirectory() as folder:
        predicted, cost = run_command(Path(folder), points, known, options)
    print(f"\nwhole process: {cost}")
    print(f"\n{'error on the unlabeled points, m':34}{'RMS':>8}{'mean':>8}{'largest':>9}")
    for name, values in {
        "cvxplap solve": predicted[args.labels :],
        "thin-plate spline": RBFInterpolator(places, known)(rest),
        "nearest label": griddata(places, known, rest, "nearest"),
        "mean label": known.mean(),
    }.items():
        errors = np.abs(values - heights[args.labels :])
        print(f"{name:34}{np.sqrt(np.mean(errors**2)):8.1f}{errors.mean():8.1f}{errors.max():9.1f}")


if __name__ == "__main__":
    main()
