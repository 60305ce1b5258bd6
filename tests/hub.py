"""A stand-in for the Hugging Face hub on the loopback address. It holds one file."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from napari_c2fnet.weights.backbones import Pin

REVISION = "1" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self, content):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.content, self.honours_ranges = content, True
        self.pin = Pin(REVISION, hashlib.sha256(content).hexdigest(), len(content))
        self.stalls_at = None
        """After so many bytes it sends nothing more, until `hang_up` is set."""
        self.hang_up = threading.Event()
        self.asked, self.starts = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.hang_up.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A cancelled download drops its connection."""


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """As the hub does, it sends the client on to its storage, and offers the Xet transport."""
        hub = self.server
        hub.asked.append(self.path)
        self.reply(302, {
            "Location": f"http://localhost:{hub.server_port}/storage",
            "X-Repo-Commit": REVISION,
            "X-Linked-Etag": f'"{hub.pin.sha256}"',
            "X-Linked-Size": hub.pin.size,
            "X-Xet-Hash": "2" * 64,
            "Link": f'<{hub.url}/xet-token>; rel="xet-auth"',
            "Content-Length": 0,
        })  # fmt: skip

    def do_GET(self):
        hub = self.server
        if self.path != "/storage":
            self.do_HEAD()
            return
        wanted = hub.honours_ranges and re.match(r"bytes=(\d+)-", self.headers.get("Range", ""))
        hub.starts.append(start := int(wanted[1]) if wanted else 0)
        self.reply(206 if wanted else 200, {"Content-Length": len(hub.content) - start})
        self.wfile.write(hub.content[start : hub.stalls_at])
        if hub.stalls_at:
            hub.hang_up.wait(60)

    def do_CONNECT(self):
        """As a proxy, it refuses."""
        self.reply(407, {})

    def reply(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass
