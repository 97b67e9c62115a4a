"""Print the tables of bad samples, of speech in time and frequency, and of blink removal."""

import argparse
import itertools
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import minvol
from benchmarks import recordings
from benchmarks.solver.table import header, race, row
from tests.support import bad_samples
from tests.support.scores import separation_db


def fit(X, **options):
    return minvol.factorize(X, diagnostics="none", **options)


def faults(args):
    """Each fault on 1% and on 10% of the samples, beside the same data without it."""
    columns = "Found, median", "Found, least", "Error over clean, median", "Most", "Time over clean"
    header("Bad samples", "Fault", *columns)
    shapes = [{"k": 4}, {"k": 12}, {"k": 5, "d": 10}, {"k": 6, "field": "complex"}]
    cases = []
    for seed, shape in enumerate(shapes * args.trials, args.seed):
        sim = minvol.simulate(n=3000, snr_db=30, seed=seed, **shape)
        cases.append((sim, seed))
    for fault in bad_samples.FAULTS:
        outcomes = []
        for (sim, seed), share in itertools.product(cases, (0.01, 0.1)):
            X = sim.X.copy()
            bad = fault(X, share, np.random.default_rng(seed))
            calls = [partial(fit, data, rank=sim.A.shape[1]) for data in (X, sim.X)]
            (spoilt, taken), (sound, seconds) = race(calls, 1)
            ratio = minvol.recovery_error(sim.A, spoilt.A) / minvol.recovery_error(sim.A, sound.A)
            outcomes.append((np.isin(bad, spoilt.left_out).mean(), ratio, taken / seconds))
        found, errors, times = np.array(outcomes).T
        shares = f"{np.median(found):.0%}", f"{found.min():.0%}"
        ratios = (f"{value:.2f}" for value in (np.median(errors), errors.max(), np.median(times)))
        row(fault.__name__.replace("_", " "), *shares, *ratios)


def clean(args):
    header("Clean simulations", "Law", "Runs", "Samples left out", "Runs that lose 0.1% or more")
    for law in ("laplace", "cauchy", "exponential", "rademacher", "uniform"):
        grid = itertools.product(
            (2, 3, 5, 12), (0.02, 0.1, 0.3, 1), (None, 30), ("real", "complex")
        )
        shares = []
        for seed, (k, p, snr_db, field) in enumerate(grid, args.seed):
            X = minvol.simulate(k, 3000, p, law, field, seed, snr_db=snr_db).X
            shares.append(len(fit(X, time_limit=1e-9).left_out) / X.shape[1])
        row(law, len(shares), f"{np.mean(shares):.4%}", np.sum(np.array(shares) >= 0.001))


def cost(args):
    header("The search on exact data", "k x n", 'Time over that with `outliers="keep"`')
    for k, n, repeats in ((20, 1000, 101), (64, 10_000, 9), (100, 40_000, 3)):
        X = minvol.simulate(k, n, seed=args.seed).X
        calls = [lambda X=X, o=o: fit(X, outliers=o) for o in ("drop", "keep")]
        (_, dropping), (_, keeping) = race(calls, repeats)
        row(f"{k} x {n:,}", f"{dropping / keeping:.2f}")


def speech(args):
    from sklearn.decomposition import FastICA

    columns = "dB", "Error with noise at 20 dB", "FastICA's", "Noise that `denoise` leaves"
    header("Speech in time and frequency", "Mixture", "Condition number", *columns)
    S = recordings.speech_sources(args.data, "time")
    for seed in range(args.seed, args.seed + 7):
        A = recordings.random_mixing(S, seed)
        X = A @ S
        noisy = X + 0.1 * X.std() * np.random.default_rng([1, seed]).standard_normal(X.shape)
        plain, ours = (fit(data, domain="time-frequency") for data in (X, noisy))
        atoms = ours.A, FastICA(random_state=0).fit(noisy.T).mixing_
        errors = (f"{minvol.recovery_error(A, found):.3f}" for found in atoms)
        left = np.linalg.norm(ours.denoise(noisy) - X) / np.linalg.norm(noisy - X)
        decibels = separation_db(plain.W, A, S)
        row(seed, f"{np.linalg.cond(A):.0f}", f"{decibels:.1f}", *errors, f"{left:.2f}")


def blinks(args):
    """Each method removes its one component that is most like the channel above the eyes."""
    import mne

    mne.set_log_level("error")
    header("The mean blink that is left, as a share of it", "Recording", "minvol", "MNE, Picard")
    for path in sorted(args.data.glob("eeg_*.edf")):
        raw = mne.io.read_raw_edf(path, preload=True)
        mne.datasets.eegbci.standardize(raw)
        events = mne.preprocessing.find_eog_events(raw, ch_name="Fpz")
        filtered = raw.copy().filter(1, None)
        theirs = mne.preprocessing.ICA(method="picard", random_state=args.seed).fit(filtered)

        def blink(recording, events=events):
            epochs = mne.Epochs(recording, events, tmin=-0.25, tmax=0.25, baseline=None)
            return np.linalg.norm(epochs.average().data)

        shares = []
        for ica in (fit(raw, highpass=1, seed=args.seed).to_mne(raw.info), theirs):
            likest = np.abs(ica.score_sources(filtered, target="Fpz")).argmax()
            cleaned = ica.apply(raw.copy(), exclude=[likest]).filter(1, None)
            shares.append(blink(cleaned) / blink(filtered))
        row(path.stem, *(f"{share:.3f}" for share in shares))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (faults, clean, cost, speech, blinks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=2, help="for each shape and fault")
    parser.add_argument("--data", type=Path, help="a folder with speech_*.npy and eeg_*.edf")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|picard")
    minvol.warm_up()
    with threadpool_limits(1):
        for name in args.only:
            if args.data or name not in ("speech", "blinks"):
                tables[name](args)
