"""Keep the exception of a signal handler, such as KeyboardInterrupt, while SQLite runs a query.

sqlite3 replaces any exception in a SQL function with a generic error. The function cannot catch a
handler's exception, because the handler runs before the function's first statement.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def propagate_signal_exceptions() -> Iterator[None]:
    """Raise the first exception that a signal handler raised in the block, if there is one."""
    exceptions: list[BaseException] = []

    def call_handler(handler: Callable[..., object], *arguments: object) -> None:
        try:
            handler(*arguments)
        except BaseException as exception:
            exceptions.append(exception)
            raise

    with ExitStack() as stack:
        for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if callable(handler := signal.getsignal(number)):
                stack.callback(signal.signal, number, handler)
                signal.signal(number, partial(call_handler, handler))
        try:
            yield
        finally:
            if exceptions:
                raise exceptions[0] from None
