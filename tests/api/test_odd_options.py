"""Options that are empty or absurd are refused with the cause."""

import pytest

import minvol
from tests.support.server import npy

X = npy(minvol.simulate(3, 300).X)


@pytest.fixture
def job(api):
    return api.run("/v1/factorizations", content=X)["links"]["self"]


def test_removing_nothing_is_refused(api, job):
    replies = [api.post(f"{job}/remove?{query}") for query in ("", "components=", "components=,")]
    for reply in (*replies, api.post(f"{job}/remove", json={"components": []})):
        assert (reply.status_code, reply.json()["field"]) == (422, "components")
        assert "Say what to remove" in reply.json()["detail"]


def test_an_absurd_rate_is_refused(api, job):
    for rate in ("1e-300", "1e300"):
        for reply in (
            api.get(f"{job}/arrays/S?format=edf&rate={rate}"),
            api.post(f"{job}/transform?format=edf&rate={rate}"),
            api.post(f"/v1/factorizations?rate={rate}", content=X),
        ):
            assert (reply.status_code, reply.json()["field"]) == (422, "rate")
    for rate in ("1e-6", "1e9"):
        assert api.get(f"{job}/arrays/S?format=edf&rate={rate}").status_code == 200
