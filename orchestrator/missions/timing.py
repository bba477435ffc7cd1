"""Times as people write them, and when a schedule next comes round."""

import re
from datetime import datetime, tzinfo

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = (
    r"(\d{1,9}(?:\.\d+)?)\s*"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)"
)
_LONGEST = 50 * 365 * 86_400


def seconds(text: str) -> float:
    if not re.fullmatch(rf"(?:{_AMOUNT}\s*)+", text := text.strip().lower()):
        raise ValueError("it must be a length of time, such as 30m, 2h or 1d")
    total = sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_AMOUNT, text))
    if not 1 <= total <= _LONGEST:
        raise ValueError("it must be from a second to fifty years")
    return float(total)


def moment(text: str, now: float, zone: tzinfo) -> float:
    """A date and time, in the zone unless it names another, or a length of time from now."""
    try:
        return now + seconds(text.removeprefix("in "))
    except ValueError:
        pass
    try:
        written = datetime.fromisoformat(text)
        if 2000 < written.year < 3000:
            return written.replace(tzinfo=written.tzinfo or zone).timestamp()
    except ValueError:
        pass
    raise ValueError("it must be a time such as 2027-03-28T07:30, or a wait such as 20m")


def after(cron: str, since: float, zone: tzinfo) -> float:
    from cronsim import CronSim, CronSimError

    try:
        if len(cron.split()) == 5:
            # In an hour that a change of clocks repeats, the first may be one that has gone by.
            times = CronSim(cron, datetime.fromtimestamp(since, zone))
            return next(time for time in map(datetime.timestamp, times) if time > since)
    except (CronSimError, StopIteration):
        pass
    raise ValueError("it must be five cron fields that come round, such as 30 7 * * 1-5")


def shown(time: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(time, zone):%a %Y-%m-%d %H:%M} ({zone})"
