"""Samples that are loud and are not signal.

Loudness alone proves nothing, since blinks, heartbeats and heavy tails are loud. Junk is first of
all a population apart, beyond where the signal's own tail leads. And it has not come through A: it
points along no atom, or too rare to be a source, or in one channel alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint
from minvol.prepare.columns import Columns
from minvol.prepare.ranges import ranges_of, samples_in
from minvol.runtime.threads import BlockPool
from minvol.screening.gauge import FAR, RAISED, Gauge, lengths
from minvol.screening.lines import are_sources
from minvol.screening.screening import Fault
from minvol.screening.tails import tail_breaks

_FEWEST_SAMPLES = 64
_FEWEST_OF_A_SOURCE = 5  # loud samples, or gradual events
_GAP = 4  # samples that may pass unnoticed within a noisy stretch
_CLEAR = 5  # standard errors
_FAINTEST = 0.01  # of a channel's usual power: the calm samples may miss a direction
_OUTSIDE = 1e4  # times the usual length: outside the span of the other samples
_MOST_READ = 2048  # samples of one event or one channel's faults
_MOST_RAISED = 1 << 20  # of a long X, only samples so loud that there are about this many


class _Census(NamedTuple):
    """Every sample that is louder than most, and the probe's, which stand for the others."""

    numbers: Array
    weights: Array  # how many samples each stands for
    remoteness: Array
    peaks: Array  # the size of its loudest channel
    lone_channels: Array  # that channel, if no other comes near it; otherwise -1


def loud_junk(X: Columns, rank: int, pool: BlockPool) -> list[Fault]:
    """The loudest kind of junk in X, of at most `rank` sources. It may hide another kind."""
    if X.shape[1] < _FEWEST_SAMPLES:
        return []
    gauge = Gauge(X)
    if not gauge.finds_any_far(pool):
        return []
    for _ in range(3):
        gauge.whiten()
    census = _take_census(gauge, pool)
    junk = _apart_from_the_sources(gauge, census, rank)
    junk = junk if len(junk) else _in_one_channel(gauge, census)
    if not len(junk):
        return []
    channels = census.lone_channels[np.searchsorted(census.numbers, junk)]
    blamed = np.unique(channels[channels >= 0]).tolist() if np.mean(channels >= 0) > 0.7 else []
    is_raised = (census.remoteness > RAISED) | (census.peaks > 2 * RAISED)
    junk = _whole_events(gauge, junk, census.numbers[is_raised])
    return [Fault("loud", junk, tuple(blamed))] if len(junk) else []


def _take_census(gauge: Gauge, pool: BlockPool) -> _Census:
    share = min(1, _MOST_RAISED / gauge.X.shape[1])
    raised = np.clip(np.quantile(gauge.probe_remoteness, 1 - share), RAISED, FAR)

    def count(at: slice) -> _Census:
        (scaled, (peaks, seconds)), numbers = gauge.read(at), np.arange(at.start, at.stop)
        remoteness, channels = gauge.remoteness(scaled), np.full(len(peaks), -1, np.int32)
        is_lone = peaks > FAR * np.maximum(seconds, 1)
        channels[is_lone] = np.abs(scaled[:, is_lone]).argmax(axis=0)
        is_loud = (remoteness > raised) | (peaks > 2 * raised) | is_lone
        columns = numbers, np.where(is_loud, 1, gauge.step), remoteness, peaks, channels
        return _Census(*(column[is_loud | (numbers % gauge.step == 0)] for column in columns))

    parts = pool.over_columns(count, gauge.X.shape)
    return _Census(*map(np.concatenate, zip(*parts, strict=True)))


def _apart_from_the_sources(gauge: Gauge, census: _Census, rank: int) -> Array:
    """The remotest population that is too small to be a source, or that no source explains."""
    for level in tail_breaks(census.remoteness, census.weights)[::-1]:
        is_above = census.remoteness > level
        numbers, remoteness = census.numbers[is_above], census.remoteness[is_above]
        peaks = census.peaks[is_above]
        if remoteness.max(initial=0) < FAR:
            break
        # A rare source of exact data is as remote as can be, but no louder than any other.
        is_junk = (remoteness < _OUTSIDE) | (peaks > FAR)
        is_junk &= peaks > np.median(peaks) / 6  # the sources' own tail may reach this far
        calm = gauge.probe[:, gauge.probe_remoteness <= level]
        is_rare = len(numbers) < _FEWEST_OF_A_SOURCE
        if is_junk.any() and (is_rare or not are_sources(gauge, numbers, calm, rank)):
            return np.asarray(numbers[is_junk])
    return np.zeros(0, int)


def _in_one_channel(gauge: Gauge, census: _Census) -> Array:
    """Loud samples of a channel that otherwise moves with others, and that leave them no trace.

    To a fit, enough of these look like a source. But a source reaches more than one sensor.
    """
    lone, calm = census.lone_channels, gauge.probe[:, gauge.top[0] < FAR]
    lone_in_probe, junk = lone[census.numbers % gauge.step == 0], [np.zeros(0, int)]
    for channel in np.unique(lone[lone >= 0]).tolist():
        numbers, peaks = census.numbers[lone == channel], census.peaks[lone == channel]
        rest = np.abs(gauge.probe[channel, lone_in_probe != channel])
        weights = np.r_[np.full(len(rest), gauge.step), np.ones(len(peaks))]
        is_apart = peaks > min(tail_breaks(np.r_[rest, peaks], weights), default=np.inf)
        stretches = ranges_of(numbers, _GAP)
        members = np.diff(np.searchsorted(numbers, stretches))[:, 0]
        is_noisy = members >= _FEWEST_OF_A_SOURCE
        is_noisy[is_noisy] = [not _is_gradual(gauge, *ends) for ends in stretches[is_noisy]]
        own = numbers[is_apart | np.repeat(is_noisy, members)]
        if len(own):
            scaled, _ = gauge.read(own[:: len(own) // _MOST_READ + 1])
            if _trace(calm, channel, calm) > _CLEAR > _trace(scaled, channel, calm):
                junk.append(own)
    return np.sort(np.concatenate(junk))


def _trace(samples: Array, channel: int, calm: Array) -> float:
    """By how many standard errors the other channels follow this one, in these samples.

    They are whitened first, since what they usually share would hide a faint trace.
    """
    others, own = np.delete(calm, channel, axis=0), samples[channel]
    mean = others.mean(axis=1, keepdims=True)
    covariance = (others - mean) @ adjoint(others - mean) / others.shape[1]
    trace = (np.delete(samples, channel, axis=0) - mean) @ own.conj() / (norm(own) + 1e-300)
    white = np.linalg.solve(covariance + _FAINTEST * np.eye(len(others)), trace)
    return float(np.sqrt(abs(np.vdot(trace, white))) - np.sqrt(len(others) - 1))


def _whole_events(gauge: Gauge, junk: Array, raised: Array) -> Array:
    """The junk with the rest of its noisy stretches, less any events that are a source's."""
    stretches = ranges_of(np.union1d(junk, raised), _GAP)
    first, after = np.searchsorted(junk, stretches).T
    is_solid = after - first > 4 + 0.3 * np.diff(stretches)[:, 0]
    solid = np.column_stack([junk[first[is_solid]], junk[after[is_solid] - 1] + 1])
    events = ranges_of(np.union1d(junk, samples_in(solid)))
    is_gradual = np.diff(events)[:, 0] > 1
    is_gradual[is_gradual] = [_is_gradual(gauge, *event) for event in events[is_gradual]]
    # A heart's beats may be loud in most components, but they are gradual and they recur.
    return samples_in(events[~is_gradual] if is_gradual.sum() >= _FEWEST_OF_A_SOURCE else events)


def _is_gradual(gauge: Gauge, start: int, stop: int) -> bool:
    """Whether an event takes several samples to rise and to fall."""
    samples, _ = gauge.read(slice(max(start - 1, 0), min(stop + 1, start + _MOST_READ)))
    return bool(lengths(np.diff(samples)).max() < 0.7 * lengths(samples).max())
