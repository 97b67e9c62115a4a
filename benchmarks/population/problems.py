"""Problems drawn at random: every size, law, shape of A, level of noise and fault."""

from dataclasses import replace
from typing import get_args

import numpy as np

import minvol
from minvol.simulation import Distribution, Simulation
from tests.support import spectra
from tests.support.bad_samples import FAULTS

_SIZES = {2: 12, 3: 14, 4: 14, 5: 11, 6: 11, 8: 12, 12: 10, 16: 7, 24: 5, 32: 3, 64: 1}  # in 100


def independent(index, seed, most_atoms=64):
    """Independent samples. Returns what was drawn, and the simulation."""
    rng = np.random.default_rng([seed, index])
    k = min(int(rng.choice(list(_SIZES), p=np.array(list(_SIZES.values())) / 100)), most_atoms)
    law = str(rng.choice(get_args(Distribution)))
    shape = rng.choice(["square", "tall", "wide"], p=[0.75, 0.2, 0.05])
    spec = {
        "k": k,
        "n": int(np.exp(rng.uniform(np.log(max(150, 20 * k)), np.log(6000)))),
        "p": 1.0 if rng.random() < 0.12 and law != "gaussian" else round(rng.uniform(0.05, 0.8), 2),
        "distribution": law,
        "field": "complex" if rng.random() < 0.2 else "real",
        "condition_number": [None, 2, 10, 100][rng.choice(4, p=[0.4, 0.25, 0.25, 0.1])],
        "d": k + int(rng.integers(1, k + 3)) if shape == "tall" else k,
        "seed": int(rng.integers(2**31)),
    }
    if shape == "wide" and 3 <= k <= 24:
        spec |= {"d": max(2, 2 * k // 3), "p": round(rng.uniform(0.08, 0.2), 2), "field": "real"}
        spec |= {"n": max(spec["n"], 100 * k), "condition_number": None}
    sim = minvol.simulate(**spec)
    snr_db = [None, 10, 20, 30, 40, 60][rng.choice(6, p=[0.1, 0.15, 0.25, 0.25, 0.15, 0.1])]
    is_unequal, X = bool(rng.random() < 0.3), sim.X.copy()
    if snr_db is not None:
        levels = np.exp(rng.uniform(0, np.log(10) * is_unequal, (len(X), 1)))
        real, imag = rng.standard_normal((2, *X.shape))
        noise = levels * (real + 1j * imag if np.iscomplexobj(X) else real)
        X += noise * np.linalg.norm(X) / np.linalg.norm(noise) * 10 ** (-snr_db / 20)
    fault = FAULTS[rng.integers(len(FAULTS))] if rng.random() < 0.1 else None
    if fault:
        fault(X, rng.choice([0.01, 0.05]), rng)
    drawn = {"snr_db": snr_db, "unequal": is_unequal, "fault": fault and fault.__name__}
    return spec | drawn, replace(sim, X=X)


def nonnegative(index, seed, most_atoms=64):
    """Non-negative amounts of non-negative atoms, as spectra, scenes, counts and genes have."""
    rng = np.random.default_rng([seed, index, 1])
    k = min(int(rng.choice([2, 3, 3, 4, 4, 5, 6, 8, 12])), most_atoms)
    law = str(rng.choice(["shares", "impure", "sparse", "peaks", "patches", "expression"]))
    k = min(k, 6) if law in ("peaks", "expression") else k
    n = int(np.exp(rng.uniform(np.log(100 * k), np.log(5000))))
    d = k if rng.random() < 0.1 else int(np.exp(rng.uniform(np.log(2 * k), np.log(200))))
    is_smooth = d >= 8 * k and law != "expression" and rng.random() < 0.6
    A = spectra.bands(d, k, rng, rng.choice([0, 0.05, 0.3])) if is_smooth else rng.random((d, k))
    A += np.eye(d, k) * (d == k)  # as with a filter for each dye
    S = {
        "shares": lambda: spectra.shares(k, n, rng, rng.choice([0.1, 0.3, 1, 2])),
        "impure": lambda: spectra.shares(k, 2 * n, rng, largest=max(0.75, 1.9 / k)),
        "sparse": lambda: rng.exponential(size=(k, n)) * (rng.random((k, n)) < rng.uniform(0.2, 1)),
        "peaks": lambda: spectra.peaks(k, int(rng.integers(100, 400)), rng, rng.uniform(1.5, 3)),
        "patches": lambda: spectra.patches(k, int(n**0.5) + 10, rng, rng.uniform(1.5, 5)),
        "expression": lambda: spectra.expression(k, max(n, 1000), rng),
    }[law]()
    noise, snr_db = (
        rng.choice(["even", "unequal", "counts", "varying"]),
        rng.choice([20, 30, 40, 50]),
    )
    X, size = A @ S, 10 ** (-snr_db / 20)
    if noise == "counts":
        gain = X.mean() / np.mean(X**2) / size**2
        X = rng.poisson(gain * X) / gain
    elif noise == "varying":
        X = spectra.with_noise(spectra.varying(A, S, size / 2, rng), snr_db + 10, rng)
    else:
        levels = np.exp(rng.uniform(-np.log(10) * (noise == "unequal"), 0, (d, 1)))
        X += levels * (spectra.with_noise(X, snr_db, rng) - X)
    spec = {"k": k, "d": d, "n": S.shape[1], "law": law, "noise": str(noise), "snr_db": int(snr_db)}
    return spec, Simulation(X, A, S)


KINDS = {"independent": independent, "nonnegative": nonnegative}
