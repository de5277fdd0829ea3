"""Gives freed memory back to the system.

glibc returns only the end of its heap. Buffers for TLS and compression are large and short-lived, and the small objects
that outlive them leave holes too small for the next one. So the heap grows under churn, and stays large after a storm.
"""

import asyncio
import ctypes

_EVERY = 10  # Seconds.


def trim() -> bool:
    """Whether any was returned. Other C libraries have no such call."""
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    return bool(malloc_trim and malloc_trim(ctypes.c_size_t(0)))


async def keep_trimming() -> None:
    while True:
        await asyncio.sleep(_EVERY)
        trim()
