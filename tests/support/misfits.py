"""Ways in which one A can fail to fit a recording, and some that do it no harm.

Each takes (rng, A, S) and gives X, the mixings that hold somewhere in it, and options.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

import minvol


def noisy(rng, X):
    """At 40 dB, not counting drift or steps."""
    return X + 0.007 * np.diff(X).std() * rng.standard_normal(X.shape)


def clean(rng, A, S):
    return A @ S, [A], {}


def delayed(rng, A, S):
    lags = rng.integers(0, 4, A.shape)
    X = sum((A * (lags == lag)) @ np.roll(S, lag, axis=1) for lag in range(4))
    return X, [np.hstack([A * (lags == lag) for lag in range(4)])], {}


def echoing(rng, A, S):
    B = 0.6 * rng.standard_normal(A.shape) * A.std()
    return A @ S + B @ np.roll(S, rng.integers(3, 30), axis=1), [np.hstack([A, B])], {}


def joined(rng, A, S):
    X = A @ S
    levels = rng.choice([1, 10]) * X.std() * rng.standard_normal((len(X), 4))
    return X + np.repeat(levels, S.shape[1] // 4, axis=1), [A], {}


def drifting(rng, A, S):
    walks = rng.standard_normal((len(A), S.shape[1])).cumsum(axis=1)
    return A @ S + rng.choice([1, 5]) * (A @ S).std() / walks.std() * walks, [A], {}


def gain_steps(rng, A, S):
    B, at = A.copy(), int(S.shape[1] * rng.uniform(0.3, 0.7))
    B[0] *= rng.choice([-1, 0.3, 3])
    return np.hstack([A @ S[:, :at], B @ S[:, at:]]), [A, B], {}


def gains_wander(rng, A, S):
    phases = np.linspace(0, 3 * np.pi, S.shape[1]) + rng.uniform(0, 6.3, (len(A), 1))
    gains = np.exp(0.5 * np.sin(phases))
    return gains * (A @ S), [gains[:, [t]] * A for t in (0, S.shape[1] // 6, S.shape[1] // 3)], {}


def moved(rng, A, S):
    B, at = A + 0.6 * A.std() * rng.standard_normal(A.shape), S.shape[1] // 2
    return np.hstack([A @ S[:, :at], B @ S[:, at:]]), [A, B], {}


def clipped(rng, A, S):
    X = noisy(rng, A @ S)
    return np.clip(X, *np.quantile(X, [0.1, 0.9])), [A], {"outliers": "keep"}


def saturating(rng, A, S):
    X = A @ S
    return X.std() * np.tanh(X / X.std()), [A], {}


def rank_too_low(rng, A, S):
    A = rng.standard_normal((len(A) + 3, len(S)))
    return A @ S, [A], {"rank": len(S) - 1}


def too_few_channels(rng, A, S):
    return A[:-1] @ S, [A[:-1]], {}


def with_a_clock(rng, A, S):
    return (
        np.vstack([noisy(rng, A @ S), 0.004 * np.arange(S.shape[1])]),
        [np.pad(A, ((0, 1), (0, 0)))],
        {},
    )


def bridged(rng, A, S):
    X, B, stretch = noisy(rng, A @ S), A.copy(), slice(S.shape[1] // 4, S.shape[1] // 2)
    X[:2, stretch], B[:2] = X[:2, stretch].mean(axis=0), A[:2].mean(axis=0)
    return X, [A, B], {}


def changed(rng, A, B, S, start, stop=1):
    """With B in place of A between these shares of the recording."""
    X, stretch = A @ S, slice(int(start * S.shape[1]), int(stop * S.shape[1]))
    X[:, stretch] = B @ S[:, stretch]
    return X, [A, B], {}


def cables_swapped(rng, A, S):
    return changed(rng, A, A[[1, 0, *range(2, len(A))]], S, rng.uniform(0.3, 0.7))


def channel_dies(rng, A, S):
    return changed(rng, A, A * (np.arange(len(A)) > 0)[:, None], S, rng.uniform(0.3, 0.7))


def turning(rng, A, S):
    B, share = A.std() * rng.standard_normal(A.shape), np.linspace(-0.5, 0.5, S.shape[1])
    return A @ S + share * (B @ S), [A - B / 3, A + B / 3], {}


def channel_late(rng, A, S):
    first = (np.arange(len(A)) == 0)[:, None]
    return (
        A * ~first @ S + A * first @ np.roll(S, 2, axis=1),
        [np.hstack([A * ~first, A * first])],
        {},
    )


def channel_smoothed(rng, A, S):
    X, first = A @ S, (np.arange(len(A)) == 0)[:, None]
    X[0] = gaussian_filter1d(X[0], 1)
    return X, [A, A * np.where(first, 0.3, 1)], {}


def electrode_pops(rng, A, S):
    X = A @ S
    X[0, rng.integers(S.shape[1] // 4, 3 * S.shape[1] // 4) :] += 5 * X.std()
    return X, [A], {}


def warming_up(rng, A, S):
    X, times = A @ S, np.linspace(0, 1, S.shape[1])
    return X + 5 * X.std() * np.exp(-times * rng.uniform(1, 8, (len(A), 1))), [A], {}


def distorted(rng, A, S):
    X = A @ S
    return X + 0.15 * X**2 / X.std(), [A], {}


def shared_gain_steps(rng, A, S):
    return changed(rng, A, 5 * A, S, 0.6)


def all_smoothed(rng, A, S):
    return gaussian_filter1d(A @ S, 1), [A], {}


def sources_take_turns(rng, A, S):
    turns = np.arange(S.shape[1]) * 2 * len(S) // S.shape[1] % len(S)
    return A @ (S * np.where(turns == np.arange(len(S))[:, None], 1, 0.2)), [A], {}


def noise_in_a_band(rng, A, S):
    X, noise = A @ S, gaussian_filter1d(rng.standard_normal(S.shape), 3)
    return X + 0.1 * X.std() / noise.std() * noise, [A], {}


# Each fault, and words of which the summary should hold one.
FAULTS = {
    clean: ["Stable"],
    shared_gain_steps: ["Stable"],
    all_smoothed: ["Stable"],
    sources_take_turns: ["Stable"],
    noise_in_a_band: ["Stable"],
    delayed: ["delay"],
    echoing: ["echo"],
    channel_late: ["delay"],
    channel_smoothed: ["filtered"],
    joined: ["Stable", "steps"],
    electrode_pops: ["Stable", "steps"],
    drifting: ["Stable", "Partial"],
    warming_up: ["Stable"],
    gain_steps: ["gain"],
    gains_wander: ["gain"],
    moved: ["changes"],
    turning: ["changes"],
    cables_swapped: ["changes"],
    channel_dies: ["changes", "no signal"],
    clipped: ["saturat"],
    saturating: ["saturat"],
    distorted: ["saturat", "distort"],
    rank_too_low: ["rank"],
    too_few_channels: ["more sources"],
    with_a_clock: ["ramp"],
    bridged: ["bridged"],
}


def solve(fault, k, seed, n=4000):
    """The fit of a faulty recording at 40 dB, and the worst leak of each source."""
    rng, sim = (
        np.random.default_rng([seed, k]),
        minvol.simulate(k, n, 0.2, seed=seed, condition_number=4),
    )
    X, mixings, options = fault(rng, sim.A, sim.S)
    fit = minvol.factorize(
        X if fault in (clipped, with_a_clock, bridged) else noisy(rng, X), **options
    )
    shares = [np.sort(np.abs(fit.W @ A), axis=1) for A in mixings]
    leaks = [
        np.linalg.norm(s[:, :-1], axis=1) / (np.linalg.norm(s, axis=1) + 1e-300) for s in shares
    ]
    return fit, np.max(leaks, axis=0)
