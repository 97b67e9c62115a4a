"""What must hold of every result, recomputed without the solver's own code."""

import numpy as np

import minvol

FIELDS = ("real", "complex")


def objective(A, S):
    atoms = A * np.abs(S).sum(axis=1)
    return np.log(np.linalg.svd(atoms, compute_uv=False)).sum()


def solve(X, **options):
    """Factorize, and hold the result to the contract."""
    fit = minvol.factorize(X, **{"diagnostics": "none", **options})
    for array in (*fit.arrays().values(), *list(fit.trace.columns().values())[1:]):
        assert np.isfinite(array).all()
    np.testing.assert_allclose(np.abs(fit.S).sum(axis=1), 1, rtol=1e-10)
    atoms, X = fit.A / np.abs(fit.A).max(), np.asarray(X) * np.float64(1)
    fitted = np.delete(X / np.abs(X).max(axis=1, keepdims=True).clip(1e-300), fit.left_out, axis=1)
    spreads = fitted.std(axis=1) * np.abs(X).max(axis=1)
    live = fitted.std(axis=1) > 1e-11
    energies = np.linalg.norm(fit.A[live] / spreads[live, None], axis=0) * np.linalg.norm(
        np.delete(fit.S, fit.left_out, axis=1), axis=1
    )
    if fit.cutoff is None and options.get("init") is None:  # which have orders of their own
        assert np.all(np.diff(energies) <= 1e-6 * energies[0])
    np.testing.assert_allclose(atoms.real.max(axis=0), np.abs(atoms).max(axis=0), rtol=1e-9)
    return fit


def residual(X, fit):
    return np.linalg.norm(X - fit.A @ fit.S - fit.b[:, None]) / np.linalg.norm(X)


def normal(rng, shape, field):
    real, imag = rng.standard_normal((2, *shape))
    return real + 1j * imag if field == "complex" else real
