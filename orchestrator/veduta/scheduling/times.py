"""When a schedule falls due."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from veduta_schemas.errors import UsageError
from veduta_schemas.schedules import Schedule, Tick

_MAX_TRIES = 3
"""How often a tick is started if its runs keep being interrupted."""


def check_timing(schedule: Schedule) -> None:
    if (schedule.cron is None) == (schedule.every_s is None):
        raise UsageError("give a schedule either a cron expression or an interval")
    if schedule.every_s is not None and not 1 <= schedule.every_s < 1e9:
        raise UsageError("a schedule's interval must be at least a second")
    try:
        ZoneInfo(schedule.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(
            f"{schedule.timezone} is not a time zone; name one like Europe/Lisbon"
        ) from None
    try:
        next_tick(schedule, schedule.created)
    except CronSimError as error:
        raise UsageError(f"the cron expression {schedule.cron!r}: {str(error).lower()}") from None
    except StopIteration:
        raise UsageError(f"the cron expression {schedule.cron!r} never falls due") from None


def next_tick(schedule: Schedule, after: datetime) -> datetime:
    """Return the first tick after a moment, in UTC. An interval counts from `created`."""
    if schedule.every_s is not None:
        period = timedelta(seconds=schedule.every_s)
        return schedule.created + ((after - schedule.created) // period + 1) * period
    local = after.astimezone(ZoneInfo(schedule.timezone))
    ticks = (tick.astimezone(UTC) for tick in CronSim(str(schedule.cron), local))
    return next(tick for tick in ticks if tick > after)


def next_due(schedule: Schedule, last: Tick | None) -> datetime:
    """Return the earliest tick that is unserved. One run serves all that have passed."""
    if last is None or last.due < schedule.created:
        return schedule.created if schedule.every_s else next_tick(schedule, schedule.created)
    return last.due if is_to_be_resumed(last) else next_tick(schedule, last.due)


def is_to_be_resumed(last: Tick) -> bool:
    return not last.served and last.tries < _MAX_TRIES
