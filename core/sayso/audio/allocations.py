"""A limit on what FFmpeg may allocate at once.

A few bytes of an MP4 header can claim millions of samples, and FFmpeg indexes them all before it returns: gigabytes,
and seconds. Its own remedy is `av_max_alloc`, which PyAV does not expose.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import av._core

_OUR_LIMIT = 8 << 20
_USUAL_LIMIT = 2**31 - 1

_set_limit = ctypes.CDLL(av._core.__file__).av_max_alloc  # found in the libavutil that PyAV is linked with
_set_limit.argtypes, _set_limit.restype = [ctypes.c_size_t], None
_lock = threading.Lock()
_readers = 0


@contextmanager
def small_allocations() -> Iterator[None]:
    """The limit is the whole process's, so it is lifted when no file is open: the host may use PyAV for video."""
    _count(1)
    try:
        yield
    finally:
        _count(-1)


def _count(change: int) -> None:
    global _readers
    with _lock:
        _readers += change
        _set_limit(_OUR_LIMIT if _readers else _USUAL_LIMIT)
