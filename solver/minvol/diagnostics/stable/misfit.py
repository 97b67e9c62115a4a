"""Signs that one A does not fit the recording, each measured as a leak and an error of the atoms.

There are two general tests. Where a quick look finds drift, clipping or a source in the residual,
the cure is tried, and what counts is how far the cured fit lies from the answer. And the sources
must not predict one another (`dependence`).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.causes import CURE_DOUBT, Cause, Kind, condemned
from minvol.diagnostics.numerics import TINY, lengths
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable import screens
from minvol.diagnostics.stable.dependence import Dependence
from minvol.diagnostics.stable.groups import SHARED_FROM, apart
from minvol.diagnostics.stable.replicates import Reading
from minvol.diagnostics.stable.shapes import judge_shapes
from minvol.diagnostics.stable.wide import atom_count_causes, delay_causes
from minvol.errors import InputError
from minvol.kernels.linalg import adjoint, squared
from minvol.prepare.wording import join_words
from minvol.progress import ProgressScope

_MOST_NAMED = 8
_FEWEST = 128  # samples, for the tests that cut them into stretches
_SLIGHT = 0.04  # a leak. Real sources that are well apart, such as voices, predict as much
# A fit hides most of a misfit, by decorrelating its sources. So what is seen of one, beyond so many
# times what sampling may leak, stands for so many times more.
_BEYOND_CHANCE = 3
_UNSEEN = 6
_UNSEEN_IN_PHASE = 0.5  # noise that is not white is seen in full, and does little harm
_ZERO_LEVEL = 10  # of a source, in deviations of the channels' rounding, at the least
_COMPARABLE = 1.5  # a ratio of two sources' amplitudes in the channels
_NOISE_DOUBT = 0.06  # of the covariance that the model expects of sensor noise
_WORST_STRETCH = 2  # times the mean square about the mean slope, which lies between the stretches


@dataclass(frozen=True, eq=False)
class MisfitTests:
    solved: Solved
    answer: Reading
    at: Array  # the numbers of the m samples, in stretches
    X: Array  # (d, m)
    rng: np.random.Generator
    progress: ProgressScope

    def run(self, chance: Array, is_shaped: Array) -> tuple[list[Cause], Array]:
        """The causes found, and (k, k): the share of each of a pair that is the other, filtered.

        `chance` is (k,): the squared leak that sampling may give each source. `is_shaped` marks
        the sources that are not Gaussian: the others may be mere noise.
        """
        k, m = len(chance), len(self.at)
        if m < _FEWEST:
            return [], np.zeros((k, k))
        sources = self._sources(self.X)
        causes = list(self._channels(sources.Y))
        is_signal = sum((cause.leaks[:, -1] for cause in causes), np.zeros(k)) == 0
        causes += [*self._level(sources.Y, is_signal), *self._clipping(), *self._rank()]
        shares: list[tuple[Kind, Array, float]] = [
            ("change", _WORST_STRETCH * sources.in_some_stretch(), _UNSEEN)
        ]
        waveforms, mutual = self.X, np.zeros((k, k))
        if (given := self.solved.waveforms) is not self.solved.X:
            waveforms = given.read(self.at[self.at < given.shape[1]])
        if self.answer.is_wide:  # codes are confused with one another by nature
            causes += delay_causes(self.answer, waveforms)
            causes += atom_count_causes(
                self.solved, self.answer, self.X, chance, self.rng, self.progress
            )
        else:
            loud, extra = sources.when_loud(), sources.throughout()
            sources = sources if waveforms is self.X else self._sources(waveforms)
            # A weak source may hold a trace of a strong one, and predict it, yet not leak into it.
            sizes = lengths(self.answer.A / self.solved.spread[:, None], 0)
            weights = np.minimum(_COMPARABLE * sizes / sizes[:, None], 1)
            fixed, delayed, coherence = (weights * seen for seen in sources.through_a_filter())
            mutual = np.outer(is_shaped, is_shaped) * np.minimum(coherence, coherence.T)
            named = _filter_behind(max(loud.sum(), extra.sum()), fixed.sum(), delayed.sum())
            shares += [
                ("echo", delayed * is_shaped, _UNSEEN),
                (named or "loud", loud, _UNSEEN),
                (named or "extra", extra, _UNSEEN),
                ("filter", fixed * is_shaped, _UNSEEN_IN_PHASE),
            ]
        chance = chance + _NOISE_DOUBT**2 * squared(sources.noise * (1 - np.eye(k))).sum(axis=1)
        counted = apart(mutual > SHARED_FROM)  # within a group, sources predict one another
        causes += [self._predicted(kind, counted * seen, by, chance) for kind, seen, by in shares]
        return causes, mutual

    def _sources(self, X: Array) -> Dependence:
        if self.answer.is_wide:
            codes = Dependence.of(self.solved.model.transform(X), 0 * self.answer.W)
            return replace(codes, noise=codes.scores @ adjoint(codes.Y) / X.shape[1])
        return Dependence.of(self.answer.sources(X), self.answer.W * self.answer.noise)

    def _channels(self, Y: Array) -> Iterator[Cause]:
        """Sources that are the equipment's."""
        A, k = self.answer.A / self.solved.spread[:, None], len(Y)
        if len(ramps := screens.ramps(self.X, self.solved.kept.numbers(self.at))):
            rows = np.asarray((squared(A[ramps]) > 0.5).any(axis=0))
            yield condemned("ramp", rows, self._named(ramps))
        faults = screens.wiring_faults(Y, self.answer.W)
        faults = {j: fault for j, fault in faults.items() if not np.isin(ramps, fault[0]).any()}
        is_silent = np.isin(np.arange(k), list(faults))
        if faults and not is_silent.all():  # otherwise X is the sources themselves, taking turns
            channels, places = (
                np.unique(np.concatenate(p)) for p in zip(*faults.values(), strict=True)
            )
            first, last = self.solved.kept.numbers(self.at[places[[0, -1]]])
            where = f"{self._named(channels)} between samples {first} and {last}"
            yield condemned("wiring", is_silent, where)

    def _level(self, Y: Array, is_signal: Array) -> Iterator[Cause]:
        """Differences of neighbouring samples have the same A, and neither drift nor steps."""
        is_slow = screens.slow_rows(Y) & is_signal
        if not is_slow.any():
            return
        steps = screens.level_steps(Y[is_slow])
        is_next = np.diff(self.at) == 1
        steps = steps[is_next[steps - 1]]
        is_next[np.clip(np.add.outer(steps, np.arange(-3, 2)), 0, len(is_next) - 1)] = False
        differences = np.diff(self.X)[:, is_next]
        numbers = [str(t) for t in self.solved.kept.numbers(self.at[steps])]
        where = f"sample{'s' * (len(steps) > 1)} {join_words(numbers)}" if len(steps) else ""
        cause = self._cured("steps" if where else "drift", differences, None, where)
        # The differences of a random walk are Gaussian, and agree with anything by chance.
        cause.leaks[is_slow & ~judge_shapes(self.answer.W @ differences, self.rng)[0], -1] = 1
        yield cause

    def _clipping(self) -> Iterator[Cause]:
        if (at_rail := screens.clipped(self.X)).any():
            where = self._named(np.flatnonzero(at_rail.any(axis=1)))
            yield self._cured(
                "clipping", self.X[:, ~at_rail.any(axis=0)], len(self.answer.W), where
            )

    def _rank(self) -> Iterator[Cause]:
        (d, k), answer = self.answer.A.shape, self.answer
        if k >= d:
            return
        residual = self.X - answer.b[:, None] - answer.A @ answer.sources(self.X)
        spread = self.solved.spread[:, None]
        rounding = np.min(self.solved.precision * lengths(answer.A / spread, 0)) / _ZERO_LEVEL
        rows = screens.leading_residuals(residual / spread, rounding, self.rng)
        if len(rows) and (is_source := judge_shapes(rows, self.rng)[0]).any():
            yield self._cured("rank", self.X, min(k + len(rows) - int(is_source.argmax()), d))

    def _cured(self, kind: Kind, X: Array, rank: int | None, where: str = "") -> Cause:
        try:
            model = self.solved.estimator.refit(X, rank, self.rng, self.progress)
        except InputError:  # too little is left
            return condemned(kind, np.ones(len(self.answer.W), bool), where)
        cured, answer = (Reading.of(m, X, self.solved.spread) for m in (model, self.solved.model))
        distance = answer.distance(cured.A)
        is_plain = bool(where) or distance.leaks.sum(axis=1).max() > _SLIGHT**2
        return Cause(kind, CURE_DOUBT * distance.leaks, distance.atoms, where, is_plain)

    def _predicted(self, kind: Kind, shares: Array, unseen: float, chance: Array) -> Cause:
        """Where source i leaks into source j, atom i has taken on a part of atom j."""
        A = self.answer.A / np.abs(self.answer.A).max()
        sizes, seen = lengths(A, 0), np.sqrt(shares.sum(axis=1, dtype=float))
        beyond = np.maximum(seen - np.maximum(_BEYOND_CHANCE * np.sqrt(chance), _SLIGHT), 0)
        sines = 1 - np.minimum(squared(adjoint(A / sizes) @ (A / sizes)), 1)
        leaks = np.maximum(seen - np.sqrt(chance), 0) + unseen * beyond
        shares = shares * ((leaks / (seen + TINY)) ** 2)[:, None]
        atoms = (shares * sines)[beyond > 0].T @ sizes[beyond > 0] ** 2 / sizes**2
        return Cause(kind, np.pad(shares, ((0, 0), (0, 1))), atoms)

    def _named(self, channels: Array) -> str:
        names: Sequence[str] | None = self.solved.model.channel_names
        labels = [str(c) if not names or names[c].isdigit() else repr(names[c]) for c in channels]
        if len(labels) > _MOST_NAMED:
            labels[_MOST_NAMED - 1 :] = [f"{len(labels) - _MOST_NAMED + 1} more"]
        return f"channel{'s' * (len(channels) > 1)} {join_words(labels)}"


def _filter_behind(instant: float, fixed: float, delayed: float) -> Kind | None:
    """A filter shows in the tests of single samples too. These are the sums of the shares."""
    if delayed > max(instant, fixed) / 3:
        return "echo"
    return "filter" if fixed > 1.3 * instant else None
