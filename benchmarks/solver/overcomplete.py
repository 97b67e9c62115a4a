"""More atoms than channels, beside SPAMS and scikit-learn."""

from argparse import Namespace
from functools import partial

import numpy as np

import minvol
from benchmarks.recordings import image_patches, speech_sources
from benchmarks.solver.table import header, row, timed
from minvol.kernels.linalg import unit_rows

solve = partial(minvol.factorize, diagnostics="none")  # the peers give no verdict

_PROBLEMS = (  # d, k, n, p, SNR in dB
    (16, 24, 4000, 0.15, 30),
    (20, 40, 5000, 0.1, 30),
    (20, 30, 5000, 0.3, 30),
    (32, 64, 20_000, 0.1, 20),
)
_SEEDS = 5
_LAMBDAS = (0.02, 0.05, 0.1, 0.2)  # for samples of mean length 1
_PASSES, _FEWEST_BATCHES = 50, 500  # for SPAMS, whose batches have 512 samples
_NOISE = 0.08


def worst_degrees(A_true, A):
    """The farthest that a true atom is from every atom found."""
    cosines = np.abs(unit_rows(A_true.T) @ unit_rows(A.T).conj().T).max(axis=1)
    return np.degrees(np.arccos(min(cosines.min(), 1)))


def _spams(X, k):
    """A dictionary for each lambda."""
    import spams

    X = np.asfortranarray(X / np.linalg.norm(X, axis=0).mean())
    batches = max(_FEWEST_BATCHES, _PASSES * X.shape[1] // 512)
    train = partial(spams.trainDL, X, K=k, iter=batches, numThreads=1, verbose=False)
    return [train(lambda1=penalty) for penalty in _LAMBDAS]


def wide(args: Namespace) -> None:
    """SPAMS, which is slow, has the first seed only. The true A picks its best lambda."""
    header(
        f"More atoms than channels: the worst of {_SEEDS} seeds",
        *("d x k, n, p, SNR", "Worst atom, degrees", "Error", "Oracle", "SPAMS, one seed"),
        *("Time, s", "SPAMS's four runs, s", "Error without noise", "Zeros, of S's"),
    )
    for d, k, n, p, snr in _PROBLEMS:
        seeds = range(args.seed, args.seed + _SEEDS)
        sims, runs = [minvol.simulate(k, n, p, d=d, snr_db=snr, seed=seed) for seed in seeds], []
        for sim in sims:
            fit, seconds = timed(partial(solve, sim.X, rank=k))
            exact = solve(sim.A @ sim.S, rank=k)
            errors = (minvol.recovery_error(sim.A, found.A) for found in (fit, exact))
            missing = 1 - np.sum(exact.S == 0) / np.sum(sim.S == 0)
            runs.append((worst_degrees(sim.A, fit.A), *errors, sim.oracle_error, seconds, missing))
        degrees, error, exact_error, oracle, seconds, missing = np.max(runs, axis=0)
        peers, peer_seconds = timed(partial(_spams, sims[0].X, k))
        theirs = min(minvol.recovery_error(sims[0].A, A) for A in peers)
        row(
            f"{d} x {k}, {n:,}, {p}, {snr} dB",
            *(f"{value:.2g}" for value in (degrees, error, oracle, theirs)),
            *(f"{seconds:.1f}", f"{peer_seconds:.1f}", f"{exact_error:.0e}", f"{1 - missing:.1%}"),
        )


def voices(args: Namespace) -> None:
    if args.data is None:
        print("\nThree voices in two channels were left out: give --data FOLDER.")
        return
    header("Three voices in two channels", "Angles, degrees", "Worst atom, degrees", "Time, s")
    S = speech_sources(args.data, "time")
    for seed in range(args.seed, args.seed + _SEEDS):
        rng = np.random.default_rng(seed)
        angles = np.sort(rng.uniform(0, np.pi, 3))
        A = np.array([np.cos(angles), np.sin(angles)])
        X = A @ rng.permutation(S)[:3]
        fit, seconds = timed(partial(solve, X, rank=3, domain="time-frequency"))
        shown = ", ".join(f"{angle:.0f}" for angle in np.degrees(angles))
        row(shown, f"{worst_degrees(A, fit.A):.2f}", f"{seconds:.1f}")


def _pursue(atoms, Y):
    """Orthogonal matching pursuit down to 1.15 times the noise, as Elad and Aharon (2006) do."""
    from sklearn.linear_model import orthogonal_mp_gram

    energy, enough = np.sum(Y**2, axis=0), len(Y) * (1.15 * _NOISE) ** 2
    clean, busy = np.zeros_like(Y), energy > enough
    clean[:, busy] = atoms.T @ orthogonal_mp_gram(
        atoms @ atoms.T, atoms @ Y[:, busy], tol=enough, norms_squared=energy[busy]
    )
    return clean


def patches(args: Namespace) -> None:
    """Both learn from `camera`, and denoise each patch less its mean. Overlaps are averaged."""
    from skimage.color import rgb2gray
    from skimage.data import astronaut
    from sklearn.decomposition import MiniBatchDictionaryLearning
    from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

    picture, X = rgb2gray(astronaut()), image_patches(args.seed) / 255
    X -= X.mean(axis=0)
    noisy = picture + np.random.default_rng(args.seed).normal(0, _NOISE, picture.shape)
    Y = extract_patches_2d(noisy, (8, 8)).reshape(-1, 64).T
    means = Y.mean(axis=0)

    def psnr(clean):
        joined = reconstruct_from_patches_2d((clean + means).T.reshape(-1, 8, 8), picture.shape)
        return f"{-10 * np.log10(np.mean((joined - picture) ** 2)):.2f}"

    header(
        f"Denoising astronaut, with noise of {_NOISE}",
        *("Atoms", "PSNR, dB", "scikit-learn with OMP, dB", "Learning, s", "scikit-learn's, s"),
    )
    for k in (64, 128):
        fit, seconds = timed(partial(solve, X, rank=k))
        peer = MiniBatchDictionaryLearning(k, alpha=0.1, fit_algorithm="cd", random_state=args.seed)
        peer.set_params(max_iter=4, tol=0, max_no_improvement=None)  # by itself it stops in pass 2
        _, peer_seconds = timed(partial(peer.fit, X.T))
        ours, theirs = fit.denoise(Y - means, noise=_NOISE), _pursue(peer.components_, Y - means)
        row(k, psnr(ours), psnr(theirs), f"{seconds:.1f}", f"{peer_seconds:.1f}")
