"""The values of k, n or p, as people type them."""

import re
from decimal import Decimal, DecimalException

from minvol.errors import InputError
from minvol.sweeps.spec import MAX_AXIS

_DOTS = "..."


def parse_axis(text: str, name: str) -> list[float]:
    """Read `5, 10, 40` or `100, 200, ..., 1000`.

    Dots are spelt out because `a:b:c` means one thing in Python and another in MATLAB.
    """
    if _has_a_comma_in_a_number(text):
        raise InputError(
            f"In {name}, a comma seems to be inside a number. Write 1500 and 0.3, "
            "with commas only between values.",
            name,
        )
    words = text.replace("…", _DOTS).replace(_DOTS, f" {_DOTS} ").replace(",", " ").split()
    values: list[Decimal] = []  # in which 0.1 + 0.2 is 0.3
    try:
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if word == _DOTS:
                values += _between(values, Decimal(following), name)
            else:
                values.append(Decimal(word))
        return [float(value) for value in values]
    except InputError:
        raise
    except (DecimalException, ValueError):
        raise InputError(
            f"{name} should be numbers, such as 5, 10, 40 or 100, 200, ..., 1000.", name
        ) from None


def _has_a_comma_in_a_number(text: str) -> bool:
    """`0,3`, `1,000`, or `5,500, 10,500`, whose spaces show where the values part."""
    is_spaced = re.search(r"\d,?\s+\d", text)
    is_grouped = is_spaced and re.search(r"(?<![\d.])\d{1,3},\d{3}\b", text)
    return bool(is_grouped or re.search(r"(?<![\d.])0,\d|\d,0\d", text))


def _between(values: list[Decimal], last: Decimal, name: str) -> list[Decimal]:
    if len(values) < 2 or values[-1] == values[-2]:
        raise InputError(f"{name} needs two different values before the dots, for the step.", name)
    step = values[-1] - values[-2]
    steps = (last - values[-1]) / step
    if len(values) + steps > MAX_AXIS:
        raise InputError(f"{name} has more than {MAX_AXIS:,} values. Take larger steps.", name)
    if steps < 1 or steps % 1:
        raise InputError(f"In {name}, steps of {step} from {values[-1]} miss {last}.", name)
    return [values[-1] + step * count for count in range(1, int(steps))]
