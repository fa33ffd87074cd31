"""The Celery application, as planners, workers and query clients all configure it."""

from celery import Celery

from veduta_workers.execution.redis_url import checked_url
from veduta_workers.storage.uploads import KEEP_S

BATCH_TASK = "veduta.batch"
QUERY_TIMEOUT_S = 120


def celery_app(broker: str | None, results: bool = True) -> Celery:
    """Without a broker, the application can only run Celery beat."""
    url = checked_url(broker) if broker else None
    backend = url if results else None
    app = Celery("veduta", broker=url or "memory://", backend=backend, set_as_current=False)
    sockets = {"socket_timeout": 10, "socket_connect_timeout": 5}
    app.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        # Only queries are acknowledged late. The planner resends batches by their leases.
        broker_transport_options=sockets | {"visibility_timeout": QUERY_TIMEOUT_S + 30},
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
