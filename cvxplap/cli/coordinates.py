"""Which columns of a table place its rows, and on what scale."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.cli.targets import Targets
from cvxplap.files.spelling import TOTAL, fold, tidy
from cvxplap.files.tables import Table, heading, listing
from cvxplap.graphs import nearest_neighbors

_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|unnamed: \d+)|.*[a-z](Id|ID)")
_SERIAL = re.compile(r"|(.*[\W_])?(index|idx|key|no|nr|num|number|row|rowid|record|sample|serial)\.?")
_AXIS = re.compile(
    r"(.*[\W_])?([xyz]|lat|lon|lng|long|latitude|longitude|easting|northing|row|col)([\W_].*)?"
)
_VARIABLE = re.compile(r"[a-hj-mo-z]_?\d*|time|day|week|month|year|step|frame|depth|position")
_DATE = re.compile(r"(.*[\W_])?(date|datetime|timestamp)([\W_].*)?")
_MOST_CATEGORIES = 100
_MOST_WITNESSES = 2000


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The rows as points, the name of each axis, and the columns that were left out, with the reason."""

    points: Floats
    names: list[str]
    left_out: list[str]
    filled: int


def read_coordinates(
    table: Table, label: int, chosen: Sequence[str] | None, ignored: Sequence[str], fill: bool
) -> Coordinates:
    """Read the `chosen` columns, or else the numeric ones that are neither identifiers nor `ignored`."""
    skipped = {label, *find_columns(table, ignored)}
    picked = find_columns(table, chosen) if chosen else range(len(table.header))
    if chosen and label in picked:
        raise ValueError(f"The column {table.name(label)!r} holds the labels, so it cannot be a coordinate.")
    read = {column: table.numbers(column) for column in picked if column not in skipped}
    _refuse_totals(table, [numbers for numbers, _ in (*read.values(), table.numbers(label))])
    reasons = {column: _objection(table.header[column], *read[column]) for column in read}
    if not chosen and all(reasons.values()):  # alone, a count or a date is a position on a line
        reasons = {
            column: "" if reason in ("row number", "date") else reason for column, reason in reasons.items()
        }
    axes: dict[tuple[int, str], Floats] = {}
    for column, (numbers, is_text) in read.items():
        if chosen and reasons[column] == "text":
            axes |= {(column, name): axis for name, axis in _indicators(table, column).items()}
        elif chosen or not reasons[column]:
            _check_complete(table, column, numbers, is_text, fill)
            axes[column, table.name(column)] = numbers
    left_out = [f"{table.name(column)} ({why})" for column, why in reasons.items() if why and not chosen]
    if not axes:
        raise ValueError(
            f"{table.path} has no numeric column to serve as a coordinate. "
            f"Left out: {listing(left_out) or 'none'}. Choose with --columns, or give a graph with --edges."
        )
    points = np.column_stack(list(axes.values()))
    if (gaps := np.isnan(points)).any():
        points = np.where(gaps, np.nanmedian(points, axis=0), points)
    return Coordinates(points, [name for _, name in axes], left_out, int(gaps.sum()))


def find_columns(table: Table, names: Sequence[str]) -> list[int]:
    """Find columns by name. `x,y` names two, unless that is the name of one."""
    headings = set(map(heading, table.header))
    parts = [part for name in names for part in ([name] if heading(name) in headings else name.split(","))]
    return [table.find(part) for part in parts if part.strip()]


def _objection(name: str, numbers: Floats, is_text: Mask) -> str:
    """Return why a column is no coordinate, or an empty string."""
    known = numbers[~np.isnan(numbers)]
    if is_text.sum() > 4 * len(known):
        return "text"
    if not len(known):
        return "empty"
    if heading(name) == "prediction":
        return "an earlier result"
    if _IDENTIFIER.fullmatch(tidy(name)):
        return "identifier"
    if _DATE.fullmatch(heading(name)):  # a spreadsheet may save the same dates as text or as numbers
        return "date"
    if (known != np.round(known)).any() or len(np.unique(known)) < len(known):
        return ""
    counts_up = np.ptp(known) == len(known) - 1 and (known.min() in (0, 1) or (np.diff(known) == 1).all())
    places = _AXIS.fullmatch(heading(name)) or _VARIABLE.fullmatch(heading(name))
    return "row number" if _SERIAL.fullmatch(heading(name)) or (counts_up and not places) else ""


def _check_complete(table: Table, column: int, numbers: Floats, is_text: Mask, fill: bool) -> None:
    advice = f"leave the column out with --ignore {table.name(column)!r}"
    if is_text.any():
        raise ValueError(
            f"{table.place(int(is_text.argmax()), column)}, which is no finite number. Fix it, or {advice}."
        )
    if (gaps := np.isnan(numbers)).all() or (gaps.any() and not fill):
        raise ValueError(
            f"{table.place(int(gaps.argmax()), column)}, but each row needs its coordinates. "
            f"Pass --fill-missing to use the column's median in {gaps.sum():,} of its cells, or {advice}."
        )


def _indicators(table: Table, column: int) -> dict[str, Floats]:
    """Return a coordinate of zeros and ones for each value of a text column."""
    cells = np.array([fold(cell) for cell in table.column(column)], object)
    if len(categories := sorted(set(cells))) > _MOST_CATEGORIES:
        raise ValueError(
            f"The column {table.name(column)!r} holds {len(categories):,} different texts, "
            f"and a coordinate may have at most {_MOST_CATEGORIES}."
        )
    return {f"{table.name(column)}={category}": (cells == category).astype(float) for category in categories}


def _refuse_totals(table: Table, columns: list[Floats]) -> None:
    """Refuse a last row that sums the others, which would pass for a far-off labeled point."""
    adds_up = [
        bool(numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6, atol=0))
        for numbers in columns
        if not np.isnan(numbers[-1]) and np.count_nonzero(np.abs(numbers[:-1]) > 0) > 1
    ]
    named = TOTAL.fullmatch(next(fold(cell) for cell in table.cells[-1] if cell.strip()))
    if (named and any(adds_up)) or (len(table) > 5 and len(adds_up) > 1 and all(adds_up)):
        raise ValueError(f"{table.path}, line {table.lines[-1]}: this row holds totals. Remove it.")


def needs_standardizing(coordinates: Coordinates, targets: Targets) -> bool:
    """Tell whether the columns differ in unit: by their names and ranges, unless the labels object."""
    ranges = np.ptp(coordinates.points, axis=0)
    if not ranges.any():
        return False
    ratio = ranges.max() / np.quantile(ranges[ranges > 0], 0.1, method="lower")
    if ratio <= 3 or (ratio <= 50 and all(_AXIS.fullmatch(heading(name)) for name in coordinates.names)):
        return False
    rows = np.flatnonzero(targets.labeled)
    rows = rows[:: len(rows) // _MOST_WITNESSES + 1]
    if len(rows) > 3:
        raw, standard = (
            _neighbor_errors(points[rows], targets.values[rows], targets.classes is not None)
            for points in (coordinates.points, standardized(coordinates.points))
        )
        gains = raw - standard
        if abs(gains.sum()) > 2 * np.linalg.norm(gains):  # a paired test, at two standard errors
            return bool(gains.sum() > 0)
    one_family = len({name.strip("0123456789_") for name in coordinates.names}) == 1  # such as pc1, pc2, ...
    return bool(ratio > 10 or not one_family)


def standardized(points: Floats) -> Floats:
    """Return the points with mean 0 and standard deviation 1 on each axis that varies."""
    varies = np.ptp(points, axis=0) > 0
    return (points - points.mean(axis=0)) / np.where(varies, points.std(axis=0), np.inf)


def _neighbor_errors(points: Floats, labels: Floats, classes: bool) -> Floats:
    """Return the error of predicting each label by that of the nearest other point."""
    errors = np.abs(labels - labels[nearest_neighbors(points, 1)[1][:, 0]])
    return np.sign(errors) if classes else errors
