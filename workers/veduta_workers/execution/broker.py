"""The state in Redis besides Celery's queues: batch leases, outcomes and worker heartbeats.

All of it expires, and correctness depends on none of it.
"""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

import redis

from veduta_schemas.errors import UnavailableError
from veduta_schemas.work import Outcome, Queue, WorkerStatus
from veduta_workers.execution.redis_url import checked_url, without_secrets
from veduta_workers.storage.base import DeniedError

UNACKED, UNACKED_INDEX = "veduta:unacked", "veduta:unacked_index"
"""Where kombu keeps the messages that workers hold, and when each was fetched, by delivery tag."""
_OUTCOMES_S = 3600
_WORKERS = "veduta:workers"
_REQUEUE = """
if redis.call("HDEL", KEYS[1], ARGV[1]) == 1 then redis.call("RPUSH", KEYS[3], ARGV[2]) end
redis.call("ZREM", KEYS[2], ARGV[1])
"""
"""One atomic step, so that of several workers only one puts a message back, at the queue's head."""


def queue_name(queue: Queue) -> str:
    return f"veduta.{queue}"


class Broker:
    """Every method raises `UnavailableError` at once when Redis cannot be reached."""

    def __init__(self, url: str) -> None:
        self.address = without_secrets(url)
        self.name = f"the broker {self.address}"
        self._redis: Any = redis.Redis.from_url(
            checked_url(url),
            socket_timeout=10,
            socket_connect_timeout=5,
            retry=None,
            decode_responses=True,
        )

    def take_lease(self, batch: str, worker: str, lease_s: float) -> bool:
        with self.reached():
            return bool(self._redis.set(_lease(batch), worker, px=int(lease_s * 1000), nx=True))

    def renew_lease(self, batch: str, worker: str, lease_s: float) -> None:
        with self.reached():
            self._redis.set(_lease(batch), worker, px=int(lease_s * 1000))

    def finish(self, run: str, outcome: Outcome) -> None:
        """Report an outcome and give up its lease, as one step."""
        with self.reached(), self._redis.pipeline() as steps:
            steps.rpush(_outcomes(run), outcome.model_dump_json())
            steps.expire(_outcomes(run), _OUTCOMES_S)
            steps.delete(_lease(outcome.batch))
            steps.execute()

    def next_outcome(self, run: str, timeout_s: float) -> Outcome | None:
        with self.reached():
            popped = self._redis.blpop([_outcomes(run)], timeout=timeout_s)
        return Outcome.model_validate_json(popped[1]) if popped else None

    def leased(self, batches: list[str]) -> set[str]:
        with self.reached():
            holders = self._redis.mget([_lease(batch) for batch in batches])
        return {batch for batch, holder in zip(batches, holders, strict=True) if holder}

    def waiting(self, queue: Queue) -> set[str]:
        """Return the task ids in a queue, which Celery keeps as a list of that name."""
        with self.reached():
            messages = self._redis.lrange(queue_name(queue), 0, -1)
        return {json.loads(message)["headers"].get("id") for message in messages}

    def withdraw(self, queue: Queue, batches: set[str]) -> None:
        """Take messages that no worker has fetched out of their queue."""
        with self.reached():
            for message in self._redis.lrange(queue_name(queue), 0, -1):
                if json.loads(message)["headers"].get("id") in batches:
                    self._redis.lrem(queue_name(queue), 1, message)

    def requeue_abandoned(self, queue: Queue, lease_s: float) -> None:
        """Put back the messages that a worker has fetched, not finished, and no longer leases."""
        with self.reached():
            for tag in self._redis.zrange(UNACKED_INDEX, 0, time.time() - lease_s, byscore=True):
                if not (held := self._redis.hget(UNACKED, tag)):
                    continue
                message, _, routing_key = json.loads(held)
                if routing_key == queue_name(queue) and not self.leased([message["headers"]["id"]]):
                    keys = (UNACKED, UNACKED_INDEX, routing_key)
                    self._redis.eval(_REQUEUE, len(keys), *keys, tag, json.dumps(message))

    def count_try(self, query: str) -> int:
        """Return how often a query has been started, this time included, since its last answer."""
        with self.reached(), self._redis.pipeline() as steps:
            return steps.incr(_tries(query)).expire(_tries(query), _OUTCOMES_S).execute()[0]

    def forget_tries(self, query: str) -> None:
        with self.reached():
            self._redis.delete(_tries(query))

    def queue_length(self, queue: Queue) -> int:
        with self.reached():
            return self._redis.llen(queue_name(queue))

    def announce(self, worker: WorkerStatus, lease_s: float) -> None:
        with self.reached(), self._redis.pipeline() as steps:
            steps.set(_worker(worker.name), worker.model_dump_json(), px=int(lease_s * 1000))
            steps.sadd(_WORKERS, worker.name)
            steps.execute()

    def retire(self, name: str) -> None:
        with self.reached():
            self._redis.delete(_worker(name))

    def workers(self) -> list[WorkerStatus]:
        with self.reached():
            names = sorted(self._redis.smembers(_WORKERS))
            found = self._redis.mget([_worker(name) for name in names]) if names else []
            if gone := [name for name, status in zip(names, found, strict=True) if not status]:
                self._redis.srem(_WORKERS, *gone)
        return [WorkerStatus.model_validate_json(status) for status in found if status]

    @contextlib.contextmanager
    def reached(self, *errors: type[Exception]) -> Iterator[None]:
        """Turn Redis's errors, and any others named, into `UnavailableError`.

        It is a `DeniedError` if waiting cannot help.
        """
        caught: tuple[type[Exception], ...] = (redis.RedisError, *errors)
        try:
            yield
        except caught as error:
            if isinstance(error, redis.AuthenticationError):
                raise DeniedError(self.name, f"it refuses the login: {error}") from error
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "for a private authority, add ?ssl_ca_certs=FILE to the URL"
                raise DeniedError(self.name, f"{str(error).rstrip('.')}; {advice}") from error
            raise UnavailableError(f"{self.name} is unavailable: {error}") from error


def _lease(batch: str) -> str:
    return f"veduta:lease:{batch}"


def _tries(query: str) -> str:
    return f"veduta:tries:{query}"


def _outcomes(run: str) -> str:
    return f"veduta:outcomes:{run}"


def _worker(name: str) -> str:
    return f"veduta:worker:{name}"
