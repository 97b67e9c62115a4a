"""A stream of blocks, cut anew so that an answer does not depend on how the samples came."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array


class Piece(NamedTuple):
    """Samples of one stretch."""

    samples: Array  # with margins
    own: slice  # those that are answered for; they start at 0 only in a stretch's first piece


def pieces(
    blocks: Iterable[Array], breaks: Iterable[int], width: int, margin: int
) -> Iterator[Piece]:
    """`width` samples each, or up to twice that at a stretch's end. `margin` is from 1 to that."""
    ahead = iter(sorted(breaks))
    held: list[Array] = []
    start, stop, lead, end = 0, 0, 0, next(ahead, np.inf)  # `held` is samples `start` to `stop`
    for block in blocks:
        held.append(block)
        stop += block.shape[1]
        while stop > min(end, full := start + lead + 2 * width):
            samples = np.hstack(held) if len(held) > 1 else held[0]
            if end > full:
                yield Piece(samples[:, : lead + width + margin], slice(lead, lead + width))
                used, lead = lead + width - margin, margin
            else:
                if used := int(end - start):
                    yield Piece(samples[:, :used], slice(lead, used))
                lead, end = 0, next(ahead, np.inf)
            held, start = [samples[:, used:]], start + used
    if stop > start:
        yield Piece(np.hstack(held) if len(held) > 1 else held[0], slice(lead, stop - start))
