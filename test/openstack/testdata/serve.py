"""Says the node's name and edition: over HTTP on 8080 and 8081, and to any datagram on port 53."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ANSWER = f"{socket.gethostname().split('.')[0]} {Path('/etc/edition').read_text()}".encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        # A request that is under way when the service stops then fails.
        time.sleep(0.3)
        self.send_response(200)
        self.send_header("Content-Length", str(len(ANSWER)))
        self.end_headers()
        self.wfile.write(ANSWER)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    def server_bind(self) -> None:
        # The standard one looks up the host's name, and the lab has no name server.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)


def main() -> None:
    datagrams = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    datagrams.bind(("", 53))
    for port in (8081, 8080):
        threading.Thread(target=Server(("", port), Handler).serve_forever).start()
    while True:
        datagrams.sendto(ANSWER, datagrams.recvfrom(256)[1])


main()
