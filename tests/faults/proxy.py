"""Stands before a real object store on loopback, and passes its requests on or spoils them."""

import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REFUSED = "refuse a request"
FAILED_LATE = "fail a request once it is done"
CUT_OFF = "cut a reply off"

_DENIAL = b"<Error><Code>AccessDenied</Code><Message>The harness says no.</Message></Error>"


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.store = HTTPConnection("127.0.0.1", self.server.store_port)
        with closing(self.store), suppress(ConnectionError):  # its client was killed
            super().handle()

    def relay(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionResetError
        fate = self.server.fate_of(f"{self.command} {self.path}")
        if fate != REFUSED:
            status, headers, content = self._ask_the_store(body)
        if fate in (REFUSED, FAILED_LATE):
            status, headers, content = 403, {"Content-Type": "application/xml"}, _DENIAL
        if fate == CUT_OFF:
            raise ConnectionResetError
        self.send_response_only(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay  # noqa: N815

    def _ask_the_store(self, body):
        with closing(self.store):  # which would drop a connection that lay idle
            self.store.request(self.command, self.path, body or None, dict(self.headers))
            reply = self.store.getresponse()
            headers = {_spelt(name): value for name, value in reply.getheaders()}
            return reply.status, headers, reply.read()


def _spelt(header):
    return header if header.lower().startswith("x-") else header.title()


@contextmanager
def proxy(store_port, fate_of):
    """Yields its own port. `fate_of` is asked of each request, and None lets that pass."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as server:
        server.store_port, server.fate_of = store_port, fate_of
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
