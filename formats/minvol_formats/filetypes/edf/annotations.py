"""What the annotations of EDF+ say of the samples: where it paused, and which are bad.

edfio refuses a text that has a line break or is not UTF-8, and knows no pauses.
"""

import re
from typing import IO, Any

import numpy as np

from minvol_formats.filetypes.edf.records import Header
from minvol_formats.recording import marked

# An onset, perhaps a duration, and texts. A record's first has no text, and says when it starts.
_LIST = re.compile(rb"(?:^|\0)([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\0]*)")
_MARKS = re.compile(rb"(?i)bad|boundary|new segment")


def timing(file: IO[bytes], header: Header, count: int, per_record: int, rate: float) -> Any:
    """The `breaks` and `bad_ranges` of a file with this many records."""
    if not (spans := header.annotation_spans):
        return {}
    starts, events = np.full(count, np.nan), []
    for record in range(count):
        for span in spans:
            file.seek(len(header.raw) + record * header.record_bytes + span.start)
            for onset, duration, texts in _LIST.findall(file.read(span.stop - span.start)):
                if span is spans[0] and np.isnan(starts[record]):
                    starts[record] = float(onset)
                ends = float(onset), float(onset) + float(duration or 0)
                said = filter(_MARKS.search, texts.split(b"\x14"))
                events += [(text.decode("latin-1"), *ends) for text in said]

    # In samples by the clock. Only EDF+D may pause, and clocks are often rounded to the ms.
    firsts = np.arange(count) * per_record
    clock, pauses = firsts + np.nan_to_num(starts[0]) * rate, []
    if header.raw[196:197] == b"D" and (np.diff(starts) > 0).all():
        clock = starts * rate
        pauses = firsts[1:][np.diff(clock) - per_record > max(0.5, 2e-3 * rate)].tolist()

    def sample(seconds: float) -> float:
        """A time within a pause means the first sample after it."""
        record = max(0, int(np.searchsorted(clock, seconds * rate, side="right")) - 1)
        return float(firsts[record] + min(seconds * rate - clock[record], per_record))

    found: list[Any] = [(text, sample(start), sample(stop)) for text, start, stop in events]
    return marked(found + [("boundary", at, at) for at in pauses], count * per_record)
