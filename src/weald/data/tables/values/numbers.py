"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 40%, (7)."""

import math
import re

import polars as pl

EXACT_WHOLE = 2**53  # above this, a float64 skips whole numbers
DOTTED_CODE = re.compile(r"[0-9]{3}(?:\.[0-9]{1,2})?")
FIRST_ROWS = 20  # that a quick test looks at, to spare most columns a full one
_ROWS_A_CODE = 3  # on average, at least
_RANGE_A_STEM = 4  # codes use under one in so many of the whole numbers in their range
_HUGE = 1e10  # a code such as 12E45 reads as at least this
# No program writes a power of ten like 12E45, 0E7 or 1E400, though SQLite writes infinity as 9e999.
_CODE_WITH_E = r"^\s*(?:[0-9]{2,}[eE][0-9]{2,}|0[0-9]*[eE]0*[1-9][0-9]*|[0-9][eE](?:[0-9]{4,}|[4-8][0-9]{2}))\s*$"


def _number(decimal: str, grouping: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+)"
    return f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_POINT = _number(".", ", '")
_COMMA = _number(",", ". '")
_CURRENCY = r"(?:\p{Sc}|R\$|US\$)"
_AMOUNT = f"(?:{_CURRENCY} ?)?(?:{_POINT}|{_COMMA})(?: ?(?:{_CURRENCY}|%))?"
_WRITTEN = rf"^(?:[+-]?{_AMOUNT}|{_CURRENCY} ?-(?:{_POINT}|{_COMMA})|\({_AMOUNT}\))$"
_IP_ADDRESS = r"^[0-9]{1,3}(?:\.[012][0-9]{2}){3}$"
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_LOOKALIKES = {"\u2212": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"} | {
    chr(ord(character) + 0xFEE0): character for character in "0123456789.,+-%"
}


def as_cell(number: float) -> str:
    """A stored number as text that can be read in one way only."""
    text = str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)
    # A fourth decimal keeps 1.234 from ever being read as thousands.
    return text + "0" if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", text) else text


def is_number(text: pl.Series) -> pl.Series:
    text = text.str.replace_many(_LOOKALIKES)
    written = text.str.contains(_WRITTEN) & ~text.str.contains(_IP_ADDRESS)
    return written | text.cast(pl.Float64, strict=False).is_not_null()


def signs(text: pl.Series) -> pl.Series:
    """Each number's currency or percent sign; null where it has none."""
    return text.str.replace_many(_LOOKALIKES).str.extract(f"({_CURRENCY}|%)")


def bare(text: pl.Series) -> pl.Series:
    """Numbers with nothing left but sign, digits, points and commas."""
    if not text.str.contains(r"[^0-9.,eE+-]").any():
        return text
    text = text.str.replace_many(_LOOKALIKES).str.replace("(", "-", literal=True)
    return text.str.replace_all(f"{_CURRENCY}|[%) ']", "")


def decimal_marks(digits: pl.Series) -> set[str]:
    """The decimal marks that some of these bare numbers prove."""
    point = _fits(digits, _POINT)
    comma = _fits(digits, _COMMA)
    proofs = {".": point & ~comma, ",": comma & ~point}
    return {mark for mark, proof in proofs.items() if proof.any()}


def _fits(digits: pl.Series, style: str) -> pl.Series:
    return digits.str.contains(f"^[+-]?{style}$")


def is_ambiguous(digits: pl.Series) -> pl.Series:
    return digits.str.contains(_EITHER_WAY)


def with_point(digits: pl.Series, decimal: str) -> pl.Series:
    """Bare numbers as a program writes them. `decimal` decides those that can be read either way."""
    point = _fits(digits, _POINT)
    comma = _fits(digits, _COMMA)
    from_comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    from_point = digits.str.replace_all(",", "", literal=True)
    return from_comma.zip_with(comma if decimal == "," else comma & ~point, from_point)


def hundredths(numbers: pl.Series, digits: pl.Series) -> pl.Series:
    """Percentages as a workbook stores them. Moving the point gives 0.421 itself, which 42.1 / 100 need not."""
    return (digits + "e-2").cast(pl.Float64, strict=False).fill_null(numbers / 100)


def narrowed(numbers: pl.Series, text: pl.Series) -> pl.Series:
    """Floats as integers if all are whole, and NaN as null."""
    if not numbers.dtype.is_float():
        return numbers
    if math.isnan(numbers.sum()):
        numbers = numbers.fill_nan(None)
    if any(value and value % 1 for value in numbers.head(FIRST_ROWS).to_list()):
        return numbers
    whole = (numbers if magnitude(numbers) < EXACT_WHOLE else text).cast(pl.Int64, strict=False)
    return whole if numbers.count() and whole.cast(numbers.dtype).equals(numbers) else numbers


def merges_codes(numbers: pl.Series, text: pl.Series) -> bool:
    """Whether whole numbers that are written differently, such as 007 and 7, would be one value to a tree."""
    whole = text.cast(pl.String).str.strip_chars().str.strip_prefix("+")
    whole = whole.filter(whole.str.contains("^-?[0-9]+$") & (numbers != 0)).unique()
    return whole.cast(pl.Float64).n_unique() < len(whole)


def merges_dotted_codes(text: pl.Series) -> bool:
    """Whether these are codes like the diagnoses 250.1 and 250.10, which would be one number.

    Such codes have three digits before the point, and use few of the stems in their range again and again.
    Measurements fill their range, or differ only as 100.0 and 100.00 do.
    """
    if text.dtype != pl.String:
        return False
    if not all(DOTTED_CODE.fullmatch(cell) for cell in text.head(FIRST_ROWS) if cell and cell[0].isdigit()):
        return False
    codes = text.unique().str.strip_chars().unique()
    codes = codes.filter(codes.str.contains("[0-9]"))
    if not codes.str.contains(f"^{DOTTED_CODE.pattern}$").all() or text.count() < _ROWS_A_CODE * len(codes):
        return False
    values = codes.cast(pl.Float64)
    if not values.filter(values % 1 != 0).is_duplicated().any():
        return False
    stems = values.floor().unique().sort()
    return bool(_RANGE_A_STEM * len(stems) < stems[-1] - stems[0])


def has_codes_with_e(numbers: pl.Series, text: pl.Series) -> bool:
    """Whether these are codes like the lot 12E4501, which only happen to spell numbers."""
    if text.dtype != pl.String:
        return False
    if magnitude(numbers) < _HUGE and not text.head(FIRST_ROWS).str.contains("[eE]").any():
        return False
    return text.str.contains(_CODE_WITH_E).any() and not text.str.contains("[0-9][.,][0-9]").any()


def is_padded(text: pl.Series) -> bool:
    if text.dtype != pl.String:
        return False
    suspects = text.filter(text.str.starts_with("0") & (text.str.len_bytes() > 1))
    return bool(suspects.str.contains("^0[0-9]").any())


def magnitude(numbers: pl.Series) -> float:
    return max(abs(float(end or 0)) for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type]
