"""X that is read in blocks, and S that is never held."""

import time
import tracemalloc

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

import minvol
from minvol import Options, factorization, recovery_error, simulate
from minvol.exact import problem
from minvol.exact.descent import Descend
from minvol.exact.ladmm import Ladmm
from minvol.exact.rotation import Rotate
from minvol.prepare import columns
from minvol.prepare.channels import channel_stats
from minvol.prepare.columns import ArrayColumns
from minvol.runtime import context
from minvol.runtime.threads import open_pool
from tests.solver.checks import FIELDS, normal
from tests.solver.test_stages import apply


@pytest.mark.parametrize("arguments", [{}, {"field": "complex"}, {"snr_db": 30}], ids=str)
def test_sources_that_are_not_held_are_those_of_factorize(arguments, monkeypatch):
    X = simulate(5, 3000, **arguments).X + 1
    whole = minvol.factorize(X)
    monkeypatch.setattr(factorization, "_HELD", 5000)
    fit, sources = factorization.fit_in_blocks(ArrayColumns(X), Options())
    S = np.hstack([sources.read(slice(start, start + 700)) for start in range(0, 3000, 700)])
    assert (fit.S.shape, sources.shape) == ((5, 0), (5, 3000))
    np.testing.assert_array_equal(fit.A, whole.A)
    np.testing.assert_array_equal(S == 0, whole.S == 0)
    np.testing.assert_allclose(S, whole.S, atol=1e-15)
    assert fit.diagnostics.verdict == whole.diagnostics.verdict


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_mapped_file_reads_as_its_array_does_and_does_not_stay_resident(
    order, tmp_path, monkeypatch
):
    monkeypatch.setattr(columns, "_RESIDENT_BYTES", 1 << 20)
    X = np.random.default_rng(0).random((4, 3_000_000), np.float32).copy(order)
    np.save(tmp_path / "X.npy", X)
    mapped = ArrayColumns(np.asarray(np.load(tmp_path / "X.npy", mmap_mode="r")))
    for at in (slice(0), slice(5, 200_000), slice(None, None, 999), np.array([0, 1, 70_000])):
        np.testing.assert_array_equal(mapped.read(at), X[:, at])
    for start in range(0, 3_000_000, 10_000):
        mapped.read(slice(start, start + 10_000))
    (resident,) = (m.rss for m in psutil.Process().memory_maps() if m.path.endswith("X.npy"))
    assert resident < X.nbytes / 3


def test_changes_to_a_private_map_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "_RESIDENT_BYTES", 1000)
    np.save(tmp_path / "X.npy", np.zeros((2, 5000)))
    X = np.load(tmp_path / "X.npy", mmap_mode="c")
    X += 1
    assert ArrayColumns(X).read(slice(None)).all()
    assert X.all()


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("shape", [(6, 70_000), (6, 5), (300, 20)])
@pytest.mark.parametrize("weakest", [1e-2, 1e-7, 1e-12])
def test_the_statistics_of_blocks_are_those_of_the_whole(weakest, shape, field):
    rng, d = np.random.default_rng(0), shape[0]
    mixing = np.linalg.qr(normal(rng, (d, d), field))[0] * np.geomspace(1, weakest, d)
    X = mixing @ (normal(rng, shape, field) * np.linspace(0.1, 3, shape[1]) + 1)
    X[2] = 5
    with open_pool() as pool:
        stats = channel_stats(ArrayColumns(X), pool)
    assert stats.factor.shape == (d, min(shape))
    assert np.flatnonzero(stats.flat).tolist() == [2]
    np.testing.assert_allclose(stats.mean, X.mean(axis=1))
    np.testing.assert_allclose(stats.spread[~stats.flat], X.std(axis=1)[~stats.flat])
    expected = np.linalg.svd(X - stats.mean[:, None], compute_uv=False)
    found = stats.singular_values(stats.mean)[: len(expected)]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-14 * expected[0])


def test_many_channels_cost_no_square_matrix():
    sim = simulate(5, 100, d=3000)
    minvol.factorize(sim.X[:10], rank=5)
    tracemalloc.start()
    fit = minvol.factorize(sim.X, rank=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert recovery_error(sim.A, fit.A) < 1e-9
    assert peak < 3000**2 * 8 / 2


def test_the_volume_of_a_long_x_is_fitted_on_a_part_that_keeps_a_rare_source(monkeypatch):
    monkeypatch.setattr(problem, "PART_BYTES", 200_000)
    sim = simulate(4, 100_000, condition_number=2)
    sim.S[0] = 0
    sim.S[0, :20] = 100
    X = sim.A @ sim.S + 1e-3 * np.random.default_rng(0).standard_normal(sim.X.shape)
    iterate = apply(X, Rotate(), Descend(widths=(0.3, 0.03), settled=1e-5), Ladmm())
    assert recovery_error(sim.A, iterate.as_model().A) < 0.01


def test_a_long_pass_reports_and_can_be_abandoned_on_every_thread(monkeypatch):
    monkeypatch.setattr(context, "_LONGEST_SILENCE", 0)
    reads = []

    class Slow(ArrayColumns):
        def read(self, at):
            reads.append(at)
            time.sleep(0.01)
            return super().read(at)

    X = Slow(np.broadcast_to(np.arange(64.0)[:, None], (64, 4_000_000)))  # 2,000 blocks
    with threadpool_limits(2), pytest.raises(ZeroDivisionError):
        factorization.fit_in_blocks(X, Options(), lambda _: 1 / 0)
    assert len(reads) < 500
