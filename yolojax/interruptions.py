"""Ctrl-C and SIGTERM, handled so that work is saved first. Handlers are always put back."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = number


@contextmanager
def handling(number: int, handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # No signal reaches the others.
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def shielding_children() -> AbstractContextManager[None]:
    """A process started inside inherits deafness to Ctrl-C, which is its parent's to handle."""
    return handling(signal.SIGINT, signal.SIG_IGN)


def unwinding_on_sigterm() -> AbstractContextManager[None]:
    """SIGTERM raises `Interrupted` inside, unless the program has a handler of its own."""

    def unwind(number: int, _: Any) -> None:
        # A scheduler often sends it twice, to the process and to its group.
        signal.signal(number, lambda *_: None)
        raise Interrupted(number)

    is_unhandled = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    return handling(signal.SIGTERM, unwind) if is_unhandled else nullcontext()


@contextmanager
def postponed() -> Iterator[Callable[[], int]]:
    """Both signals take effect only on leaving; a second Ctrl-C does so at once.

    Yields a function that tells which has arrived, or 0.
    """
    arrived: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in arrived:
            raise KeyboardInterrupt
        arrived.append(number)

    try:
        with ExitStack() as handlers:
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    handlers.enter_context(handling(number, note))
            yield lambda: arrived[0] if arrived else 0
    except Interrupted:
        if arrived:
            signal.raise_signal(arrived[0])
        raise
    if arrived:
        signal.raise_signal(arrived[0])
