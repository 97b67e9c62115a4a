"""Signs that one A does not fit the recording, each measured as a leak. Two halves share them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.causes import Cause, Kind
from minvol.diagnostics.numerics import TINY, lengths
from minvol.diagnostics.numerics import spread as spread_of
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable import screens
from minvol.diagnostics.stable.dependence import Dependence
from minvol.diagnostics.stable.reading import Reading
from minvol.kernels.linalg import adjoint, squared
from minvol.models.gaussianity import is_gaussian
from minvol.prepare.wording import join_words

_MOST_NAMED = 8
_SLIGHT = 0.04  # a leak. Real sources that are well apart, such as voices, predict as much
# A fit hides most of a misfit, by decorrelating its sources. So what is seen of one, beyond so many
# times what sampling may leak, stands for so many times more.
_BEYOND_CHANCE, _UNSEEN = 3, 6
_UNSEEN_IN_PHASE = 0.5  # noise that is not white is seen in full, and does little harm
_COMPARABLE = 1.5  # a ratio of two sources' amplitudes in the channels
_NOISE_DOUBT = 0.06  # of the covariance that the model expects of sensor noise
_WORST_STRETCH = 2  # times the mean square about the mean slope, which lies between the stretches
_ABOVE_NOISE = 15  # times its power
_PULSE = 0.1  # of a period of the cut-off: how long a filtered step lasts
_MOST_PULL = 10  # times the leak of sampling. A sharp fit is not pulled aside by a pulse
_ROUNDING = 1e-3  # of the channels' spread
_MOST_MISSING = 6  # sources that are looked for in the residual


@dataclass(frozen=True, eq=False)
class Misfits:
    solved: Solved
    answer: Reading
    at: Array  # the numbers of its m samples, in stretches
    X: Array  # (d, m)

    @cached_property
    def waves(self) -> Array:
        """The sources before any transform."""
        if not self._is_transformed:
            return self.answer.Y
        given = self.solved.waveforms
        return np.asarray(self.answer.W @ given.read(self.at[self.at < given.shape[1]]))

    @cached_property
    def mutual(self) -> Array:
        """(k, k): the share of each of a pair that is the other, through a filter."""
        return np.asarray(np.minimum(shared := self._filtered[2], shared.T))

    def in_the_channels(self, chance: Array, is_shaped: Array) -> Iterator[Cause]:
        """Faults of the equipment. `chance` is the squared leak that sampling may give."""
        solved, W, raw = self.solved, self.answer.W, self.X
        if solved.cutoff or self._is_transformed:
            raw = solved.kept.read(self.at[self.at < solved.kept.shape[1]])
        numbers = solved.kept.numbers(self.at[: raw.shape[1]])
        if len(ramps := screens.ramps(raw, numbers)):
            rows = (squared(self.answer.A / solved.spread[:, None])[ramps] > 0.5).any(axis=0)
            yield Cause(Kind.RAMP, np.asarray(rows, float), self._named(ramps))
        faults = screens.wiring_faults(self.waves, W)
        faults = {j: fault for j, fault in faults.items() if not np.isin(ramps, fault[0]).any()}
        is_silent = np.isin(np.arange(len(W)), list(faults))
        if faults and not is_silent.all():  # otherwise X is the sources themselves, taking turns
            channels, places = (np.unique(np.hstack(p)) for p in zip(*faults.values(), strict=True))
            first, last = numbers[places[[0, -1]]]
            where = f"{self._named(channels)} between samples {first} and {last}"
            leaks = self._shared(1.0 * (is_silent | (not is_silent.any())), is_shaped | is_silent)
            yield Cause(Kind.WIRING, leaks, where, self._without(*places[[0, -1]]))
        if solved.cutoff:  # the filter turns a step into a pulse, which no source has
            at, jumps = screens.level_steps(W @ raw)
            known = solved.options.breaks or []
            is_new = (numbers[at] == numbers[at - 1] + 1) & ~np.isin(numbers[at], known)
            shares = squared(jumps[:, is_new]).sum(axis=1) * _PULSE / solved.cutoff / len(numbers)
            if steps := sorted(numbers[at[is_new]].tolist()):
                where = f"sample{'s' * (len(steps) > 1)} {join_words(list(map(str, steps)))}"
                leaks = np.minimum(shares, _MOST_PULL**2 * chance)
                yield Cause(Kind.STEPS, leaks, where, {"breaks": sorted(known + steps)})

    def among_the_sources(self, chance: Array, is_shaped: Array, apart: Array) -> Iterator[Cause]:
        """`apart` marks the pairs that should not predict one another."""
        sources, k = self._sources, len(chance)
        if self._are_few_above_the_noise(is_shaped):
            yield Cause(Kind.ALONE, 1.0 * is_shaped, "X")
        doubt = _NOISE_DOUBT**2 * squared(sources.noise * (1 - np.eye(k))).sum(axis=1)
        chance = np.sqrt(chance + doubt)

        def beyond(shares: Array) -> tuple[Array, Array]:
            totals = (shares := apart * shares).sum(axis=1, dtype=float)
            # A source that holds a trace of another by chance predicts it too.
            seen, most = np.sqrt(totals), np.maximum(chance, shares @ chance / (totals + TINY))
            return (seen - most).clip(0), (seen - (_BEYOND_CHANCE * most).clip(_SLIGHT)).clip(0)

        def leaks(shares: Array, unseen: float = _UNSEEN) -> Array:
            seen, clear = beyond(shares)
            return self._shared(np.minimum(seen + unseen * clear, 1) ** 2, is_shaped)

        change = leaks(_WORST_STRETCH * sources.in_some_stretch())
        yield Cause(Kind.CHANGE, change, options=self._longer_side() if change.any() else {})
        if self.answer.is_wide:  # codes are confused with one another by nature
            return
        whole, delayed = (is_shaped * shares for shares in self._filtered[:2])
        extra = sources.throughout
        yield Cause(Kind.ECHO, leaks(delayed))
        # A filter shows in the test of single samples too, and a missing source in the filter's.
        if delayed.sum() > max(extra.sum(), whole.sum()) / 3:
            yield Cause(Kind.ECHO, leaks(extra))
        elif len(missing := self._missing()):
            both = Dependence.of(
                np.vstack([self.answer.Y, missing]), np.zeros((k + len(missing), 1))
            )
            with_missing = extra + 4 * both.throughout[:k, k:].sum(axis=1)[:, None] / k
            yield Cause(Kind.RANK, leaks(with_missing), options={"rank": k + len(missing)})
        elif whole.sum() > 1.3 * extra.sum():
            yield Cause(Kind.FILTER, leaks(extra))
        else:  # a solve that went astray spoils a few sources, and a missing source most
            is_broad = np.mean(beyond(extra)[1] > 0) > 0.5
            cure = (
                {"outliers": "drop"} if self.solved.options.outliers == "keep" else {"rank": k + 1}
            )
            yield Cause(Kind.EXTRA, leaks(extra), options=cure if is_broad else {})
        yield Cause(Kind.FILTER, leaks(whole, _UNSEEN_IN_PHASE))

    def atom_errors(self, chance: Array) -> Array:
        """Where source i is seen to leak into source j, atom i has lost a part of atom j."""
        A, shares = self.answer.A / np.abs(self.answer.A).max(), self._sources.throughout
        sizes, seen = lengths(A, 0), np.sqrt(shares.sum(axis=1))
        sines = 1 - np.minimum(squared(adjoint(A / sizes) @ (A / sizes)), 1)
        scales = 2 * (seen - np.sqrt(chance)).clip(0) / (seen + TINY)
        return np.asarray(np.sqrt((shares * sines).T @ (scales * sizes) ** 2) / sizes)

    def _are_few_above_the_noise(self, is_shaped: Array) -> bool:
        """One direction, or a few that the solve could not show to hold one source each."""
        solved, k, count = self.solved, len(is_shaped), is_shaped.sum()
        is_faint = self._sizes**2 * _ABOVE_NOISE < self._sizes.max() ** 2
        if solved.criterion != "likelihood":
            return bool(count == 1 and is_faint.sum() == k - 1)
        if solved.options.rank is None and not solved.is_crowded and 0 < count <= k / 2:
            return bool(is_faint[~is_shaped].mean() > 0.5)
        # The weaker directions of an ill-conditioned A may just show above the noise too.
        return bool(0 < count <= max(1, k // 3) and is_faint.sum() == k - 1)

    def _shared(self, leaks: Array, among: Array) -> Array:
        """A wrong fit can always make a few rows look right, so the mean misfit bears on each.

        It bears less on a source that is louder than the others, as a blink is.
        """
        weights = np.minimum(self._sizes[among] / self._sizes[:, None], 1) ** 2
        return np.asarray(np.maximum(leaks, weights @ leaks[among] / max(1, among.sum())))

    @property
    def _is_transformed(self) -> bool:
        return self.solved.waveforms is not self.solved.X

    @cached_property
    def _sizes(self) -> Array:
        return lengths(self.answer.A / self.solved.spread[:, None], 0)

    @cached_property
    def _sources(self) -> Dependence:
        if not self.answer.is_wide:
            return Dependence.of(self.answer.Y, self.answer.W * self.solved.model.noise)
        codes = Dependence.of(self.solved.model.transform(self.X), 0 * self.answer.W)
        return Dependence(codes.Y, codes.scores, codes.slopes.mean(axis=0))

    @cached_property
    def _filtered(self) -> list[Array]:
        sources, sizes = self._sources, self._sizes
        if self._is_transformed:
            sources = Dependence.of(self.waves, self.answer.W * self.solved.model.noise)
        # A weak source may hold a trace of a strong one, and predict it, yet not leak into it.
        weights = np.minimum(_COMPARABLE * sizes / sizes[:, None], 1) * (1 - np.eye(len(sizes)))
        whole, delayed, pairs = sources.through_a_filter()
        return [weights**2 * whole, weights**2 * delayed, weights * pairs]

    def _missing(self) -> Array:
        """Those of the residual's strongest directions that are no noise, as rows."""
        (d, k), spread = self.answer.A.shape, self.solved.spread[:, None]
        if d <= k:
            return self.X[:0]
        left = (self.X - self.answer.A @ (self.answer.W @ self.X)) / spread
        left -= left.mean(axis=1, keepdims=True)
        basis = left[:, spread_of(np.arange(len(self.at)), 2 * _MOST_MISSING)]
        for _ in range(2):  # Halko, Martinsson and Tropp's range finder
            basis = np.linalg.qr(left @ (adjoint(left) @ basis))[0]
        _, sizes, rows = np.linalg.svd(adjoint(basis) @ left, full_matrices=False)
        rows = rows[sizes > _ROUNDING * np.sqrt(len(self.at))][:_MOST_MISSING]
        return np.asarray(rows[~is_gaussian(rows)] if len(rows) else rows)

    def _longer_side(self) -> dict[str, Any]:
        """Of the turn at which the slopes' running sum strays farthest (Page, 1954)."""
        slopes = self._sources.slopes * (1 - np.eye(len(self._sizes)))
        turn = 1 + squared(np.cumsum(slopes - slopes.mean(axis=0), axis=0)).sum((1, 2)).argmax()
        m, step = len(self.at), len(self.at) // len(slopes)
        is_late = 2 * turn > len(slopes)
        return self._without(*(((turn - 2) * step, m - 1) if is_late else (0, (turn + 2) * step)))

    def _without(self, first: int, last: int) -> dict[str, Any]:
        """The option that leaves out these places in `at`, and all between."""
        if self._is_transformed or last - first > 0.75 * len(self.at):
            return {}
        start, stop = map(int, self.solved.kept.numbers(self.at[[first, last]]))
        return {"ignore": [*map(list, self.solved.options.ignore or ()), [start, stop + 1]]}

    def _named(self, channels: Array) -> str:
        names = self.solved.model.channel_names
        labels = [str(c) if not names or names[c].isdigit() else repr(names[c]) for c in channels]
        if len(labels) > _MOST_NAMED:
            labels[_MOST_NAMED - 1 :] = [f"{len(labels) - _MOST_NAMED + 1} more"]
        return f"channel{'s' * (len(channels) > 1)} {join_words(labels)}"
