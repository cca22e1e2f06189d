"""A reverse proxy that ends TLS, as a hospital puts before the service."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import httpx2
import trustme

ADDRESS = "127.0.0.2"  # Not the one that a server trusts by default.


class Proxy(ThreadingHTTPServer):
    """Hands requests to each of `serve`'s servers in turn. Clients verify it with `trust`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.authority = trustme.CA()
        own, self.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
        self.authority.issue_cert("127.0.0.1").configure_cert(own)
        self.authority.configure_trust(self.trust)
        self.socket = own.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.address = f"https://127.0.0.1:{self.server_port}"
        self.onward = httpx2.HTTPTransport(local_address=ADDRESS)

    def serve(self, *servers):
        self.servers = cycle([server.address for server in servers])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.onward.close()


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        added = [("X-Forwarded-Proto", "https"), ("X-Forwarded-For", self.client_address[0])]
        reply = self.server.onward.handle_request(
            httpx2.Request(
                self.command,
                next(self.server.servers) + self.path,
                headers=[*self.headers.items(), *added],
                content=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            )
        )
        self.send_response_only(reply.status_code)
        for name, value in reply.headers.multi_items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.read())

    do_GET = do_POST = do_DELETE = forward
