"""Verdicts on real recordings: two hearts in one, the blink of an EEG, and voices.

The last three rows of ecg_ptb_s0010.npy are the Frank leads, at 1 kHz, of that record of
PhysioNet's PTB Diagnostic ECG Database (Bousseljot and others, 1995).
"""

from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import resample_poly

import minvol
from benchmarks.recordings import highpass, speech_sources
from benchmarks.scoreboard.recordings import ALIKE, Data, correlations, paired
from benchmarks.solver.table import header, row
from benchmarks.verdicts.records import trials

FRONTAL = [21, 22, 23]  # Fp1, Fpz and Fp2 in that EEG
EEG_RATE = 160
WINDOW = 90 * EEG_RATE


def finds_two_hearts(leads, index, seed):
    """A mother's three leads and a foetus's two, in eight channels at 50 dB."""
    seed = 1000 * seed + index
    mother, foetus = resample_poly(leads, 1, 4, axis=1), resample_poly(leads[:2], 1, 7, axis=1)
    S, rng = np.vstack([mother[:, :5000], 0.1 * foetus[:, :5000]]), np.random.default_rng(seed)
    A = rng.standard_normal((8, 5))
    X = A @ S
    fit = minvol.factorize(X + 10**-2.5 * X.std() * rng.standard_normal(X.shape), seed=seed)
    is_foetal = (np.abs(fit.W @ A) * S.std(axis=1)).argmax(axis=1) >= 3
    groups = sorted(is_foetal[list(group)].tolist() for group in fit.diagnostics.groups)
    return groups == [[False] * 3, [True] * 2]


def trusts_the_blink(X, seed):
    """The blink is the component that follows the frontal channels most closely."""
    fit = minvol.factorize(X, seed=seed, highpass=1, rate=EEG_RATE)
    signals = highpass(np.vstack([X[FRONTAL].mean(axis=0), fit.S]), EEG_RATE)
    blink = np.abs(np.corrcoef(signals)[0, 1:]).argmax()
    return fit.diagnostics.components[blink].evidence in ("stable", "grouped")


def voices_verdict(S, most_lag, index, seed):
    """Three voices in two channels, of which the second hears each up to so many samples later."""
    rng = np.random.default_rng([seed, index])
    angles = rng.uniform(0, np.pi) + np.cumsum(rng.uniform(0.4, 1.2, 3))
    S, lags = rng.permutation(S)[:3], np.linspace(-most_lag, most_lag, 3, dtype=int)
    later = np.array([np.roll(voice, lag) for voice, lag in zip(S, lags, strict=True)])
    X = np.array([np.cos(angles) @ S, np.sin(angles) @ later])
    return minvol.factorize(X, rank=3, domain="time-frequency").diagnostics.verdict


def tally(name, outcomes):
    row(name, f"{sum(outcomes)} of {len(outcomes)}")


def hearts(args):
    leads = np.load(args.data / "ecg_ptb_s0010.npy")[-3:].astype(float)
    leads = highpass(leads, 1000)
    header("Two hearts", "Over", "Found as two groups")
    tally("mixtures and seeds", trials(args, "hearts", 20, partial(finds_two_hearts, leads)))


def blink(args):
    import mne

    paths = (args.data / f"eeg_S001R0{number}.edf" for number in (3, 4))
    runs = [mne.io.read_raw_edf(path, verbose="error").get_data() for path in paths]

    def by_seed(index, seed):
        return trusts_the_blink(runs[index % 2], 1000 * seed + index // 2)

    def by_window(index, seed):
        start = (runs[0].shape[1] - WINDOW) * (index // 2 % 5) // 4
        return trusts_the_blink(runs[index % 2][:, start : start + WINDOW], seed + index // 10)

    header("The blink in two runs of an EEG", "Over", "Trusted, alone or in a group")
    tally("seeds", trials(args, "blink by seed", 4, by_seed))
    tally("windows of 90 s", trials(args, "blink by window", 10, by_window))


def grades(args):
    """Against the planted sources, and against the components of a second run."""
    data, gaps, standings = Data(args.data, args.seed), [], []
    for host, rate, S, added in data.planted:
        fit = minvol.factorize(X := highpass(host, rate) + added, rate=rate)
        table = correlations(np.linalg.lstsq(X.T, S.T)[0].T @ X, fit.S)
        found = linear_sum_assignment(table, maximize=True)
        gaps += list(table[found] - [fit.diagnostics.components[j].quality for j in found[1]])
    runs = [highpass(X, EEG_RATE) for X in data.runs]
    fits = [minvol.factorize(X, rate=EEG_RATE, seed=seed) for seed, X in enumerate(runs)]
    for X, fit, other in zip(runs, fits, fits[::-1], strict=True):
        backs = paired(fit.S, other.W @ X) > ALIKE
        standings += zip(backs, (c.evidence for c in fit.diagnostics.components), strict=True)
    header("Grades and trust on EEG", "Figure", "Measured")
    tally("Planted sources with `quality` within 0.1", np.abs(gaps) < 0.1)
    usable = [evidence in ("stable", "grouped") for is_back, evidence in standings if is_back]
    tally("Components that a second run shares, and are trusted or grouped", usable)
    tally("Trusted ones that it shares", [back for back, why in standings if why == "stable"])


def voices(args):
    S = speech_sources(args.data, "time")
    header("Three voices in two channels", "Mixing", *minvol.Verdict)
    for name, most_lag in {"instant": 0, "delayed by up to 3 samples": 3}.items():
        found = trials(args, f"voices {name}", 8, partial(voices_verdict, S, most_lag))
        row(name, *(found.count(verdict) for verdict in minvol.Verdict))
