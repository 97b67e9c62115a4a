"""Structured logs on standard error: text on a terminal, else a JSON object a line."""

import logging
import sys
import time

import structlog
from structlog.typing import Processor

from minvol_jobs.settings import Settings


def configure_logs(settings: Settings) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # plain tracebacks: locals could hold a key
    ]
    as_text = (
        sys.stderr.isatty() if settings.log_format == "auto" else settings.log_format == "text"
    )
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        if as_text
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("minvol").setLevel(logging.INFO)
    logging.captureWarnings(True)


log: structlog.stdlib.BoundLogger = structlog.get_logger("minvol")
_warned_at: dict[str, float] = {}


def warn_now_and_then(event: str, **fields: object) -> None:
    """For what repeats several times a second while an outage lasts."""
    if time.monotonic() - _warned_at.get(event, -float("inf")) > 30:
        _warned_at[event] = time.monotonic()
        log.warning(event, **fields)
