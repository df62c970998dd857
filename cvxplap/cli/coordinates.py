"""The columns of a table that place its rows."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.cli.output import say
from cvxplap.cli.targets import Targets
from cvxplap.files.spelling import TOTAL, fold
from cvxplap.files.tables import Table, heading, listing
from cvxplap.learn.columns import choose_columns
from cvxplap.learn.dependence import standardized

_RESULTS = ("prediction", "confidence", "prediction_confidence")  # the columns that `solve` writes
_MOST_CATEGORIES = 100
_CHANCE_ROWS = 5  # in a table no longer than this, the last row may sum the others by chance
_TEXTS_PER_NUMBER = 4  # with fewer, the texts are slips in a numeric column


class Axis(NamedTuple):
    """A possible coordinate, with NaN where its column has no number, and which of those cells hold text."""

    name: str
    column: int
    values: Floats
    is_text: Mask


def read_axes(table: Table, label: int | None, args: Namespace) -> list[Axis]:
    """Return the --columns, or else the numeric ones. A chosen text column gives an axis for each value."""
    picked = _find_columns(table, args.columns) if args.columns else range(len(table.header))
    if args.columns and label in picked:
        raise ValueError(f"The column {args.label!r} holds the labels, so it cannot be a coordinate.")
    skipped = {label, *_find_columns(table, args.ignore or [])}
    axes, texts = [], []
    is_result = "prediction" in map(heading, table.header) and not args.columns
    for column in (column for column in picked if column not in skipped):
        axis = Axis(table.name(column), column, *table.numbers(column))
        is_text = axis.is_text.sum() > _TEXTS_PER_NUMBER * np.isfinite(axis.values).sum()
        if args.columns:
            axes += _indicators(table, column) if is_text else [axis]
        elif is_text or np.isnan(axis.values).all() or (is_result and heading(axis.name) in _RESULTS):
            texts.append(axis)
        else:
            axes.append(axis)
    _report(texts, "text, empty or an earlier result")
    if not axes:
        raise ValueError(f"{table.path} has no numeric column. Pass --columns, or a graph with --edges.")
    labels = [] if label is None else [table.numbers(label)[0]]
    _refuse_totals(table, [axis.values for axis in axes] + labels)
    return axes


def choose_axes(table: Table, axes: list[Axis], targets: Targets, args: Namespace) -> tuple[Floats, dict]:
    """Return the points for the learner, and by name their axes, in the file's units."""
    points = np.column_stack([axis.values for axis in axes])
    if (gaps := np.isnan(points)).any():
        points = np.where(gaps, np.ma.median(np.ma.array(points, mask=gaps), axis=0).filled(0), points)
    standardize = args.scale == "standard"
    has_length = args.epsilon is not None or args.radius is not None  # along the user's axes, in their units
    if args.metric != "precomputed":
        drop = "none" if args.columns else "strays" if has_length else "any"
        reading = choose_columns(points, targets.values, targets.classes is not None, drop)
        if reading.undecided is not None:
            raise ValueError(
                f"The labels cannot tell whether the column {axes[reading.undecided].name!r} is a coordinate. "
                "Leave it out with --ignore, or name all the coordinates with --columns."
            )
        if args.scale == "auto" and not has_length and args.metric != "cosine":
            standardize = reading.standardize
        _report(compress(axes, ~reading.kept & reading.counting), "row numbers")
        _report(compress(axes, ~reading.kept & ~reading.counting), "no help with the labels")
        axes, points = list(compress(axes, reading.kept)), points[:, reading.kept]
    filled = sum(_count_gaps(table, axis, args.fill_missing) for axis in axes)
    say("coordinates", listing((axis.name for axis in axes), most=40))
    if filled:
        say("filled", f"{filled:,} missing coordinates, with their column's median")
    scale = "standardized (or: --scale none)" if standardize else "as in the file (or: --scale standard)"
    say("scale", scale)
    used = {axis.name: values for axis, values in zip(axes, points.T, strict=True)}
    return standardized(points) if standardize else points, used


def _report(axes: Iterable[Axis], reason: str) -> None:
    if names := listing(axis.name for axis in axes):
        say("left out", f"{names} ({reason})")


def _find_columns(table: Table, names: Sequence[str]) -> list[int]:
    """Find columns by name. `x,y` names two, unless that is the name of one."""
    headings = set(map(heading, table.header))
    parts = [part for name in names for part in ([name] if heading(name) in headings else name.split(","))]
    return [table.find(part) for part in parts if part.strip()]


def _count_gaps(table: Table, axis: Axis, fill: bool) -> int:
    advice = f"leave the column out with --ignore {axis.name!r}"
    if axis.is_text.any():
        place = table.place(int(axis.is_text.argmax()), axis.column)
        raise ValueError(f"{place}, which is no finite number. Fix it, or {advice}.")
    if (gaps := np.isnan(axis.values)).all() or (gaps.any() and not fill):
        raise ValueError(
            f"{table.place(int(gaps.argmax()), axis.column)}, but each row needs its coordinates. "
            f"Pass --fill-missing to use the column's median in {gaps.sum():,} of its cells, or {advice}."
        )
    return int(gaps.sum())


def _indicators(table: Table, column: int) -> list[Axis]:
    name, cells = table.name(column), np.array([fold(cell) for cell in table.column(column)], object)
    if len(texts := sorted(set(cells))) > _MOST_CATEGORIES:
        raise ValueError(f"The column {name!r} holds {len(texts):,} texts. The limit is {_MOST_CATEGORIES}.")
    no_text = np.zeros(len(cells), bool)
    return [Axis(f"{name}={text}", column, 1.0 * (cells == text), no_text) for text in texts]


def _refuse_totals(table: Table, columns: list[Floats]) -> None:
    """Refuse a last row that sums the others, which would pass for a far-off labeled point."""
    adds_up = [
        bool(numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6, atol=0))
        for numbers in columns
        if not np.isnan(numbers[-1]) and np.count_nonzero(np.abs(numbers[:-1]) > 0) > 1
    ]
    named = TOTAL.fullmatch(next(fold(cell) for cell in table.cells[-1] if cell.strip()))
    if (named and any(adds_up)) or (len(table) > _CHANCE_ROWS and len(adds_up) > 1 and all(adds_up)):
        raise ValueError(f"{table.path}, line {table.lines[-1]}: this row holds totals. Remove it.")
