"""The values of k, n or p, as people type them."""

from decimal import Decimal, DecimalException

from minvol.errors import InputError
from minvol.sweeps.spec import MAX_AXIS

_DOTS = "..."


def parse_axis(text: str, name: str) -> list[float]:
    """Read `5, 10, 40` or `100, 200, ..., 1000`.

    Dots are spelt out because `a:b:c` means one thing in Python and another in MATLAB.
    """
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
