"""Stands in for a machine config server: serves POOL.ign from its directory, and logs who asked."""

import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

HERE = Path(__file__).parent
POOLS = {"/config/master": "master.ign", "/config/worker": "worker.ign"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if path not in POOLS:
            self.send_error(404)
            return
        with (HERE / "requests.log").open("a") as log:
            print(self.client_address[0], self.headers["Host"] + path, file=log)
        config = (HERE / POOLS[path]).read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(config)))
        self.end_headers()
        self.wfile.write(config)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(HERE / "tls.crt", HERE / "tls.key")
server = ThreadingHTTPServer(("", 22623), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
