"""launch.py PROGRAM [ARGUMENT...]: runs an OpenStack program through its Python entry point.

The image leaves out the packages that hold these programs' scripts. The changes made here save time, and alter no answer.
"""

import functools
import queue
import sys
from importlib import metadata
from typing import Any


def keep_more_queries() -> None:
    """Neutron has more kinds of query than SQLAlchemy's cache holds, and compiling one costs more than running it."""
    import sqlalchemy

    sqlalchemy.create_engine = functools.partial(sqlalchemy.create_engine, query_cache_size=10_000)


def wake_on_replies() -> None:
    """oslo.messaging looks for a reply only every half second, and building one server takes a dozen calls."""
    from oslo_messaging import MessagingTimeout
    from oslo_messaging._drivers.amqpdriver import ReplyWaiters

    def get(waiters: Any, message_id: str, timeout: float | None) -> Any:
        try:
            return waiters._queues[message_id].get(timeout=timeout)
        except queue.Empty:
            raise MessagingTimeout(f"no reply to message {message_id}") from None

    ReplyWaiters.get = get


if __name__ == "__main__":
    # A service finds its settings by the name in argv[0].
    sys.argv = sys.argv[1:]
    program = metadata.entry_points(group="console_scripts")[sys.argv[0]].load()
    # Only now, so that the program has had eventlet patch the standard library first.
    keep_more_queries()
    wake_on_replies()
    sys.exit(program())
