"""The wording that refusals and notes share."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from minvol import InputError

CUT_SHORT = "The file is cut short."
SAVE_AGAIN = "Save or copy it again."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def quote(text: object, most: int = 40) -> str:
    """A user's text for a message: short, and with no control character."""
    text = str(text)
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def listing(items: Iterable[object], most: int = 12) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def cut_short(held: int, claimed: int | None, what: str) -> str:
    """The note on a file whose end is missing."""
    lost = f"the other {claimed - held:,} are" if claimed else "its end is"
    return f"{CUT_SHORT} Read its {held:,} whole {what}; {lost} missing."


def describe_shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape[:8])) or "scalar"


@contextmanager
def damage_refused(kind: str) -> Iterator[None]:
    """Around a library's parser, which fails on a damaged file with any exception at all."""
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise
        raise InputError(
            f"The {kind} file is damaged or cut short ({quote(error, 80)}). {SAVE_AGAIN}"
        ) from error
