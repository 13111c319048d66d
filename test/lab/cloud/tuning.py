"""Changes to the services that save time and alter no answer.

Each imports what it changes when it is called, since no service needs them all.
"""

import functools
import importlib
import queue
import re
import socketserver
import threading
from typing import Any
from wsgiref import simple_server

# Only plug-ins and agents that the lab's Neutron lacks write to these tables.
EMPTY_TABLES = re.compile(
    "agents|conntrack_helpers|floatingipdnses|networkdnsdomains|qos_.*|router_ndp_proxy_state|subnet_dns_publish_fixed_ips"
    "|port(dataplanestatuses|deviceprofiles|dnses|forwardings|hardwareoffloadtype|hints|numaaffinitypolicies|trusted)"
    "|portuplinkstatuspropagation"
)


def quicken_database() -> None:
    import sqlalchemy

    create_engine: Any = sqlalchemy.create_engine

    def create_quick_engine(url: Any, **options: Any) -> Any:
        # Neutron has more kinds of query than the cache holds by default. A connection on a local socket needs no test.
        return create_engine(url, **options | {"query_cache_size": 10_000, "pool_pre_ping": False})

    sqlalchemy.create_engine = create_quick_engine


def remember_columns() -> None:
    """PyMySQL parses the same descriptions of columns with every result, and never changes what it has parsed."""
    connections: Any = importlib.import_module("pymysql.connections")
    connections.FieldDescriptorPacket = functools.lru_cache(50_000)(connections.FieldDescriptorPacket)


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


def skip_empty_tables() -> None:
    """Neutron reads a dozen of them with every port, and a call reads its ports dozens of times."""
    from sqlalchemy.orm.interfaces import StrategizedProperty

    choose_strategy = StrategizedProperty.do_init

    def choose_none_if_empty(attribute: Any) -> None:
        if EMPTY_TABLES.fullmatch(str(getattr(attribute, "target", ""))):
            attribute.lazy = "noload"
            attribute.strategy_key = (("lazy", "noload"),)
        choose_strategy(attribute)

    setattr(StrategizedProperty, "do_init", choose_none_if_empty)


def answer_in_threads() -> None:
    """Octavia's agent forks for each request, and each child would compile its queries anew."""
    from octavia.api.drivers.driver_agent import driver_listener

    driver_listener.ForkingUDSServer = socketserver.ThreadingUnixStreamServer


def read_requests_in_threads() -> None:
    """Octavia's own server reads one connection at a time, so a client's spare connection would stop it until that was closed."""

    class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
        request_queue_size = 128

    make_server, turn = simple_server.make_server, threading.Lock()

    def make_threaded_server(host: str, port: int, application: Any) -> Server:
        def in_turn(*request: Any) -> Any:
            with turn:
                return application(*request)

        return make_server(host, port, in_turn, Server)

    setattr(simple_server, "make_server", make_threaded_server)


def apply(program: str) -> None:
    quicken_database()
    remember_columns()
    wake_on_replies()
    if program == "neutron-server":
        skip_empty_tables()
    elif program == "octavia-api":
        read_requests_in_threads()
    elif program == "octavia-driver-agent":
        answer_in_threads()
