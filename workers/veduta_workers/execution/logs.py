"""Structured logging for long-running commands."""

import logging

import structlog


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
            processor=structlog.processors.JSONRenderer(),
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    for noisy in ("celery", "kombu", "httpx"):
        logging.getLogger(noisy).setLevel(logging.WARNING)
