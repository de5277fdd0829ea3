import platform

import pytest

from bot.runtime.heap import trim


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked")
def test_holes_between_live_objects_are_returned():
    blocks = [bytes([1]) * 40_000 for _ in range(200)]
    del blocks[::2]
    assert trim()
