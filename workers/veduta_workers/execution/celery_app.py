"""The Celery application, as planners, workers and query clients all configure it."""

from typing import Any

from celery import Celery

from veduta_workers.execution.broker import UNACKED, UNACKED_INDEX
from veduta_workers.execution.redis_url import checked_url
from veduta_workers.storage.uploads import KEEP_S

BATCH_TASK = "veduta.batch"
QUERY_TIMEOUT_S = 120


class _Application(Celery):
    """Ignores `CELERY_BROKER_URL` and the like, which Celery would prefer to its own settings."""

    def __init__(self, broker: str, backend: str) -> None:
        super().__init__("veduta", loader="app", fixups=[], set_as_current=False)
        self._broker_url = broker
        self.backend_cls = backend

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(self._broker_url, **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(self._broker_url, **options)


def celery_app(broker: str | None, results: bool = True) -> Celery:
    """Without a broker, the application can only run Celery beat."""
    url = checked_url(broker) if broker else None
    app = _Application(url or "memory://", url if url and results else "disabled")
    app.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
            # With the default keys, applications that share a database requeue each other's tasks.
            "unacked_key": UNACKED,
            "unacked_index_key": UNACKED_INDEX,
            "unacked_mutex_key": f"{UNACKED}_mutex",
        },
        redis_socket_timeout=10,
        redis_socket_connect_timeout=5,
        result_expires=KEEP_S,
        task_publish_retry_policy={"max_retries": 1},
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        # The solo pool fetches nothing while it works, so it needs no limit. With a limit, one
        # acknowledgement that fails while Redis is away stops it from ever fetching again.
        worker_prefetch_multiplier=0,
        worker_redirect_stdouts=False,
    )
    return app
