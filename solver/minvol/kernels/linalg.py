"""Small dense linear algebra, for real and complex matrices alike."""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dgesv, dgetrf, dpotrf, dtrtri, zgesv, zgetrf, zpotrf, ztrtri

from minvol.arrays import Array


def adjoint(M: Array) -> Array:
    """The conjugate transpose of a matrix, or of each matrix in a stack."""
    return M.conj().mT if M.dtype.kind == "c" else M.mT


def squared(M: Array) -> Array:
    """|M|^2, entry by entry."""
    return np.asarray(M.real**2 + M.imag**2 if M.dtype.kind == "c" else M * M)


def row_norms(M: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(M, M).real))


def column_norms(M: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", M.conj(), M).real))


def squared_norms(stack: Array) -> Array:
    """The sum of |entry|^2 of each matrix."""
    flat = stack.reshape(len(stack), -1)
    return np.asarray(np.vecdot(flat, flat).real)


def column_dots(first: Array, second: Array) -> Array:
    """The inner product of each column of `first`, conjugated, with that of `second`."""
    return np.asarray(np.vecdot(first.mT, second.mT))


def unit_rows(M: Array) -> Array:
    return np.asarray(M / row_norms(M)[:, None])


def unit_columns(M: Array) -> Array:
    return unit_rows(M.T).T


def middle(values: Array) -> float:
    """A median, at a fraction of the cost of NumPy's on a short vector."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def log_product(values: Array) -> float:
    """log |the product of a short vector|, for which Python is quicker than NumPy."""
    return sum([math.log(abs(value) + 1e-300) for value in values.tolist()])


def log_det(M: Array) -> float:
    """log |det M|. LAPACK is called directly, since this runs at every iteration."""
    return log_product((zgetrf if M.dtype.kind == "c" else dgetrf)(M.T)[0].diagonal())


def inverse(M: Array) -> Array:
    """In double precision. On a small M, `numpy.linalg.inv` spends most of its time in Python."""
    *_, solved, failed = (zgesv if M.dtype.kind == "c" else dgesv)(M.T, identity(len(M)))
    if failed:
        raise np.linalg.LinAlgError("Singular matrix")
    return np.asarray(solved.T)


def inverse_cholesky(gram: Array) -> Array:
    """The lower triangular L with L gram L^H = I, in double precision."""
    factor, invert = (zpotrf, ztrtri) if gram.dtype.kind == "c" else (dpotrf, dtrtri)
    root, failed = factor(gram.T)
    if failed:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return np.asarray(invert(root, overwrite_c=True)[0].T)


@lru_cache(8)
def identity(size: int) -> Array:
    """Shared, and so read-only."""
    (eye := np.eye(size)).flags.writeable = False
    return eye


def log_volume(A: Array) -> float:
    """log det(A^H A) / 2, or log det(A A^H) / 2 for a wide A."""
    # Largest rows first keeps QR accurate when the channels' units are far apart.
    graded = A[np.argsort(-np.abs(A).max(axis=1))]
    return log_product(triangle(graded if len(A) >= A.shape[1] else A.T).diagonal())


def single(M: Array) -> Array:
    return M.astype(np.complex64 if M.dtype.kind == "c" else np.float32, order="C")


def nearest_orthonormal(rows: Array) -> Array:
    """The polar factor of unit rows, to two or three digits."""
    M, eye = rows.copy(), np.eye(len(rows), dtype=rows.dtype)
    # Newton-Schulz steps are matrix products, several times quicker than a decomposition.
    for step in range(12):
        error = M @ adjoint(M)
        error -= eye
        size = float(np.vdot(error, error).real)
        if step == 0 and size > 1.5**2:  # they converge if no eigenvalue of `error` is above 2
            scale = min(1.0, 2.5 / (1 + float(np.linalg.norm(error @ error)) ** 0.5))
            M, error = M * scale**0.5, scale * error + (scale - 1) * eye
        error *= 0.5
        M -= error @ M
        if size < 5e-3 * len(M):
            return unit_rows(M)
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    return np.asarray(left @ right)


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], like: Array) -> Array:
    """Standard normal entries, complex if `like` is."""
    real = rng.standard_normal(shape)
    return (real + 1j * rng.standard_normal(shape)) / np.sqrt(2) if like.dtype.kind == "c" else real


def random_rotation(rng: np.random.Generator, size: int, like: Array) -> Array:
    return np.linalg.qr(gaussian(rng, (size, size), like))[0]


def triangle(M: Array) -> Array:
    """The R of M = Q R."""
    return np.asarray(np.linalg.qr(M, mode="r"))


def complement(rows: Array) -> Array:
    """Orthonormal rows that are orthogonal to these."""
    return adjoint(np.linalg.qr(adjoint(rows), mode="complete")[0][:, len(rows) :])


def inverse_choleskys(grams: Array) -> tuple[Array, Array]:
    """For each of a stack, the triangular L with L gram L^H = I, and whether it has one."""
    roots, is_definite = np.zeros_like(grams), np.ones(len(grams), bool)
    for j, gram in enumerate(grams):
        try:
            roots[j] = inverse_cholesky(gram)
        except np.linalg.LinAlgError:
            is_definite[j] = False
    return roots, is_definite
