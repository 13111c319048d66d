"""A Keystone on loopback that prints each sign-in, and refuses it."""
import http.server


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        print(self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
        self.send_error(401)


http.server.HTTPServer(("127.0.0.1", 5000), Handler).serve_forever()
