"""The FastAPI application."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

import minvol
from minvol_api.http.middleware import AccessLogMiddleware
from minvol_api.http.problems import documented, handle_errors
from minvol_api.http.streams import Streams
from minvol_api.page import routes as page
from minvol_api.page.report import route as report
from minvol_api.routes import apply, downloads, jobs, operations, plots, submit, users, webhooks
from minvol_api.routes.dependencies import authenticate
from minvol_api.routes.openapi import SCHEMAS
from minvol_api.service.maintenance import maintain_forever
from minvol_api.service.releasing import release_forever
from minvol_api.service.service import Service

_DESCRIPTION = """
Factorizes X = A S + b with S sparse, and says whether A can be trusted.

Press **Authorize** and give your key. A submission answers 202 with a job, which is then never
lost. Set `Prefer` to `wait=30` to get the result in the same call.
"""


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="minvol",
        version=minvol.__version__,
        description=_DESCRIPTION,
        lifespan=_lifespan,
        redoc_url=None,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.streams = Streams(service.settings.max_open_requests)
    handle_errors(app)
    app.add_middleware(AccessLogMiddleware)
    for module in (submit, jobs, downloads, apply, plots, report, webhooks, users):
        app.include_router(
            module.router,
            prefix="/v1",
            dependencies=[Depends(authenticate)],
            responses=documented(401, 422, 503),
        )
    for router in (operations.router, page.router):  # these see to their own keys
        app.include_router(router)
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"] = SCHEMAS | document["components"]["schemas"]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    threading.Thread(target=maintain_forever, args=[service], daemon=True).start()
    loops = [service.watcher.watch_forever(), service.events.poll_forever()]
    loops += [release_forever(service.database), *(pool.tend_forever() for pool in service.pools)]
    tasks = [*map(asyncio.create_task, loops)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
