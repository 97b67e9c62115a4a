"""What the annotations of EDF+ say of the samples: where it paused, and which are bad.

edfio refuses a text that has a line break or is not UTF-8, and knows no pauses.
"""

import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from minvol.containers.marks import TELLING, marked
from minvol_formats.filetypes.edf.records import Header

# An onset, perhaps a duration, and texts. A record's first has no text, and says when it starts.
_LIST = re.compile(rb"(?:^|\0)([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\0]*)")
_MARKS = re.compile(TELLING.encode(), re.IGNORECASE)


def timing(file: IO[bytes], header: Header, count: int, per_record: int, rate: float) -> Any:
    """The `breaks` and `bad_ranges` of a file with this many records."""
    if not header.annotation_spans:
        return {}
    may_pause, starts, events = header.raw[196:197] == b"D", np.full(count, np.nan), []
    for record, said in enumerate(_annotations(file, header, count)):
        if record and not may_pause and not _MARKS.search(said):
            continue
        for onset, duration, texts in _LIST.findall(said):
            if np.isnan(starts[record]):
                starts[record] = float(onset)
            ends = float(onset), float(onset) + float(duration or 0)
            marks = filter(_MARKS.search, texts.split(b"\x14"))
            events += [(text.decode("latin-1"), *ends) for text in marks]

    # In samples by the clock. It is often rounded to the millisecond.
    firsts = np.arange(count) * per_record
    clock, pauses = firsts + np.nan_to_num(starts[0]) * rate, []
    if may_pause and (np.diff(starts) > 0).all():
        clock = starts * rate
        pauses = firsts[1:][np.diff(clock) - per_record > max(0.5, 2e-3 * rate)].tolist()

    def sample(seconds: float) -> float:
        """A time within a pause means the first sample after it."""
        record = max(0, int(np.searchsorted(clock, seconds * rate, side="right")) - 1)
        return float(firsts[record] + min(seconds * rate - clock[record], per_record))

    found: list[Any] = [(text, sample(start), sample(stop)) for text, start, stop in events]
    return marked(found + [("boundary", at, at) for at in pauses], count * per_record)


def _annotations(file: IO[bytes], header: Header, count: int) -> Iterator[bytes]:
    """Those of each record in turn."""
    size, spans = header.record_bytes, header.annotation_spans
    step = max(1, 2**22 // size)
    file.seek(len(header.raw))
    for first in range(0, count, step):
        records = file.read(min(step, count - first) * size)
        for at in range(0, len(records), size):
            yield b"\0".join(records[at + span.start : at + span.stop] for span in spans)
