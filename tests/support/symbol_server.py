"""A small HTTP server that gives the replies that a test sets, and misbehaves on request.

A reply is a file's bytes, or a status, a body and headers, or "stall". A list holds the replies to
successive requests, and its last is repeated.
"""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Stuck(bytes):
    """A reply that stalls half way."""


def unmarked(body):
    """A reply that only the end of the connection ends."""
    return 200, body, {"Content-Length": None}


def chunked(body):
    framed = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    return 200, framed, {"Content-Length": None, "Transfer-Encoding": "chunked"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        path = self.requestline.split()[1]  # self.path would hide a doubled slash
        self.close_connection = True
        self.server.asked.append(path)
        self.server.headers.append(self.headers)
        reply = self.server.replies.get(path, self.server.otherwise)
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        self.server.is_asked.set()
        if reply == "stall":
            self.server.ending.wait()
            return
        is_stuck = isinstance(reply, Stuck)
        if is_stuck:
            reply = 200, reply[:len(reply) // 2], {"Content-Length": len(reply)}
        status, body, headers = (200, reply, {}) if isinstance(reply, bytes) else reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Connection": "close", **headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # the client may refuse a reply by its headers
            self.wfile.write(body)
        if is_stuck:
            self.server.is_stuck.set()
            self.server.ending.wait()

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.otherwise = {}, (404, b"not here", {})
        server.asked, server.headers = [], []
        server.ending, server.is_stuck, server.is_asked = (threading.Event() for _ in range(3))
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.ending.set()
            server.shutdown()


def cached_files(cache):
    """The downloads in a cache, without its notes of what servers lack."""
    return [path for path in cache.rglob("*") if path.is_file() and path.parent.name != ".misses"]
