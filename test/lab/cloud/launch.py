"""launch.py PROGRAM [ARGUMENT...]: runs an OpenStack program through its Python entry point.

The image leaves out the packages that hold these programs' scripts. The changes made here save time, and alter no answer.
"""

import queue
import sys
import time
from importlib import metadata
from typing import Any

LOCK_WAIT_TIMEOUT = 1205
LOCK_SECONDS = 10


def execute_without_blocking(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
    """Waits for a row's lock by trying again, and lets other green threads run meanwhile, since one of them may hold it.

    The database driver in C is much the cheapest, but would stop the whole process while it waited. The services take the last
    error for a deadlock, and begin their transaction again.
    """
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            cursor.execute(f"SET STATEMENT innodb_lock_wait_timeout = 0 FOR {statement}", parameters)
            return True
        except cursor.connection.OperationalError as error:
            if error.args[0] != LOCK_WAIT_TIMEOUT or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def quicken_database() -> None:
    import sqlalchemy

    create_engine = sqlalchemy.create_engine

    def create_quick_engine(url: Any, **options: Any) -> Any:
        # Neutron has more kinds of query than the cache holds by default. A connection on a local socket needs no test.
        engine = create_engine(url, **options | {"query_cache_size": 10_000, "pool_pre_ping": False})
        sqlalchemy.event.listen(engine, "do_execute", execute_without_blocking)
        return engine

    sqlalchemy.create_engine = create_quick_engine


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
    quicken_database()
    wake_on_replies()
    sys.exit(program())
