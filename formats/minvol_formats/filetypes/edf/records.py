"""Where things lie in an EDF or BDF file, so that it can be read and written a stretch at a time.

edfio parses the header and calibrates the samples, but it holds a whole file to write one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from minvol.arrays import Array

FIXED_BYTES = 256  # of the header, and as many again for each signal
_COUNT, _SECONDS = slice(236, 244), slice(244, 252)
# Where a signal's fields start, in multiples of the number of signals, and their lengths.
_FIELDS = {
    "label": (0, 16),
    "minimum": (104, 8),
    "maximum": (112, 8),
    "bottom": (120, 8),
    "top": (128, 8),
    "filters": (136, 80),
    "samples": (216, 8),
}
_VOLTS = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "µv": 1e-6, "\x83\xeav": 1e-6, "nv": 1e-9}


def header_bytes(start: bytes) -> int:
    return FIXED_BYTES * (1 + int(start[252:256]))


def si_unit(dimension: str) -> tuple[str, float]:
    """Voltages are read in volts, as MNE reads them, so that a fit serves every format."""
    factor = _VOLTS.get(dimension.lower().replace("â", ""))  # µ in UTF-8 starts with that byte
    return ("V", factor) if factor else (dimension, 1.0)


@dataclass(frozen=True)
class Header:
    raw: bytes

    @property
    def width(self) -> int:
        """Bytes in a sample."""
        return 3 if self.raw[0] == 0xFF else 2

    @property
    def count(self) -> int:
        """Of records, or -1 if the recorder never came back to say."""
        return int(self.raw[_COUNT])

    @cached_property
    def samples(self) -> list[int]:
        """In one record, for every signal, annotations included."""
        total = len(self.raw) // FIXED_BYTES - 1
        return [int(self.raw[self._field("samples", index)]) for index in range(total)]

    @cached_property
    def ordinary(self) -> list[int]:
        """The places of the signals that are not annotations."""
        annotations = b"BDF Annotations" if self.width == 3 else b"EDF Annotations"
        labels = (self.raw[self._field("label", index)] for index in range(len(self.samples)))
        return [index for index, label in enumerate(labels) if label.rstrip() != annotations]

    @property
    def record_bytes(self) -> int:
        return self.width * sum(self.samples)

    @property
    def annotation_spans(self) -> list[slice]:
        return [self._span(i) for i in sorted(set(range(len(self.samples))) - set(self.ordinary))]

    def span(self, signal: int) -> slice:
        """The bytes of a record that belong to the ordinary signal with this number."""
        return self._span(self.ordinary[signal])

    def _span(self, index: int) -> slice:
        start = self.width * sum(self.samples[:index])
        return slice(start, start + self.width * self.samples[index])

    def parse(self, records: bytes) -> Any:
        """This header with these records, as edfio reads them."""
        import edfio

        content = self.with_points.with_count(len(records) // self.record_bytes).raw + records
        read = edfio.read_bdf if self.width == 3 else edfio.read_edf
        return read(content, header_encoding="latin-1")

    @cached_property
    def with_points(self) -> "Header":
        """Some recorders write decimal commas, for which edfio would give uncalibrated counts."""
        raw, last = bytearray(self.raw), len(self.samples) - 1
        for field in (
            _SECONDS,
            slice(self._field("minimum", 0).start, self._field("top", last).stop),
        ):
            raw[field] = raw[field].replace(b",", b".").replace(b"\0", b" ")
        return Header(bytes(raw))

    def with_history(self, signal: int, text: str) -> "Header":
        """In the signal's field for its prefiltering, after what that says, as far as it fits."""
        field = self._field("filters", self.ordinary[signal])
        said = (self.raw[field].rstrip(b" \0") + b" " + text.encode("ascii", "replace")).strip()
        if len(said) > (room := field.stop - field.start) > len(self.raw[field].rstrip()) + 4:
            said = said[: room - 3] + b"..."
        return Header(self.raw[: field.start] + said.ljust(room)[:room] + self.raw[field.stop :])

    def with_count(self, count: int) -> "Header":
        return self._with(_COUNT, str(count))

    def with_range(self, signal: int, minimum: str, maximum: str) -> "Header":
        """With this physical range for a signal, spread over all the bits of a sample."""
        half, header = 2 ** (8 * self.width - 1), self
        texts = {"minimum": minimum, "maximum": maximum, "bottom": -half, "top": half - 1}
        for name, text in texts.items():
            header = header._with(self._field(name, self.ordinary[signal]), str(text))
        return header

    def encode(self, digital: Array) -> Array:
        """Records x samples of one signal, as records x bytes."""
        as_bytes = digital.astype("<i4", order="C").view(np.uint8).reshape(-1, 4)
        return as_bytes[:, : self.width].reshape(len(digital), -1)

    def _field(self, name: str, index: int) -> slice:
        origin, length = _FIELDS[name]
        start = FIXED_BYTES + origin * (len(self.raw) // FIXED_BYTES - 1) + index * length
        return slice(start, start + length)

    def _with(self, field: slice, text: str) -> "Header":
        padded = text.encode().ljust(field.stop - field.start)
        return Header(self.raw[: field.start] + padded + self.raw[field.stop :])
