"""ports.py listen PORT... answers on each port that is free; ports.py probe ADDRESS PORT... prints those that answer.

A port is written as 80/tcp or 53/udp.
"""

import errno
import select
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 4.0


def parse(port: str) -> tuple[socket.socket, int]:
    number, protocol = port.split("/")
    return socket.socket(type={"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}[protocol]), int(number)


def listen(ports: list[str]) -> None:
    listeners = []
    for listener, number in map(parse, ports):
        try:
            listener.bind(("", number))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            continue
        if listener.type == socket.SOCK_STREAM:
            listener.listen()
        listeners.append(listener)
    while True:
        for listener in select.select(listeners, [], [])[0]:
            if listener.type == socket.SOCK_STREAM:
                listener.accept()[0].close()
            else:
                listener.sendto(*listener.recvfrom(64))


def answers(address: str, port: str) -> bool:
    client, number = parse(port)
    with client:
        client.settimeout(PATIENCE)
        try:
            client.connect((address, number))
            if client.type == socket.SOCK_DGRAM:
                client.send(b"hello")
                client.recv(64)
        except (TimeoutError, ConnectionRefusedError):
            return False
    return True


def probe(address: str, ports: list[str]) -> None:
    with ThreadPoolExecutor(len(ports)) as pool:
        answered = pool.map(lambda port: answers(address, port), ports)
        print(*(port for port, yes in zip(ports, answered) if yes))


if sys.argv[1] == "listen":
    listen(sys.argv[2:])
else:
    probe(sys.argv[2], sys.argv[3:])
