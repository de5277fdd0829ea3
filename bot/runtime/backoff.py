"""How long to wait before trying again."""

import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

_HOUR = 3600


def backoff(failures: int, longest: float, first: float = 1) -> float:
    """Seconds: `first` when nothing had failed before, doubled for each earlier failure, and at most `longest`."""
    return min(first * 2.0 ** min(failures, 32), longest)


def retry_after(header: str, longest: float = _HOUR) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or a date to come. Otherwise None."""
    if header.isdecimal():
        return min(float(header), longest)
    with suppress(ValueError, OverflowError):
        if (date := parsedate_tz(header)) and (left := mktime_tz(date) - time.time()) > 0:
            return min(left, longest)
    return None
