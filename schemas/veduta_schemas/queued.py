"""Version 1 of the tasks by which any Celery client can query."""

KEEP_S = 24 * 3600
UPLOAD_PATTERN = r"^[A-Za-z0-9_-]{16,64}$"
