import socket

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minvol
from minvol.progress import Progress
from minvol_client import Client, JobFailed, ServerError
from tests.client.relay import faulty_relay

TRUTH = minvol.simulate(k=4, n=400, p=0.3, seed=1)
# L-ADMM would take many seconds over this.
SLOW = {"k": 60, "n": 100_000, "p": 0.9, "options": {"method": "ladmm"}}


@pytest.mark.parametrize("field", ["real", "complex"])
def test_the_result_is_that_of_a_local_call(client, field):
    truth = minvol.simulate(k=4, n=400, p=0.3, field=field)
    options = {"seed": 3, "init": truth.A, "channel_names": "abcd"}
    remote, local = client.factorize(truth.X, **options), minvol.factorize(truth.X, **options)
    assert type(remote) is minvol.Factorization
    for name, array in local.arrays().items():
        assert_allclose(getattr(remote, name), array, atol=1e-9, strict=True)
    assert (remote.status, remote.channel_names) == (local.status, local.channel_names)
    assert remote.diagnostics.verdict == "exact"
    assert list(remote.trace.stage) == list(local.trace.stage)


def test_views_types_and_files_are_sent_as_they_are(client, tmp_path):
    job = client.submit(np.repeat(TRUTH.X.astype("f4"), 2, axis=1)[:, ::2], exclude=[np.int64(1)])
    assert (job.input["shape"], job.input["dtype"]) == ([3, 400], "float32")
    np.savetxt(tmp_path / "X.txt", TRUTH.X.T, header="a b c d")
    assert client.factorize(tmp_path / "X.txt", layout="rows").channel_names == tuple("abcd")


def test_a_lost_reply_makes_no_second_job(server, key):
    faults = [("factorizations", "lost"), ("factorizations", "bad gateway"), ("npz", "cut short")]
    with faulty_relay(server.url, faults) as url, Client(url, key) as client:
        fit = client.factorize(TRUTH.X)
    assert not faults
    assert minvol.recovery_error(TRUTH.A, fit.A) < 1e-9
    assert len(server.client(key).get("/v1/jobs").json()["jobs"]) == 1


def test_errors_carry_the_servers_message(server, client):
    with pytest.raises(minvol.InputError, match=r"400 x 4.*layout=rows") as refusal:
        client.factorize(TRUTH.X.T)
    assert refusal.value.field == "layout"
    with pytest.raises(minvol.InputError, match="Did you mean 'rank'"):
        client.submit(TRUTH.X, rnak=3)
    with pytest.raises(minvol.InputError):  # only the worker finds this out
        client.factorize(np.zeros((3, 50)))
    with pytest.raises(ServerError, match="no such job"):
        client.wait("0" * 32)
    # The refusal comes while most of the body is still to be sent.
    refused = pytest.raises(ServerError, match="unknown or revoked")
    with Client(server.url, "wrong") as stranger, refused as refusal:
        stranger.submit(np.zeros((4, 2_000_000)))
    assert refusal.value.status == 401


def test_a_server_that_is_down_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ServerError, match=f"Cannot reach {url}"):
            Client(url, "key", patience=0.2).submit(TRUTH.X)
        with pytest.raises(ServerError, match="Job abc is not lost"):
            Client(url, "key", patience=0).wait("abc")


def test_a_malformed_key_is_not_shown(server):
    with pytest.raises(ServerError) as error:
        Client(server.url, "secret\nkey")
    assert "secret" not in str(error.value)


def test_wait_and_cancel(client):
    job = client.submit_json("/v1/simulations", SLOW)
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0)
    assert client.cancel(job).state == "cancelled"
    with pytest.raises(JobFailed, match="cancelled"):
        client.wait(job.id)
    client.delete(job)
    with pytest.raises(ServerError, match="no such job"):
        client.job(job)


def test_an_interrupt_can_cancel(client):
    def interrupt(_):
        raise KeyboardInterrupt

    job = client.submit_json("/v1/simulations", SLOW)
    with pytest.raises(KeyboardInterrupt):
        client.wait(job, on_progress=interrupt, cancel_on_interrupt=True)
    assert client.job(job).state == "cancelled"


def test_a_listener_for_a_local_call_suits_the_client(client):
    def listen(progress):
        heard.append(progress)
        raise KeyboardInterrupt

    heard, dense = [], minvol.simulate(k=60, n=50_000, p=0.9).X.astype("f4")
    with pytest.raises(KeyboardInterrupt):
        client.factorize(dense, method="ladmm", on_progress=listen)
    assert isinstance(heard[0], Progress)
    assert 0 <= heard[0].fraction < 1
