"""S3: finding the service and its credentials, sending requests, and the store built on them."""

from veduta_workers.storage.s3.store import S3Store

__all__ = ["S3Store"]
