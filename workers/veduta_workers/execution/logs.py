"""Structured logs for the commands that run for months."""

import json
import logging

import structlog

from veduta_workers.execution.redis_url import redact_urls


def log_as_json() -> None:
    """Write each log record to standard error as one JSON object, `extra` fields included."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.format_exc_info,
            ],
            processor=lambda _logger, _level, event: redact_urls(json.dumps(event, default=repr)),
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    for talkative in ("celery", "kombu", "httpx"):
        logging.getLogger(talkative).setLevel(logging.WARNING)
