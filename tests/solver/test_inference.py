"""The posterior and the likelihood's gradient, against brute force and finite differences."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import rice

from minvol.inference.axis import Axis
from minvol.inference.decoder import Decoder
from minvol.inference.estimate import Estimate, Noise
from minvol.inference.mixture import Mixtures
from minvol.kernels.mixtures import LOG_DENSITY, SCORE
from minvol.models import laws
from minvol.models.noisy.enumerated import PARTS, Enumerated
from minvol.models.noisy.fisher import Fisher
from minvol.models.noisy.passes import OnePass
from minvol.models.unmixing import Unmixing, View
from minvol.runtime.threads import open_pool
from tests.solver.checks import FIELDS, normal

both_fields = pytest.mark.parametrize("field", FIELDS)
K, N = 3, 8000


def unit_normal(rng, shape, field):
    return normal(rng, shape, field) / np.sqrt(1 + (field == "complex"))


def problem(field, variances, noise_variance):
    """Centred parts only, so that a choice of parts makes a sample Gaussian."""
    rng, weights = np.random.default_rng(0), [0.6, 0.3, 0.1]
    law = Mixtures(np.repeat(np.array([weights, [0, 0, 0], variances])[:, None], K, axis=1))
    A = np.eye(K) + 0.3 * unit_normal(rng, (K, K), field)
    S = np.sqrt(rng.choice(variances, (K, N), p=weights)) * unit_normal(rng, (K, N), field)
    Z = A @ S + np.sqrt(noise_variance) * unit_normal(rng, (K, N), field)
    noise = Noise(np.eye(K), np.full(K, noise_variance)) if noise_variance else None
    return Estimate(A, np.zeros(K, A.dtype), False, noise, law), Z, S


def enumerated(at, Z):
    """The exact mean log-likelihood above a white Gaussian's, and the exact posterior means."""
    (weights, _, variances), half = at.laws.parts[:, 0], 1 if np.iscomplexobj(Z) else 0.5
    logs, means = [], []
    for parts in map(list, product(range(len(weights)), repeat=K)):
        spread = (at.A * variances[parts]) @ at.A.conj().T
        covariance = spread + (at.noise.covariance if at.noise else 0)
        E = np.linalg.solve(covariance, Z)
        distance = (Z.conj() * E).real.sum(axis=0) + np.linalg.slogdet(covariance)[1] - K
        logs.append(np.log(weights[parts]).sum() - half * distance)
        means.append(variances[parts, None] * (at.A.conj().T @ E))
    total = logsumexp(logs, axis=0)
    return total.mean(), np.einsum("cn,ckn->kn", np.exp(logs - total), means)


def moments(at, Z):
    with open_pool() as pool:
        return OnePass(at, Z.dtype, pool).moments(lambda block: Z[:, block], Z.shape[1])


def with_noise(at, Z):
    found = moments(at, Z)
    return found.likelihood, (found.ES - found.expected)[:, :K]


def without_noise(at, Z):
    W = np.linalg.inv(at.A)
    with open_pool() as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(laws, "EM_STEPS", 0)
        found = Unmixing(View(Z, pool, N), W, laws.LearnedLaws(0, K, at.laws))
    return found.likelihood, -W.conj().T @ found.gradient


@both_fields
@pytest.mark.parametrize(
    ("variances", "noise", "slack"), [([0.01, 1, 6], 0, 0.01), ([0, 1, 6], 0.01, 0.12)], ids=str
)
def test_the_likelihood_and_its_gradient_are_those_of_brute_force(field, variances, noise, slack):
    at, Z, _ = problem(field, np.array(variances, float), noise)
    rng = np.random.default_rng(1)
    at = replace(at, A=at.A + 0.01 * unit_normal(rng, (K, K), field))
    likelihood, gradient = with_noise(at, Z) if noise else without_noise(at, Z)
    assert likelihood == pytest.approx(enumerated(at, Z)[0], abs=slack / 2)
    gradient = gradient * (2 if field == "complex" else 1)
    exact = np.zeros_like(gradient)
    for entry, unit in product(np.ndindex(K, K), (1, 1j)[: 1 + (field == "complex")]):
        step = np.zeros_like(gradient)
        step[entry] = 1e-5 * unit
        ahead, behind = (enumerated(replace(at, A=at.A + s), Z)[0] for s in (step, -step))
        exact[entry] += unit * (ahead - behind) / 2e-5
    assert np.linalg.norm(gradient - exact) < slack * np.linalg.norm(exact)


@both_fields
def test_the_sum_over_choices_is_brute_force_even_for_close_atoms(field, monkeypatch):
    monkeypatch.setitem(PARTS, K, 3)
    at, Z, _ = problem(field, np.array([0.0, 1, 6]), 0.05)
    at = replace(at, A=at.A @ [[1, 0.95, 0], [0, 0.1, 0], [0, 0, 1]])
    with open_pool() as pool:
        found = Enumerated(Z, pool).evaluate(at, None)[1]
    likelihood, means = enumerated(at, Z)
    assert found.likelihood == pytest.approx(likelihood, abs=1e-3)
    np.testing.assert_allclose(found.SS[:K, K], means.mean(axis=1), atol=1e-4)
    step = 1e-5 * unit_normal(np.random.default_rng(1), (K, K), field)
    ahead, behind = (enumerated(replace(at, A=at.A + s), Z)[0] for s in (step, -step))
    slope = np.vdot((found.ES - found.expected)[:, :K], step).real * (1 + (field == "complex"))
    assert slope == pytest.approx((ahead - behind) / 2, rel=1e-3)


@both_fields
def test_the_posterior_mean_is_nearly_the_exact_one(field):
    at, Z, S = problem(field, np.array([0.0, 1, 6]), 0.01)
    decoder = Decoder(at.A, at.noise.covariance, at.laws, Z.dtype, 0.02, 0.8)
    means, inactive = decoder.sources(Z)
    error, least, plain = (
        np.linalg.norm(found - S)
        for found in (means, enumerated(at, Z)[1], np.linalg.solve(at.A, Z))
    )
    assert least < error < 1.05 * least < plain
    assert inactive.mean() == pytest.approx(np.mean(S == 0), abs=0.02)


@both_fields
def test_one_scoring_step_takes_most_of_an_error_away(field):
    truth, Z, _ = problem(field, np.array([0.0, 1, 6]), 0.01)
    error = 0.02 * (1 - np.eye(K))
    at = replace(truth, A=truth.A + truth.A @ error)
    fisher = Fisher(at, moments(at, Z), N)
    left = np.linalg.solve(truth.A, fisher.moved(fisher.solve(fisher.gradient)).A)
    assert np.linalg.norm(left * (1 - np.eye(K))) < 0.3 * np.linalg.norm(error)


def test_a_ring_has_the_rice_law_and_its_slope_as_the_score():
    laws, axis = Mixtures(np.array([[[1.0]], [[1.5]], [[0.1]]])), Axis(np.array([0.25]), 4, True)
    tables, moduli = laws.tables(axis, np.array([0.3]))[:, 0, 1:], axis.knots[0, 1:]

    def log_density(x):
        return rice.logpdf(x, 1.5 / np.sqrt(0.2), scale=np.sqrt(0.2)) - np.log(2 * np.pi * x)

    np.testing.assert_allclose(tables[LOG_DENSITY], log_density(moduli), atol=1e-3)
    slope = (log_density(moduli + 1e-6) - log_density(moduli - 1e-6)) / 2e-6
    np.testing.assert_allclose(tables[SCORE], -slope / 2, atol=2e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_histograms_and_tables_are_linear_between_their_knots(dtype):
    R = np.random.default_rng(0).standard_cauchy((2, 500)).clip(-100, 100).astype(dtype)
    axis = Axis.covering(np.array([0.01, 0.3]), 101.0, False)
    values = np.tanh(axis.knots)
    plain = np.array([np.interp(*each) for each in zip(R, axis.knots, values, strict=True)])
    np.testing.assert_allclose(axis.function(values, R.dtype)(R), plain, atol=1e-6)
    np.testing.assert_allclose(np.vecdot(axis.count(R), values), plain.sum(axis=1), atol=1e-3)


def test_em_finds_the_share_of_zeros_under_noise():
    rng = np.random.default_rng(0)
    S = rng.exponential(size=(1, N)) * (rng.random(N) < 0.3)
    R, axis = S + 0.05 * rng.standard_normal(N), Axis.covering(np.array([0.05]), 20.0, False)
    laws = Mixtures.guess(R, 0.4).fit(axis, axis.count(R), np.array([0.0025]), 200)[0]
    assert laws.spike[0] == pytest.approx(0.7, abs=0.03)
    assert laws.power[0] == pytest.approx(np.mean(S**2), rel=0.03)
