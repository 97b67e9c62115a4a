"""A batch's way through the queue and the store, in both set-ups."""

import io

import pytest

from minvol_formats.stacks import load_batch
from minvol_jobs.auth.keys import User
from minvol_jobs.queue import cleanup, naming
from minvol_jobs.storage.folder import FolderStore
from tests.batches.stacks import assert_recovered, exact_stack
from tests.support.server import npy


def test_a_piece_that_is_lost_for_good_fails_alone_and_the_job_is_joined_last(queue):
    job = queue.submit("ada", pieces=2, input={"shape": [5, 3, 100]})
    lost, slow = queue.claim(), queue.claim()
    assert [piece.matrices_of(piece.piece) for piece in (lost, slow)] == [slice(0, 2), slice(2, 5)]
    queue.leases.crash(lost, "it was killed")
    queue.leases.crash(queue.claim(), "it was killed")
    assert (queue.now(job).state, queue.claim()) == ("running", None)
    queue.leases.succeed(slow, {}, {}, 0)
    queue.leases.crash(queue.claim(), "it was killed")  # the run that joins them is retried too
    joining = queue.claim()
    assert joining.id == job.id
    assert [piece.state for piece in queue.leases.pieces_of(joining)] == ["failed", "succeeded"]
    queue.leases.succeed(joining, {}, {}, 0)
    assert queue.now(job).state == "succeeded"


def test_the_files_of_pieces_last_as_long_as_their_job_runs_and_cost_no_quota(queue, tmp_path):
    store, whole = FolderStore(tmp_path), queue.records.room(User("ada"))
    job = queue.submit("ada", pieces=2, input={"shape": [2, 3, 100]}, result_bytes=500)
    key = naming.run_key(queue.database.deployment, piece := queue.claim(), "result")
    queue.leases.succeed(piece, store.put_parts(key, {"A": bytes(100)}), {}, 0)
    assert cleanup.collect_orphans(queue.records, store, grace_seconds=-1) == 0
    assert (queue.records.piece_keys(job), queue.records.room(User("ada"))) == ({key}, whole - 500)
    queue.records.cancel(job)
    assert cleanup.collect_orphans(queue.records, store, grace_seconds=-1) == 1
    assert queue.records.room(User("ada")) == whole


@pytest.mark.parametrize("new_server", ["lab"], indirect=True)
def test_pieces_fetch_their_matrices_from_a_bucket(new_server):
    atoms, stack = exact_stack(20)
    with new_server() as server:
        server.start_service()
        api = server.client()
        job = api.run("/v1/batches", content=npy(stack))
        saved = api.get(job["links"]["result"], params={"format": "npz"}).content
    assert_recovered(atoms, stack, load_batch(io.BytesIO(saved)))
