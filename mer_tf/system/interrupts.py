"""A Ctrl-C that cannot be lost.

Python drops one that arrives in a destructor, and TensorFlow drops or renames some. So it is also
remembered, and raised again before anything takes its place as a result.
"""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

_pressed = threading.Event()


def check() -> None:
    if _pressed.is_set():
        raise KeyboardInterrupt


@contextlib.contextmanager
def remembered() -> Iterator[None]:
    """However the block ends after a Ctrl-C, it ends with `KeyboardInterrupt`."""

    def interrupt(*_: object) -> None:
        _pressed.set()
        raise KeyboardInterrupt

    def report(unraisable: Any) -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            earlier_hook(unraisable)

    # A shell's background job ignores Ctrl-C, and goes on doing so.
    is_heard = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_heard or threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier_hook, sys.unraisablehook = sys.unraisablehook, report
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = earlier_hook
        if _pressed.is_set():
            _pressed.clear()
            raise KeyboardInterrupt
