"""The errors of A that the model itself expects: the Cramér-Rao bound, as random draws."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, gaussian, row_norms, single
from minvol.likelihood.fisher import Fisher
from minvol.likelihood.posterior import Posterior
from minvol.model import Model
from minvol.models.space import Space
from minvol.runtime.threads import BlockPool

_SLIGHT_NOISE = 3e-4  # of a channel's peak: more atoms than channels need some noise
_SWEEPS = 3  # for the laws and the sites to settle


def perturbations(
    X: Array, model: Model, has_offset: bool, count: int, rng: np.random.Generator, pool: BlockPool
) -> Array:
    """(count, d, k): errors of `model.A`, with the inverse Fisher information of X, (d, m)."""
    (d, k), m = model.A.shape, X.shape[1]
    centred = X - model.b[:, None]
    spread = np.abs(centred).max(axis=1)
    spread[spread == 0] = 1  # a flat channel
    rows = np.diag(1 / spread) if model.W is None else model.W
    Y = rows @ centred
    sizes = np.where(Y.any(axis=1), row_norms(Y), 1)
    values, vectors = np.linalg.eigh((Y @ adjoint(Y)) / np.outer(sizes, sizes) / m)
    kept = values > 1e-14 * values[-1]
    whitener = adjoint(vectors[:, kept] / np.sqrt(values[kept])) / sizes @ rows
    back = np.diag(spread) if model.W is None else model.A
    dewhitener = back * sizes @ (vectors[:, kept] * np.sqrt(values[kept]))
    space = Space(whitener, dewhitener, model.b, spread, np.ones(d, bool))
    at = space.estimate(model, has_offset)
    noise = model.noise if model.noise.any() or k <= d else _SLIGHT_NOISE * spread
    at = replace(at, noise=space.noise(noise, False) if noise.any() else None)
    Z = space.coordinates(X)
    posterior, sites = Posterior(Z if noise.any() else single(Z), pool), None
    for _ in range(_SWEEPS):
        at, moments, sites = posterior.evaluate(at, sites)
    draws = dewhitener @ Fisher(at, moments, m).draw(count, rng)
    if k < d:  # across their span the atoms are a regression of the channels on the sources
        left = row_norms((centred - model.A @ Y) / spread[:, None]) * spread / np.sqrt(m)
        across = left[:, None] * gaussian(rng, (count, d, k), Z)
        draws += across - model.A @ (rows @ across)
    return np.asarray(draws / np.sqrt(m) * row_norms((whitener @ model.A).T) / row_norms(at.A.T))
