"""HTTP servers on loopback that answer as a test tells them to."""

import contextlib
import select
import socket
import ssl
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        status, data, headers = (*self.server.reply(request), {})[:3]
        self.send_response(status)
        if self.command == "CONNECT" and status == 200:
            self.end_headers()
            return self.tunnel()
        data = data.encode() if isinstance(data, str) else data
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = answer

    def tunnel(self):
        port = int(self.path.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as target, contextlib.suppress(OSError):
            other = {target: self.connection, self.connection: target}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(reply, certificate=None):
    """`reply(request)` returns a status, a body and perhaps headers. CONNECT with 200 tunnels."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.reply, server.requests = reply, []
        server.url = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
