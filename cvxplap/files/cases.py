"""A folder of cases for solvers in other languages: problems/NAME.mat out, answers/NAME.csv back."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cvxplap.arrays import Floats, as_number
from cvxplap.files.numerals import fold, read_number, read_numbers
from cvxplap.files.stored import load_model, save
from cvxplap.files.stored_variables import PathLike
from cvxplap.files.tables import read_grid, trimmed
from cvxplap.validation import Case, Report, Result
from cvxplap.validation.verdicts import judge

_SUFFIXES = (".csv", ".txt", ".tsv")
_FEW_DIGITS = 9  # MATLAB's csvwrite keeps 5, and its save -ascii 8


def export_cases(folder: PathLike, cases: Iterable[Case]) -> None:
    """Write each case, with its reference, to `folder`/problems. Answers already written are left alone."""
    for part in ("problems", "answers"):
        Path(folder, part).mkdir(parents=True, exist_ok=True)
    for case in tqdm(cases, "Exporting", unit="case", delay=2, leave=False):
        save(case.reference, Path(folder, "problems", f"{case.name}.mat"))


def check_cases(folder: PathLike, tol: float = 1e-4) -> Report:
    """Judge `folder`/answers as `validate` would. References are proved again, and a missing answer fails."""
    tol = as_number(tol, "tol", above=0)
    # Archives made on a Mac hold a hidden twin of every file.
    if not (problems := sorted(Path(folder, "problems").glob("[!.]*.mat"))):
        raise ValueError(
            f"There are no problems in {Path(folder, 'problems')}. Run: cvxplap cases export {folder}"
        )
    answers = [path for path in sorted(Path(folder, "answers").glob("*")) if path.suffix.lower() in _SUFFIXES]
    results = []
    for problem in tqdm(problems, "Checking", unit="case", delay=2, leave=False):
        own = [path for path in answers if path.stem.lower() == problem.stem.lower()]
        results.append(_grade(Case(problem.stem, load_model(problem)), own, tol))
    return Report(results, tol)


def _grade(case: Case, paths: list[Path], tol: float) -> Result:
    if not paths:
        return Result(case, "failed", f"no answer: answers/{case.name}.csv is missing")
    if len(paths) > 1:
        return Result(case, "failed", f"two answers: remove {paths[0].name} or {paths[1].name}")
    try:
        values = read_answer(paths[0], case.n)
    except (ValueError, OSError) as error:
        return Result(case, "failed", str(error).replace(str(paths[0]), paths[0].name))
    result = judge(case, values, tol)
    if result.verdict == "failed" and _rounding_explains(values, case.reference.values):
        return replace(result, mistakes=("values written with too few digits",))
    return result


def _rounding_explains(values: Floats, exact: Floats) -> bool:
    """Whether the answer has few digits, and is right to the last of them."""
    for digits in range(3, _FEW_DIGITS):
        if all(float(f"{value:.{digits}g}") == value for value in values.tolist()):
            return bool(np.abs(values - exact).max() <= 10.0 ** (1 - digits) * np.abs(exact).max())
    return False


def read_answer(path: Path, n: int) -> Floats:
    """Read n values from a column or a row. Text above them, and a column of node numbers, are left out."""
    table = read_grid(path, (), "utf-8-sig")
    top = next((row for row, cells in enumerate(table.cells) if all(map(_is_numeral, cells))), len(table))
    table = table.rows(slice(top, None))
    cells = table.cells[:, [bool("".join(column).strip()) for column in table.cells.T]]
    if cells.shape == (n, 2):
        nodes = read_numbers(cells[:, 0].tolist(), ".")
        order = np.argsort(nodes)
        if any(np.array_equal(nodes[order], np.arange(first, first + n)) for first in (0, 1)):
            table, cells = table.rows(order), cells[order, 1:]
        elif table.separator == ",":  # one column, split at its decimal commas
            cells = np.array([[",".join(trimmed(row))] for row in cells], object)
    if cells.shape not in ((n, 1), (1, n)):
        raise ValueError(f"{path} holds {len(cells)} by {cells.shape[1]} numbers, not one column of {n}")
    texts = cells.ravel().tolist()
    values = read_numbers(texts, "," if "," in "".join(texts) and "." not in "".join(texts) else ".")
    if (bad := np.flatnonzero(np.isnan(values))).size:
        line = table.lines[bad[0] // cells.shape[1]]
        raise ValueError(f"{path}, line {line}: {texts[bad[0]]!r:.40} is not a finite number")
    return values


def _is_numeral(cell: str) -> bool:
    """Whether a cell is empty or is meant as a number, be it NaN or infinite."""
    return fold(cell).lstrip("+-") in ("", "nan", "inf") or any(
        math.isfinite(read_number(cell, mark)) for mark in ".,"
    )
