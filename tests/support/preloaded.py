"""What the fork server loads once, for every process that `forking` starts."""

import gc
import importlib

import minvol
from minvol_api.service import processes

gc.disable()  # imports make little garbage
for name in (
    "alembic.command",
    "kombu.transport.redis",
    "minvol_api.main",
    "minvol_cli.main",
    "minvol_jobs.db.postgres",
    "minvol_jobs.storage.bucket",
    "minvol_worker.main",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
):
    importlib.import_module(name)
minvol.warm_up()
minvol.warm_up = lambda: None  # the forks are warm
processes.ProcessPool.start_ahead = lambda _: None  # most tests' servers never need a helper
processes._IDLE_SECONDS = 60  # and the others need theirs again soon
gc.freeze()
gc.enable()
