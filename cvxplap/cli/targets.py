"""The label column of a table: quantities or classes."""

import re
from dataclasses import dataclass

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.files.spelling import fold, lookalikes, tidy
from cvxplap.files.tables import Table, listing

_CLASS_NAME = re.compile(r"\b(class|category|cluster|community|cultivar|digit|group|kind|species|type)\b")
_AMOUNT = re.compile(r"\s*-?([$€£] ?\d[\d.,]*|\d[\d.,]*\s?[%€]|\d+[.,]\d+\s?°?[a-zA-Z]{1,3})\s*")
_MOST_CODES = 20


@dataclass(frozen=True, eq=False)
class Targets:
    """Each row's label, or NaN. For classes it is a position in `classes`, spelled as in the file."""

    values: Floats
    classes: list[str] | None = None

    @property
    def labeled(self) -> Mask:
        """Which rows have a label."""
        return ~np.isnan(self.values)

    def describe(self) -> str:
        """Say what the labels were taken for, and how to choose otherwise."""
        known = self.values[self.labeled]
        count = f"{len(known):,} of {len(self.values):,} rows"
        if self.classes is None:
            return f"{count}, quantities from {known.min():g} to {known.max():g} (for classes: --classify)"
        hint = " (for quantities: --regress)" if all(name[-1].isdigit() for name in self.classes) else ""
        return f"{count}, in {len(self.classes):,} classes: {listing(self.classes)}{hint}"


def read_targets(
    table: Table, column: int, classify: bool | None, setting: str, unlabeled: str | None, exact: bool
) -> Targets:
    """Read the labels.

    Parameters
    ----------
    classify
        Whether they are classes. If None, text is, and whole numbers may be.
    setting : "features", "spatial" or "epsilon"
        What places the rows, in falling order of the odds that whole numbers are classes.
    unlabeled
        A cell that counts as empty.
    exact
        Whether to allow classes that differ only in letter case.
    """
    numbers, is_text = table.numbers(column)
    if unlabeled is not None:
        marked = np.array([cell.strip() == unlabeled for cell in table.column(column)])
        marked |= numbers == table.number(unlabeled)
        numbers[marked], is_text[marked] = np.nan, False
    is_number = ~np.isnan(numbers)
    if not (is_number.any() or is_text.any()):
        raise ValueError(f"There is no label: the column {table.name(column)!r} of {table.path} is empty.")
    if is_text.any():
        amounts = is_number.any() or any(map(_AMOUNT.fullmatch, set(table.cells[is_text, column])))
        if classify is False or (classify is None and amounts):
            raise ValueError(
                f"{table.place(int(is_text.argmax()), column)}, which is not a number. Correct it, or pass "
                "--classify if the labels are classes."
            )
        return _text_classes(table, column, is_number | is_text, unlabeled, exact)
    if classify is None:
        classify = _are_codes(numbers[is_number], table.name(column), setting)
    if not classify:
        return Targets(numbers)
    _, first, numbers[is_number] = np.unique(numbers[is_number], return_index=True, return_inverse=True)
    return Targets(numbers, [cell.strip() for cell in table.cells[is_number, column][first]])


def _are_codes(labels: Floats, name: str, setting: str) -> bool:
    """Tell whether numeric labels stand for classes."""
    codes, counts = np.unique(labels, return_counts=True)
    if len(codes) < 2 or (codes != np.round(codes)).any():
        return False
    if _CLASS_NAME.search(fold(name).replace("_", " ")):
        return True
    repeats, span = len(labels) / len(codes), codes[-1] - codes[0] + 1
    if len(codes) > _MOST_CODES:  # ages and counts run on like this too, but they are not labeled evenly
        even = counts.max() <= 2 * counts.min()
        return setting == "features" and codes[0] in (0, 1) and span == len(codes) and even
    if setting == "features":
        return span < 2 * len(codes) or repeats >= 3
    return setting == "spatial" and span < 2 * len(codes) and repeats >= 2


def _text_classes(table: Table, column: int, given: Mask, unlabeled: str | None, exact: bool) -> Targets:
    cells = table.column(column)
    names = {cell: tidy(cell) for cell in set(cells)}
    if unlabeled is not None or "" in names.values():  # the unlabeled rows are marked, so "None" is a class
        given = given | np.array([names[cell] in ("None", "none", "NA", "Na", "-") for cell in cells])
    rows = [row for row in np.flatnonzero(given).tolist() if names[cells[row]] != unlabeled]
    first_rows = {names[cells[row]]: row for row in reversed(rows)}
    classes = sorted(first_rows)
    if not exact and (pair := next(lookalikes(sorted(classes, key=first_rows.__getitem__)), None)):
        raise ValueError(
            f"{table.place(first_rows[pair[1]], column)}, but line {table.lines[first_rows[pair[0]]]} has "
            f"{pair[0]!r}. Spell them alike, or pass --exact-names if they differ."
        )
    positions = {name: position for position, name in enumerate(classes)}
    values = np.full(len(table), np.nan)
    values[rows] = [positions[names[cells[row]]] for row in rows]
    return Targets(values, [cells[first_rows[name]].strip() for name in classes])
