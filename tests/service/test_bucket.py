"""The store on S3: its local copies, and a server that falls silent."""

import os
import signal
from datetime import timedelta
from unittest import mock

import pytest

from minvol_jobs import bucket
from minvol_jobs.errors import MissingFile, Unavailable
from minvol_jobs.settings import Settings
from minvol_jobs.store import open_store
from tests.support.processes import until
from tests.support.server import clean_environment


@pytest.fixture
def host(lab, tmp_path):
    """Opens the one bucket as a host of this name would."""
    lab.start()
    with mock.patch.dict(os.environ, clean_environment() | lab.s3.environment, clear=True):
        url = f"s3://arrays/{tmp_path.name}"
        yield lambda name: open_store(Settings(data_dir=tmp_path / name, storage_url=url))


def test_a_copy_spares_its_host_a_request_and_other_hosts_read_the_bucket(host, monkeypatch):
    monkeypatch.setattr("minvol_jobs.copies._FRESH_SECONDS", 600)
    parts = host("here").put_parts("key", {"a": b"first", "b": b"second"})
    assert host("there").read(parts["b"]) == b"second"
    with mock.patch("obstore.get_range", side_effect=AssertionError):
        assert host("here").read(parts["b"]) == b"second"
    host("here").delete(["key"])
    with pytest.raises(MissingFile):
        host("here").read(parts["b"])


def test_a_copy_that_is_cut_short_is_passed_over_and_none_lasts(host, tmp_path):
    store, folder = host("here"), tmp_path / "here" / "copies"
    part = store.put_parts("key", {"a": b"whole"})["a"]
    for copy in folder.iterdir():
        copy.write_bytes(b"who")
    assert store.read(part) == b"whole"
    until(lambda: not list(folder.iterdir()))


def test_a_frozen_server_is_an_outage_and_no_hang(host, lab, monkeypatch):
    monkeypatch.setattr(bucket, "_SILENCE", timedelta(seconds=0.2))
    store = host("here")
    lab.s3.process.signal_all(signal.SIGSTOP)
    try:
        with pytest.raises(Unavailable):
            store.put("key", [b"data"])
    finally:
        lab.s3.process.signal_all(signal.SIGCONT)
