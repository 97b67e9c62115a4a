"""What a solve is given. Stages read it and never change it."""

from dataclasses import dataclass, field
from typing import Self

from minvol.exact.zeros.exactness import ExactnessTest
from minvol.options import Options
from minvol.prepare.channels import ChannelStats, channel_stats
from minvol.prepare.columns import Columns
from minvol.prepare.sampling import all_samples, draw_subsample, weighted_samples
from minvol.prepare.subsample import Subsample
from minvol.prepare.whitening import Whitening, whitenings_to_try
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.context import Context
from minvol.runtime.memory import AMPLE_SAMPLES_PER_ATOM, BYTES_PER_SAMPLE, PART_BYTES
from minvol.runtime.threads import BlockPool

_FEWEST_SAMPLES = 1200  # for small k, no slower than fewer would be
_WIDE_BYTES = 32_000_000  # the snap holds three arrays of this size


@dataclass(frozen=True, eq=False)
class Problem:
    """X, the options, and what is known of X before any stage. It keeps the samples it draws."""

    options: Options
    channels: ChannelStats
    whitenings: list[Whitening]  # the one to solve in, or one without an offset and one with
    zero: ZeroLevel
    _tests: dict[tuple[Whitening, int], ExactnessTest | None] = field(default_factory=dict)
    _whole: dict[Whitening, Subsample] = field(default_factory=dict)

    @classmethod
    def of(
        cls, X: Columns, options: Options, pool: BlockPool, names: tuple[str, ...] | None = None
    ) -> Self:
        channels = channel_stats(X, pool, names)
        return cls(options, channels, whitenings_to_try(channels, options), ZeroLevel.of(channels))

    @property
    def X(self) -> Columns:
        return self.channels.X

    @property
    def is_wide(self) -> bool:
        return (self.options.atoms or 0) > self.X.shape[0]

    @property
    def is_rank_open(self) -> bool:
        """An `init` of X's full rank does not ask for that rank: it may be a checkpoint."""
        init, full = self.options.init, self.whitenings[0].full_rank
        return self.options.rank is None and (init is None or init.shape[1] == full)

    def all_samples(self, whitening: Whitening, context: Context) -> Subsample:
        """X in these coordinates or, if it is long and the method allows, as much as will fit."""
        if whitening not in self._whole:
            self._whole.clear()  # they are large
            count = max(_fitting(PART_BYTES, whitening), self.subsample_size(whitening))
            is_long = whitening.n > count and self.options.method != "ladmm"
            part = weighted_samples(whitening, self.zero, count, context) if is_long else None
            self._whole[whitening] = part or all_samples(whitening, context.pool)
        return self._whole[whitening]

    def exactness_test(
        self, whitening: Whitening, context: Context, wide: bool = False
    ) -> ExactnessTest | None:
        """The test of rows on a subsample of X, or None if that misses a direction."""
        key = whitening, self.subsample_size(whitening, wide)
        if key not in self._tests:
            data = draw_subsample(whitening, self.zero, key[1], context)
            self._tests[key] = ExactnessTest(data, self.zero, context.pool) if data else None
        return self._tests[key]

    def subsample(self, whitening: Whitening, context: Context) -> Subsample | None:
        test = self.exactness_test(whitening, context)
        return None if test is None else test.subsample

    def subsample_size(self, whitening: Whitening, wide: bool = False) -> int:
        """Ample for easy data or, if `wide`, as many as memory allows."""
        ample = max(AMPLE_SAMPLES_PER_ATOM * whitening.size, _FEWEST_SAMPLES)
        return min(max(ample, wide * _fitting(_WIDE_BYTES, whitening)), whitening.n)


def _fitting(size: int, whitening: Whitening) -> int:
    """The samples that fit in so many bytes."""
    return size // (whitening.size * whitening.whitener.itemsize + BYTES_PER_SAMPLE)
