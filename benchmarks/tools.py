"""minvol and its peers behind one call, `tool(X, rank, rate)`, which gives the atoms and W."""

import hashlib
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import minvol


class Answer(NamedTuple):
    A: np.ndarray
    W: np.ndarray
    seconds: float


def ours(X, rank, rate, **options):
    fit = minvol.factorize(X, rank=rank, rate=rate, **{"diagnostics": "none"} | options)
    return fit.A, fit.W


def fastica(X, rank, rate=None):
    from sklearn.decomposition import FastICA

    if np.iscomplexobj(X):
        return _complex_fastica(X, rank)
    ica = FastICA(rank, random_state=0).fit(X.T)
    return ica.mixing_, ica.components_


def picard(X, rank, rate=None):
    from picard import picard

    whitener, W, _ = picard(X, n_components=rank, ortho=False, extended=True, random_state=0)
    return np.linalg.pinv(W @ whitener), W @ whitener


def amica(X, rank, rate=None):
    """Palmer and others' AMICA, as in the package jamica, which is not in the `bench` extra."""
    from jamica import amica

    whitener, W, _ = amica(X, n_components=rank, max_iter=1000, random_state=0)
    W = W if whitener is None else W @ whitener
    return np.linalg.pinv(W), W


def sobi(X, rank, rate=None, lags=100):
    """Belouchrani and others (1997): Jacobi rotations diagonalise the lagged covariances."""
    whitener, Z = _whitened(X, rank)
    k, n = Z.shape
    C = np.array([Z[:, lag:] @ Z[:, :-lag].T / (n - lag) for lag in range(1, min(lags, n // 3))])
    C, V = (C + C.mT).transpose(1, 2, 0).copy(), np.eye(k)
    for _ in range(50):
        largest = 0
        for i, j in zip(*np.triu_indices(k, 1), strict=True):
            on, off = C[i, i] - C[j, j], 2 * C[i, j]
            angle = np.arctan2(2 * on @ off, on @ on - off @ off) / 4
            if abs(angle) > n**-0.5 / 100:
                turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
                C[[i, j]], V[[i, j]] = np.tensordot(turn, C[[i, j]], 1), turn @ V[[i, j]]
                C[:, [i, j]], largest = turn @ C[:, [i, j]], max(largest, abs(angle))
        if not largest:
            break
    return np.linalg.pinv(V @ whitener), V @ whitener


def nmf(X, rank, rate=None):
    from sklearn.decomposition import NMF

    A = NMF(rank, random_state=0).fit_transform(np.maximum(X, 0)) + 1e-30
    return A, np.linalg.pinv(A)


def successive_projection(X, rank, rate=None):
    """Araújo and others (2001), on the strongest directions, which rids the picks of most noise."""
    U = np.linalg.svd(X, full_matrices=False)[0][:, :rank]
    rest, picks = U.T @ X, []
    for _ in range(rank):
        picks.append(np.argmax((rest**2).sum(axis=0)))
        unit = rest[:, picks[-1]] / np.linalg.norm(rest[:, picks[-1]])
        rest = rest - np.outer(unit, unit @ rest)
    A = U @ U.T @ X[:, picks]
    return A, np.linalg.pinv(A)


def _complex_fastica(X, rank):
    """Bingham and Hyvärinen (2000), since scikit-learn's takes real data only."""
    whitener, Z = _whitened(X, rank)
    real, imag = np.random.default_rng(0).standard_normal((2, len(Z), len(Z)))
    W = np.linalg.qr(real + 1j * imag)[0]
    for _ in range(200):
        power = np.abs(Y := W @ Z) ** 2
        slope = 1 / (0.1 + power)
        bend = np.mean(slope - power * slope**2, axis=1, keepdims=True)
        left, _, right = np.linalg.svd((Y * slope) @ Z.conj().T / Z.shape[1] - bend * W)
        before, W = W, left @ right
        if np.abs(np.vecdot(before, W)).min() > 1 - 1e-6:
            break
    return np.linalg.pinv(W @ whitener), W @ whitener


def _whitened(X, rank):
    centred = X - X.mean(axis=1, keepdims=True)
    vectors, values, _ = np.linalg.svd(centred / np.sqrt(X.shape[1]), full_matrices=False)
    whitener = (vectors / values)[:, :rank].conj().T
    return whitener, whitener @ centred


@dataclass(frozen=True)
class Tool:
    """A peer's answers may be kept in a `cache` folder, with the times that they first took."""

    name: str
    unmix: Callable
    cache: Path | None = None

    def __call__(self, X, rank=None, rate=None) -> Answer:
        key = hashlib.sha1(np.ascontiguousarray(X).tobytes()).hexdigest()[:16]
        path = self.cache and self.cache / f"{self.name}-{rank}-{key}.npz"
        if path and path.exists():
            with np.load(path) as kept:
                return Answer(kept["A"], kept["W"], float(kept["seconds"]))
        with warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            answer = Answer(*self.unmix(X, rank, rate), time.perf_counter() - started)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(path, **answer._asdict())
        return answer


PEERS = {"FastICA": fastica, "Picard": picard, "SOBI": sobi, "AMICA": amica}
NONNEGATIVE_PEERS = {"NMF": nmf, "Successive projection": successive_projection}
