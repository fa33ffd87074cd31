"""Running batches and queries in child processes, for the local pool and for Celery."""
