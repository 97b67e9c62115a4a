"""What annotations say of the samples, in the words of MNE, EEGLAB and BrainVision."""

import math
import re
from collections.abc import Iterable
from typing import Any

TELLING = r"bad|edge|boundary|new segment"  # an annotation without one of these says nothing
_BREAK = re.compile(r"edge|(bad )?boundary$|new segment")
_SKIPPED = "bad_acq_skip"


def marked(events: Iterable[tuple[str, float, float]], n: int) -> dict[str, Any]:
    """The `breaks` and `bad_ranges` of events, each a text with its start and stop in samples."""
    breaks, bad = set[int](), []
    for text, *ends in events:
        words = text.strip().casefold().removeprefix("comment/")  # as BrainVision's files have it
        # EEGLAB's boundary lies halfway between two samples, and lasts as long as what was cut.
        joins = ends if words == _SKIPPED else ends[:1] if _BREAK.match(words) else ()
        breaks.update(math.floor(join + 0.55) for join in joins)
        start, stop = (min(n, max(0, round(end))) for end in ends)
        if words.startswith("bad") and start < stop:
            bad.append((start, stop))
    return {"breaks": tuple(sorted(at for at in breaks if 0 < at < n)), "bad_ranges": tuple(bad)}
