"""A folder of cases for solvers in other languages: problems/NAME.mat out, answers/NAME.csv back."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cvxplap.arrays import Floats, as_number
from cvxplap.files.spelling import fold, read_number, read_numbers
from cvxplap.files.stored import load_model, save
from cvxplap.files.stored_variables import PathLike
from cvxplap.files.tables import Table, read_grid, trimmed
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
        values = read_answer_file(paths[0], case.n)
    except (ValueError, OSError) as error:
        return Result(case, "failed", str(error).replace(str(paths[0]), paths[0].name))
    result = judge(case, values.reshape(case.reference.values.shape), tol)
    if result.verdict == "failed" and _rounding_explains(values, case.reference.values.ravel()):
        return replace(result, mistakes=("values written with too few digits",))
    return result


def _rounding_explains(values: Floats, exact: Floats) -> bool:
    """Whether the answer has few digits, and is right to the last of them."""
    for digits in range(3, _FEW_DIGITS):
        if all(float(f"{value:.{digits}g}") == value for value in values.tolist()):
            return bool(np.abs(values - exact).max() <= 10.0 ** (1 - digits) * np.abs(exact).max())
    return False


def read_answer_file(path: Path, n: int) -> Floats:
    """Read n values from a column or a row. Text around them, and a column of node numbers, are left out."""
    table, above = _find_numbers(read_grid(path, (), "utf-8-sig"))
    cells = table.cells
    if cells.shape == (n, 2):
        for column in (0, 1):
            nodes = read_numbers(table.column(column), ".")
            if any(np.array_equal(np.sort(nodes), np.arange(first, first + n)) for first in (0, 1)):
                table = table.rows(np.argsort(nodes))
                cells = table.cells[:, [1 - column]]
                break
    if cells.shape == (n, 2) and table.separator == ",":  # one column, split at its decimal commas
        cells = np.array([[",".join(trimmed(row))] for row in cells], object)
    if cells.shape not in ((n, 1), (1, n)):
        raise ValueError(
            f"{path} holds {len(cells)} by {cells.shape[1]} numbers{above}, not one column of {n}"
        )
    texts = cells.ravel().tolist()
    values = read_numbers(texts, "," if "," in "".join(texts) and "." not in "".join(texts) else ".")
    if (bad := np.flatnonzero(np.isnan(values))).size:
        line = table.lines[bad[0] // cells.shape[1]]
        raise ValueError(f"{path}, line {line}: {texts[bad[0]]!r:.40} is not a finite number")
    return values


def _find_numbers(table: Table) -> tuple[Table, str]:
    """Return the block of numbers, and what stands just above it. Its last row shows which columns it has."""
    numerals = np.vectorize(_is_numeral, otypes=[bool])(table.cells)
    words = np.vectorize(str.strip, otypes=[bool])(table.cells) & ~numerals
    if not numerals.any():
        raise ValueError(
            f"{table.path} holds no numbers that can be told from its text: write one value a line"
        )
    last = np.flatnonzero(numerals.any(axis=1))[-1]
    columns = ~words[last]
    first = np.argmax(numerals[:, columns].any(axis=1) & ~words[:, columns].any(axis=1))
    rows = slice(first, last + 1)
    above = f" under {' '.join(trimmed(table.cells[first - 1]))!r:.40}" if first else ""
    return replace(table.rows(rows), cells=table.cells[rows, numerals[rows].any(axis=0)]), above


def _is_numeral(cell: str) -> bool:
    """Whether a cell is meant as a number, be it NaN or infinite."""
    finite = any(math.isfinite(read_number(cell, mark)) for mark in ".,")
    return finite or fold(cell).lstrip("+-") in ("nan", "inf")
