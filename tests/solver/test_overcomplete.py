"""More atoms than channels."""

import io
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import minvol
from minvol.kernels.linalg import unit_rows
from minvol_formats import load_result
from tests.support.server import npy
from tests.web.visit import Visit, text_in


def simulate(**changes):
    return minvol.simulate(**{"d": 8, "k": 12, "n": 3000, "p": 0.15, "snr_db": 30} | changes)


def solve(X, k, **options):
    return minvol.factorize(X, rank=k, **{"diagnostics": "none"} | options)


def worst_degrees(A_true, A):
    cosines = np.abs(unit_rows(A_true.T) @ unit_rows(A.T).conj().T).max(axis=1)
    return np.degrees(np.arccos(min(cosines.min(), 1)))


@pytest.fixture(scope="module")
def sim():
    return simulate(n=4000)


@pytest.fixture(scope="module")
def fit(sim):
    return solve(sim.X[:, :3000], 12)


def test_noisy_atoms_are_found_nearly_as_well_as_by_an_oracle(sim, fit):
    assert (fit.A.shape, fit.S.shape, fit.W) == ((8, 12), (12, 3000), None)
    assert (fit.status, fit.criterion) == ("converged", "likelihood")
    assert minvol.recovery_error(sim.A, fit.A) < 6 * sim.oracle_error
    assert not fit.b.any()


@pytest.mark.parametrize(
    "changes",
    [{}, {"seed": 5}, {"field": "complex"}, {"d": 2, "k": 3, "p": 0.2}],
    ids=["real", "leaning", "complex", "2x3"],
)
def test_without_noise_the_atoms_and_the_zeros_are_exact(changes):
    sim = simulate(snr_db=None, **changes)
    d, k = sim.A.shape
    fit = solve(sim.X, k)
    assert minvol.recovery_error(sim.A, fit.A) < 1e-9
    assert fit.criterion == "sparsity"
    assert_allclose(fit.A @ fit.S, sim.X, atol=1e-8)
    counts = np.count_nonzero(sim.S, axis=0)
    unique = counts <= d // 2  # no other code is as sparse
    assert np.mean(np.count_nonzero(fit.S, axis=0)[unique] == counts[unique]) > 0.98


@pytest.mark.parametrize("snr_db", [30, None])
def test_an_offset_is_learned(snr_db):
    sim = simulate(snr_db=snr_db)
    fit = solve(sim.X + 3, 12)
    assert worst_degrees(sim.A, fit.A) < 2
    assert_allclose(fit.b, 3, atol=0.05)


@pytest.mark.parametrize(("d", "k"), [(2, 3), (3, 5), (4, 6)])
def test_few_channels(d, k):
    sim = simulate(d=d, k=k, p=0.2, seed=1)
    assert worst_degrees(sim.A, solve(sim.X, k).A) < 1


def test_close_atoms_whose_sources_swell_together_stay_apart():
    rng, angles = np.random.default_rng(0), np.radians([20, 27, 100])
    A = np.array([np.cos(angles), np.sin(angles)])
    S = rng.laplace(size=(3, 6000)) ** 3 * rng.lognormal(size=6000)
    assert worst_degrees(A, solve(A @ S, 3).A) < 1


def test_an_atom_that_leans_on_another_is_freed():
    sim = simulate(d=20, k=30, n=4000, p=0.1)
    init = sim.A.copy()
    init[:, 0] += 0.25 * init[:, 1]
    assert worst_degrees(sim.A, minvol.factorize(sim.X, init=init, diagnostics="none").A) < 1


def test_a_gain_that_the_sources_share_is_learned_and_helps_to_denoise():
    sim, rng = simulate(d=40, k=40, p=0.3, snr_db=40), np.random.default_rng(0)
    X = sim.X * 2 ** rng.uniform(-5, 1, 3000)
    fit, noisy = solve(X, 40), X + X.std() * rng.standard_normal(X.shape)
    shared, plain = (
        np.linalg.norm(model.denoise(noisy, noise=X.std()) - X)
        for model in (fit, replace(fit, gains=None))
    )
    assert shared < 0.98 * plain
    assert solve(sim.X, 40).gains is None


def test_atoms_go_to_the_loud_samples_where_the_sources_share_a_gain():
    """The faint samples, which are the majority, come from other atoms."""
    loud, faint = (simulate(d=16, k=20, n=n, p=0.2, snr_db=40, seed=n) for n in (2500, 5000))
    X = np.hstack([loud.X, 0.1 * faint.X])[:, np.random.default_rng(0).permutation(7500)]
    assert worst_degrees(loud.A, solve(X, 20).A) < 1


def test_a_shared_gain_is_not_kept_where_its_sparse_law_would_do_harm():
    """These sources are one-sided, and that law is symmetric."""
    X = minvol.simulate(20, 3000, 0.6, "exponential", snr_db=40).X
    assert solve(X * 2 ** np.random.default_rng(0).uniform(-6, 1, 3000), 20).gains is None


def test_coarse_rounding_does_not_pass_for_an_exact_answer():
    rng = np.random.default_rng(0)
    X = np.array([[1, 0.6, -0.3], [0.2, 0.8, 1]]) @ rng.laplace(size=(3, 6000)) ** 5
    assert solve(np.rint(X / X.std() * 100), 3, outliers="keep").criterion == "likelihood"


def test_new_samples_are_coded_removed_and_denoised(sim, fit):
    X, S = sim.X[:, 3000:], sim.S[:, 3000:]
    codes, clean = fit.transform(X), sim.A @ S
    assert_array_equal(codes, fit.encode(X))
    assert_allclose(fit.transform(sim.X[:, :100]), fit.S[:, :100], atol=1e-12)
    assert abs(np.mean(codes == 0) - np.mean(S == 0)) < 0.05
    j = np.abs(unit_rows(sim.A.T) @ fit.A[:, 0]).argmax()
    part = np.outer(sim.A[:, j], S[j])
    assert np.linalg.norm(fit.remove(X, 0) - (X - part)) < 0.15 * np.linalg.norm(part)
    noise = 0.3 * np.random.default_rng(0).standard_normal(X.shape)
    left = fit.denoise(clean + noise, noise=0.3) - clean
    assert np.linalg.norm(left) < 0.75 * np.linalg.norm(noise)


def test_a_saved_result_codes_alike(sim, fit):
    opened = minvol.Factorization.assemble(fit.describe(), fit.arrays())
    assert opened.W is None
    assert_array_equal(opened.encode(sim.X[:, :50]), fit.encode(sim.X[:, :50]))


def test_the_estimator(sim):
    estimator = pytest.importorskip("minvol.estimator")
    model = estimator.MinVol(n_components=12, diagnostics="none")
    codes = model.fit_transform(sim.X.T)
    assert codes.shape == (4000, 12)
    assert worst_degrees(sim.A, model.mixing_) < 2
    assert np.linalg.norm(model.inverse_transform(codes) - sim.X.T) < 0.1 * np.linalg.norm(sim.X)


def test_a_sweep():
    swept = minvol.sweep(k=6, d=4, n=1500, p=0.1, trials=2, options={"method": "auto"})
    assert swept.cells[0].recovered == 2


def test_what_does_not_apply_says_so(sim, fit):
    with pytest.raises(minvol.InputError, match="ladmm"):
        solve(sim.X, 12, method="ladmm")
    with pytest.raises(minvol.InputError, match="ladmm"):
        minvol.sweep(k=6, d=4, n=1500, p=0.1, trials=1)
    with pytest.raises(minvol.InputError, match="more atoms than channels"):
        fit.to_mne(None)


def test_through_the_service(server, sim):
    visit = Visit(server)
    api = visit.api
    job = api.run("/v1/factorizations", files={"file": ("X.npy", npy(sim.X))}, data={"rank": 12})
    link = job["links"]["self"]

    def fetched(path, method="GET"):
        reply = api.request(method, f"{link}/{path}")
        assert reply.status_code == 200, (path, reply.text)
        return io.BytesIO(reply.content)

    fit = load_result(fetched("result?format=npz"))
    assert worst_degrees(sim.A, fit.A) < 2
    assert (fit.W, fit.diagnostics.verdict) == (None, "stable")
    assert_array_equal(loadmat(fetched("result?format=mat"))["A"], fit.A)
    assert_allclose(np.load(fetched("denoise", "POST")), fit.denoise(sim.X), atol=1e-9)
    assert_allclose(np.load(fetched("remove?components=0", "POST")), fit.remove(sim.X, 0))
    assert api.get(f"{link}/arrays/W").is_client_error
    for name in ("trace", "atoms", "sources", "diagnostics", "component", "removal"):
        assert fetched(f"plots/{name}.png").read(4) == b"\x89PNG"
    visit.sign_in()
    page = visit.get(f"/ui/jobs/{job['id']}")
    assert "Stable" in text_in(page)
    assert "arrays/A" in page.text
    assert "arrays/W" not in page.text


def test_a_flat_channel_and_scant_data_give_finite_answers():
    X = simulate(n=1000, seed=5).X
    assert minvol.factorize(np.vstack([X, 0 * X[:1] + 2]), rank=12).diagnostics.verdict == "stable"
    for scant in (X[:, :14], simulate(p=0.02, snr_db=None, seed=1).X):
        assert np.isfinite(solve(scant, 12).A).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_large_offset_in_few_channels_is_not_taken_for_an_atom(seed):
    sim = simulate(d=3, k=4, p=0.15, seed=seed, snr_db=20)
    assert_allclose(solve(sim.X + 5, 4).b, 5, atol=0.05)
