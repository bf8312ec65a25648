"""A Git LFS server on loopback: the batch API and the basic transfer adapter."""

import hashlib
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.body())
        if not self.path.endswith("/objects/batch"):
            self.answer(404, {"message": "Not found"})
        elif self.server.status != 200:
            self.answer(self.server.status, {"message": "Not now"})
        else:
            objects = [item | self.action(asked["operation"], item["oid"]) for item in asked["objects"]]
            self.answer(200, {"objects": objects})

    def action(self, operation, oid):
        is_held = oid in self.server.objects
        if operation == "download" and not is_held:
            return {"error": {"code": 404, "message": "Object does not exist"}}
        if operation == "upload" and is_held:
            return {}
        return {"actions": {operation: {"href": f"{self.server.url}/{oid}"}}}

    def do_PUT(self):
        content = self.body()
        self.server.objects[hashlib.sha256(content).hexdigest()] = content
        self.answer(200, {})

    def do_GET(self):
        self.answer(200, self.server.objects[self.path[1:]])

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def answer(self, status, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@contextmanager
def lfs_server():
    """Its `objects` are contents by id. A `status` other than 200 is the answer to every batch."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.objects, server.status, server.url = {}, 200, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
