"""Verdicts on data without an exact answer: noise of many kinds, and noisy or partly sparse data.

python benchmarks/verdicts_noise.py [--trials 10] [--only TEXT]
"""

import argparse
from collections import Counter

import numpy as np
from scipy.signal import butter, sosfilt

import minvol

# Chance agreement, and so the risk of a false alarm, is greatest at small k.
NOISE_RANKS = (2, 2, 2, 3, 3, 4, 6, 10, 20, 40)
VERDICTS = ("exact", "stable", "partial", "unidentified")


def repeated(rng, G):
    return np.tile(G[:, : G.shape[1] // 3], 3)


def proportional(rng, G):
    n = G.shape[1]
    return G[:, rng.integers(n // 4, size=n)] * rng.uniform(-3, 3, n)


def with_zero_samples(rng, G):
    return G * (rng.random(G.shape[1]) < 0.6)


def low_passed(rng, G):
    return sosfilt(butter(4, rng.choice([0.02, 0.05, 0.2]), output="sos"), G)


def interpolated(rng, G):
    times = np.arange(G.shape[1])
    return np.array([np.interp(times, times[::8], row[::8]) for row in G])


def heavy_tailed(rng, G):
    freedom = rng.choice([1, 2, 3, 5])
    return G / np.sqrt(rng.chisquare(freedom, G.shape[1]))


NOISES = {
    "Gaussian": lambda rng, G: G,
    "Gaussian, repeated samples": repeated,
    "Gaussian, proportional samples": proportional,
    "Gaussian, zero samples": with_zero_samples,
    "Gaussian, low-passed": low_passed,
    "Gaussian, interpolated": interpolated,
    "spherical Student's t": heavy_tailed,
}


def noise_verdicts(shape_noise, trials):
    for place, k in enumerate(NOISE_RANKS):
        for trial in range(trials):
            rng = np.random.default_rng([place, trial])
            G = rng.standard_normal((k, int(rng.choice([400, 1000, 3000]))))
            if trial % 5 == 4:
                G = G + 1j * rng.standard_normal(G.shape)
            X = rng.standard_normal((k, k)) @ shape_noise(rng, G)
            yield minvol.factorize(X).diagnostics.verdict


def noisy_sources(snr_db, trials):
    errors, verdicts = [], []
    for seed in range(trials):
        field = "complex" if seed % 5 == 4 else "real"
        sim = minvol.simulate(
            20, 4000, 0.3, field=field, seed=seed, snr_db=snr_db, condition_number=2
        )
        fit = minvol.factorize(sim.X)
        verdicts.append(fit.diagnostics.verdict)
        errors.append(minvol.recovery_error(sim.A, fit.A) / np.sqrt(20))
    return verdicts, f"error per atom at most {max(errors):.2g}"


def partly_sparse(gaussians, noise, trials):
    k, verdicts, right = 6 + gaussians, [], 0
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        sim = minvol.simulate(k, 4000, 0.3, seed=seed, condition_number=5)
        S = np.vstack([sim.S[:6], rng.standard_normal((gaussians, 4000))])
        fit = minvol.factorize(sim.A @ (S + noise * rng.standard_normal(S.shape)))
        sources = np.abs(fit.W @ sim.A).argmax(axis=1)
        identified = [c.identified for c in fit.diagnostics.components]
        right += sorted(sources[identified]) == list(range(6))
        verdicts.append(fit.diagnostics.verdict)
    return verdicts, f"just the six identified in {right}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=10, help="for each row, and each k of noise")
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    arguments = parser.parse_args()
    trials = arguments.trials
    rows = {
        name: lambda shape=shape: (noise_verdicts(shape, trials), "k = 2 to 40")
        for name, shape in NOISES.items()
    }
    for snr_db in (20, 30, 40, 60):
        rows[f"sparse at {snr_db} dB"] = lambda snr_db=snr_db: noisy_sources(snr_db, trials)
    for gaussians in (4, 1):
        name = f"6 sparse, {gaussians} Gaussian"
        rows[name] = lambda count=gaussians: partly_sparse(count, 0, trials)
        rows[f"{name}, 30 dB"] = lambda count=gaussians: partly_sparse(count, 0.025, trials)
    print(f"| Data | {' | '.join(VERDICTS)} | Remark |\n{'|---' * 6}|")
    for name, run in rows.items():
        if arguments.only in name:
            verdicts, remark = run()
            counts = Counter(verdicts)
            cells = " | ".join(str(counts[verdict]) for verdict in VERDICTS)
            print(f"| {name} | {cells} | {remark} |", flush=True)


if __name__ == "__main__":
    main()
