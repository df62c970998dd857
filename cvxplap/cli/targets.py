"""The label column of a table: quantities or classes."""

import re
from argparse import Namespace
from dataclasses import dataclass

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.cli.output import say
from cvxplap.files.spelling import fold, lookalikes, read_number, tidy
from cvxplap.files.tables import Table, listing
from cvxplap.learn.targets import likely_marker

_AMOUNT = re.compile(r"\s*-?([$€£] ?\d[\d.,]*|\d[\d.,]*\s?[%€]|\d+[.,]\d+\s?°?[a-zA-Z]{1,3})\s*")
_MAYBE_CLASSES = ("none", "na", "-")  # no symptom, North America, a negative test
_MOST_CODES = 20
_PAPER_DIMENSION = 3  # up to here, two labels or an --epsilon pose the paper's problem, which is a regression


@dataclass(frozen=True, eq=False)
class Targets:
    """Each row's label, or NaN. For classes it is a position in `classes`, spelled as in the file."""

    values: Floats
    classes: list[str] | None = None


def read_targets(table: Table, column: int | None, args: Namespace, dimension: int) -> Targets:
    """Read the labels of rows that have `dimension` numeric columns, and report them."""
    if column is None:
        say("labels", "none (if there are some, name their column with --label)")
        return Targets(np.full(len(table), np.nan))
    targets = _read(table, column, args, dimension)
    known = targets.values[~np.isnan(targets.values)]
    count = f"{len(known):,} of {len(table):,} rows"
    if targets.classes:
        say("labels", f"{count}, in {len(targets.classes):,} classes: {listing(targets.classes)}")
    elif known.size:
        say("labels", f"{count}, quantities from {known.min():g} to {known.max():g} (or: --classify)")
    if len(known) == len(table):
        say("note", "every row has a label; if some value means unlabeled, name it with --unlabeled")
    return targets


def _read(table: Table, column: int, args: Namespace, dimension: int) -> Targets:
    numbers, is_text = table.numbers(column)
    if args.unlabeled:
        marked = np.array([cell.strip() in args.unlabeled for cell in table.column(column)])
        marked |= np.isin(numbers, [read_number(mark, table.decimal) for mark in args.unlabeled])
        numbers[marked], is_text[marked] = np.nan, False
    is_number = ~np.isnan(numbers)
    if is_text.any():
        amounts = is_number.any() or any(map(_AMOUNT.fullmatch, set(table.cells[is_text, column])))
        if args.classify is False or (args.classify is None and amounts):
            raise ValueError(
                f"{table.place(int(is_text.argmax()), column)}, which is not a number. Correct it, or pass "
                "--classify if the labels are classes."
            )
        return _text_classes(table, column, set(table.cells[is_number | is_text, column]), args)
    if is_number.all() and not args.unlabeled and args.model != "penalized":
        _refuse_marker(numbers)
    as_in_paper = dimension <= _PAPER_DIMENSION and (args.epsilon is not None or is_number.sum() == 2)
    are_classes = (
        (not as_in_paper and _are_codes(numbers[is_number])) if args.classify is None else args.classify
    )
    if not are_classes:
        return Targets(numbers)
    _, first, numbers[is_number] = np.unique(numbers[is_number], return_index=True, return_inverse=True)
    return Targets(numbers, [cell.strip() for cell in table.cells[is_number, column][first]])


def _refuse_marker(labels: Floats) -> None:
    marker = -1 if np.mean(labels == -1) > 0.5 else likely_marker(labels)
    if marker is not None:
        raise ValueError(
            f"No label is missing, and most are {marker:g}. If that means none, pass --unlabeled={marker:g}."
        )


def _are_codes(labels: Floats) -> bool:
    """Whole numbers are classes if they count up and repeat, and quantities if they do neither. Otherwise ask."""
    values, counts = np.unique(labels, return_counts=True)
    if len(values) < 2 or (values != values.round()).any():
        return False
    count_up = (values[0] in (0, 1) and (np.diff(values) == 1).all()) or values.tolist() == [-1, 1]
    repeat = len(values) <= _MOST_CODES and 2 * np.sum(counts == 1) < len(labels)
    if count_up != repeat:
        shown = listing((f"{value:.0f}" for value in values), most=10)
        raise ValueError(f"The labels {shown} may be classes or quantities. Pass --classify or --regress.")
    return bool(count_up)


def _text_classes(table: Table, column: int, given: set[str], args: Namespace) -> Targets:
    """Read labels of which the `given` cells are surely classes. The others are marks of no label."""
    cells = table.column(column)
    spellings = list(dict.fromkeys(cells))
    marks = {fold(cell) for cell in spellings if cell not in given}
    doubtful = [
        cell for cell in spellings if fold(cell) in _MAYBE_CLASSES and cell.strip() not in args.unlabeled
    ]
    if doubtful and len(marks) > 1:  # something else marks the unlabeled rows
        if not args.exact_names:
            raise ValueError(
                f"{table.place(cells.index(doubtful[0]), column)}, which may be a class or mean unlabeled. Pass "
                f"{' '.join(f'--unlabeled={cell.strip()}' for cell in doubtful)}, or --exact-names for a class."
            )
        given = given | set(doubtful)
    first_spellings: dict[str, str] = {}
    for cell in filter(given.__contains__, spellings):
        first_spellings.setdefault(tidy(cell), cell)
    if not args.exact_names and (pair := next(lookalikes(first_spellings), None)):
        earlier, later = (cells.index(first_spellings[name]) for name in pair)
        raise ValueError(
            f"{table.place(later, column)}, but line {table.lines[earlier]} has {pair[0]!r}. "
            "Spell them alike, or pass --exact-names if they differ."
        )
    positions = {name: position for position, name in enumerate(sorted(first_spellings))}
    codes = {cell: positions[tidy(cell)] for cell in given}
    values = np.array([codes.get(cell, np.nan) for cell in cells], float)
    return Targets(values, [first_spellings[name].strip() for name in positions])
