"""Numbers and names as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cvxplap.arrays import Floats

MISSING = frozenset({"", "-", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"})
"""The spellings of "no value", in lower case."""

TOTAL = re.compile(r"((grand )?totals?|sum):?")
"""What a row of totals is called, in lower case."""

_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
# A formula starts with =, or with a sign or @ and goes on to call or to compute something, unlike -1e-3.
_FORMULA = re.compile(r"(?m)^[^\S\n]*+(=.|(?!.[\d.,]++([eE].\d+)?$)([-+@].*[(|!]|[-+].*\w *[-+*/^&] *\w))")
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def tidy(cell: str) -> str:
    """Return a cell less the differences that nobody sees: spacing, and the way that accents are stored."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def fold(cell: str) -> str:
    """Return a key that also ignores letter case and full-width forms."""
    return unicodedata.normalize("NFKC", tidy(cell)).casefold()


def lookalikes(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield pairs such as "Oak" and "oak.", or "07" and "7": likely slips, though "Aa" and "AA" are two genotypes."""
    seen: dict[str, str] = {}
    for name in names:
        key = name.lower() if name.isascii() else fold(name)
        if (earlier := seen.setdefault(key.rstrip(".").lstrip("0"), name)) != name:
            yield earlier, name


def as_text(cells: Sequence[str]) -> Sequence[str]:
    """Put an apostrophe before each cell that a spreadsheet would compute: =1+1, but neither -3 nor @ann."""
    if not _FORMULA.search("\n".join(cells)):
        return cells
    return ["'" + cell if _FORMULA.match(" ".join(cell.split())) else cell for cell in cells]


def read_number(cell: str, decimal: str) -> float:
    """Return the finite number in a cell with that decimal mark, or NaN if it holds none."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    number = float(text.translate(_TO_PLAIN[decimal])) if _SPELLINGS[decimal].fullmatch(text) else math.nan
    return number if math.isfinite(number) else math.nan


def read_numbers(cells: Sequence[str], decimal: str) -> Floats:
    """Apply `read_number` to a column, at the speed of `float` where the spelling is plain."""
    text, foreign = "".join(cells), "." if decimal == "," else ","
    if foreign not in text and "_" not in text:  # `float` takes 1_2 for 12
        plain = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
        try:
            numbers = np.array([float(cell) if cell else math.nan for cell in plain])
        except ValueError:
            pass
        else:
            return np.where(np.isinf(numbers), np.nan, numbers)
    known = {cell: read_number(cell, decimal) for cell in set(cells)}
    return np.array([known[cell] for cell in cells])


def find_decimal_mark(cells: Iterable[str], separator: str) -> str:
    """Return "." or ",": the mark with which more of the cells are numbers."""
    readings = {
        cell: (read_number(cell, "."), read_number(cell, ",")) for cell in cells if not cell.isdigit()
    }
    lead = sum(math.isnan(comma) - math.isnan(point) for point, comma in readings.values())
    for cell, (point, comma) in readings.items():
        # Semicolons go with decimal commas, so beside them even 1.234 is in doubt.
        if lead == 0 and abs(point - comma) > 0 and ("," in cell or separator == ";"):
            raise ValueError(
                f"{cell!r} may be {point:g} or {comma:g}. Pass --decimal point or --decimal comma."
            )
    return "," if lead < 0 else "."
