"""`minvol worker`: a Celery worker whose one task drains the queue in the database."""

import os
import signal
import time
from typing import Any

from celery import bootsteps, signals
from celery.utils.nodenames import nodename
from threadpoolctl import threadpool_limits

import minvol
from minvol_jobs.broker import TASK, celery_app
from minvol_jobs.database import Database
from minvol_jobs.leases import Leases
from minvol_jobs.limits import size, worker_memory
from minvol_jobs.logs import log
from minvol_jobs.settings import Settings
from minvol_worker.keeper import Keeper
from minvol_worker.slot import Slot, Worker


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(settings: Settings, slots: int | None, threads: int | None) -> None:
    slots = slots or max(1, cores() // (threads or 1))
    threads = threads or max(1, cores() // slots)
    database = Database(settings)
    database.wait_and_migrate()
    app = celery_app(settings, database.deployment)
    worker = Worker(app, Leases(database, settings), slots, worker_memory(settings))
    _warm_up()  # before the fork, so that a replaced process is ready at once
    threadpool_limits(threads)

    slot, keeper = Slot(worker), Keeper(worker)

    def ring() -> None:
        slot.drain()

    def on_ready(_: object) -> None:
        keeper.is_consuming = True
        memory = size(worker.memory)
        log.info("worker ready", worker=worker.name, slots=slots, threads=threads, memory=memory)

    app.task(name=TASK, shared=False)(ring)
    app.conf.update(worker_lost_wait=0.1, worker_proc_alive_timeout=60)
    app.conf.broker_transport_options["slots"] = slots
    app.steps["worker"].add(_NoticeDeaths)
    signals.setup_logging.connect(_keep_our_logging)
    app.set_default()
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda *_: worker.stop())
    controller = app.WorkController(
        hostname=nodename("minvol", worker.name),
        concurrency=slots,
        pool_cls="prefork",
        ready_callback=on_ready,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    keeper.start()
    controller.start()
    raise SystemExit(1)  # the keeper ends the process, unless Celery gave up


def _warm_up() -> None:
    is_cached, began = minvol.kernels_cached(), time.monotonic()
    if not is_cached:
        log.info("compiling the solver's kernels, once; jobs are accepted and wait meanwhile")
    minvol.warm_up()
    if not is_cached:
        log.info("kernels compiled", seconds=round(time.monotonic() - began, 1))


def _keep_our_logging(**_: object) -> None:
    """Celery leaves logging alone if anything listens for this signal."""


class _NoticeDeaths(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery looks every 5 s, and until then a dead process's slot counts as busy."""

    requires = ("celery.worker.components:Pool",)

    def register_with_event_loop(self, controller: Any, hub: Any) -> None:
        hub.call_repeatedly(0.2, controller.pool.maintain_pool)
