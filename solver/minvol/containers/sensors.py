"""What a recording knows of its sensors, from which the origins of its components are told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array


@dataclass(frozen=True, eq=False)
class Sensors:
    """Each part may be missing.

    Attributes:
        kinds: d of MNE's types of channel, such as eeg.
        positions: (d, 3). In metres in MNE's head frame, and NaN where unknown.
        references: (r, n). The EOG and ECG that were recorded beside X, and are not fitted.
        reference_kinds: r times eog or ecg.
    """

    kinds: Sequence[str] | None = None
    positions: Array | None = None
    references: Array | None = None
    reference_kinds: Sequence[str] = ()

    @staticmethod
    def joined(parts: Sequence["Sensors"]) -> "Sensors":
        """Of recordings end to end. References count only if all have the same."""
        references = [part.references for part in parts if part.references is not None]
        if references and len({tuple(part.reference_kinds) for part in parts}) == 1:
            return replace(parts[0], references=np.hstack(references))
        return replace(parts[0], references=None, reference_kinds=())
