"""Numbers that are labels and not data: pandas' header and index, R's row names, channel ids."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

import numpy as np

from minvol_formats.channels import is_ramp
from minvol_formats.text.cells import is_whole, parse_number
from minvol_formats.text.dialect import Dialect


class Verdict(Enum):
    DATA = auto()
    LABELS = auto()
    DOUBTFUL = auto()


def counts_from(cells: Sequence[str]) -> int | None:
    """0 or 1, if the cells count up from there."""
    if len(cells) > 1 and cells[0] in ("0", "1"):
        start = int(cells[0])
        if all(cell == str(number) for number, cell in enumerate(cells, start)):
            return start
    return None


def ascends(cells: Sequence[str], dialect: Dialect) -> bool:
    values = [parse_number(cell, dialect.decimal) for cell in cells]
    reals = [value for value in values if isinstance(value, float)]
    return len(reals) == len(cells) > 2 and all(low < high for low, high in pairwise(reals))


def judge_first_sample(first: Sequence[str], others: Sequence[str], dialect: Dialect) -> Verdict:
    """Whether the cells in the first sample's place are one, going by the cells of the others."""
    start = counts_from(first)
    stands_out = len(others) >= 6 and not any(map(is_whole, others))
    if start is not None and stands_out and len(first) >= 2 + start:
        return Verdict.LABELS
    if start is not None and len(first) >= 2 + 2 * start:
        return Verdict.DOUBTFUL
    if stands_out and all(map(is_whole, first)) and len(set(first)) == len(first) >= 3:
        return Verdict.DOUBTFUL
    if len(first) >= 5 and ascends(first, dialect):
        values = np.array([parse_number(cell, dialect.decimal) for cell in first])
        return Verdict.DOUBTFUL if is_ramp(values) else Verdict.DATA
    return Verdict.DATA
