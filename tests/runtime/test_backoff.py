import time
from email.utils import formatdate

import pytest

from bot.runtime.backoff import retry_after


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("0", 0),
        ("-3", None),
        ("9" * 400, 3600),
        ("Sun, 06 Nov 1994 08:49:37 GMT", None),
        ("", None),
        ("soon", None),
    ],
)
def test_retry_after_is_kept_within_bounds(header, seconds):
    assert retry_after(header) == seconds


def test_retry_after_may_be_a_date():
    assert retry_after(formatdate(time.time() + 900, usegmt=True)) == pytest.approx(900, abs=60)
