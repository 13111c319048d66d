"""Listens on ports, or finds out which of them answer. A port is written NUMBER/tcp, NUMBER/udp or ping.

reach.py listen PORT...
reach.py probe SOURCE ADDRESS,... PORT...: prints "ADDRESS PORT" for each that answers.
"""

import asyncio
import socket
import sys

PATIENCE_SECONDS = 4
RESEND_SECONDS = 0.8
KINDS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
# Type, code, checksum, id and number. With zeros for the last two, no answer comes back through Open vSwitch.
ECHO_REQUEST = bytes.fromhex("08 00 e5ca 1234 0001")
ECHO_REPLY = 0


def serve(listener: socket.socket) -> None:
    if listener.type == socket.SOCK_STREAM:
        listener.accept()[0].close()
    else:
        listener.sendto(*listener.recvfrom(100))


async def listen(ports: list[str]) -> None:
    for port in ports:
        number, protocol = port.split("/")
        listener = socket.socket(type=KINDS[protocol])
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, protocol == "tcp")
        listener.bind(("", int(number)))
        if protocol == "tcp":
            listener.listen()
        asyncio.get_running_loop().add_reader(listener, serve, listener)
    await asyncio.Future()


async def exchange(probe: socket.socket, port: str) -> None:
    """Sends a datagram again and again until it is answered."""
    while True:
        probe.send(ECHO_REQUEST)
        try:
            async with asyncio.timeout(RESEND_SECONDS):
                while True:
                    answer = await asyncio.get_running_loop().sock_recv(probe, 100)
                    # A raw socket also gets the IP header, and the other end's own pings.
                    if port != "ping" or answer[20] == ECHO_REPLY:
                        return
        except TimeoutError:
            pass


async def try_port(source: str, address: str, port: str) -> None:
    """Only silence counts as closed. A refusal shows that the packet got through, and ends the program."""
    number, _, protocol = port.partition("/")
    probe = socket.socket(type=KINDS[protocol]) if protocol else socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP)
    target = (address, int(number) if protocol else 0)
    with probe:
        probe.setblocking(False)
        probe.bind((source, 0))
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                if protocol == "tcp":
                    await asyncio.get_running_loop().sock_connect(probe, target)
                else:
                    probe.connect(target)
                    await exchange(probe, port)
        except TimeoutError:
            return
    print(address, port)


async def probe_all(source: str, addresses: str, *ports: str) -> None:
    await asyncio.gather(*(try_port(source, address, port) for address in addresses.split(",") for port in ports))


if __name__ == "__main__":
    asyncio.run(listen(sys.argv[2:]) if sys.argv[1] == "listen" else probe_all(*sys.argv[2:]))
