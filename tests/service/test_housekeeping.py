"""Retention, orphaned files, and a store that is not the database's."""

import pytest

from minvol_jobs.errors import Unavailable
from minvol_jobs.folder import FolderStore
from minvol_jobs.pairing import check_pairing
from tests.support.processes import until
from tests.support.server import Server, npy

X = npy([[1, 0, 2, 0, 5], [0, 3, 1, 4, 1]])


def test_old_jobs_and_orphans_go_and_everything_else_stays(tmp_path):
    with Server(tmp_path, retention_days=1 / 86400, orphan_grace_seconds=2) as server:
        server.start_api()
        api, arrays = server.client(), server.data_dir / "arrays"
        queued, ended = (api.post("/v1/factorizations", content=X).json() for _ in range(2))
        api.post(ended["links"]["cancel"])
        orphan = arrays / server.database.deployment / "ab" / f"{'ab' * 16}.X"
        foreign = arrays / "another-database" / "ab" / f"{'ab' * 16}.X"
        upload = server.data_dir / "spool" / "cut-short" / "body"
        for path in (foreign, orphan, upload):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(X)
        until(lambda: not orphan.exists() and not upload.exists())
        until(lambda: api.get(ended["links"]["self"]).status_code == 404)
        until(lambda: len(server.stored_keys()) == 1)
        assert api.get(queued["links"]["X"]).content == X
        assert foreign.exists()
        assert server.metric("minvol_stored_bytes") == queued["stored_bytes"]


def test_a_host_with_another_store_is_told_so(tmp_path):
    with Server(tmp_path) as server:
        for _ in range(2):
            check_pairing(server.database, FolderStore(tmp_path / "first"))
        with pytest.raises(Unavailable, match="MINVOL_STORAGE_URL"):
            check_pairing(server.database, FolderStore(tmp_path / "second"))
