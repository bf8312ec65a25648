"""The repository's own Git LFS store: the batch API and the basic transfer adapter."""

import hashlib
import json

_JSON = {"Content-Type": "application/vnd.git-lfs+json"}


def serve_lfs(folder, url, verb, route, content):
    """Status, headers and body. `url` is the store's address, and `route` lies below it."""
    if route == "/objects/batch":
        asked = json.loads(content)
        objects = [item | _action(folder, url, asked["operation"], item["oid"]) for item in asked["objects"]]
        return 200, _JSON, json.dumps({"objects": objects}).encode()
    if verb == "PUT":
        (folder / hashlib.sha256(content).hexdigest()).write_bytes(content)
        return 200, {}, b""
    file = folder / route.rpartition("/")[2]
    return (200, {}, file.read_bytes()) if file.is_file() else (404, _JSON, b'{"message": "Not Found"}')


def _action(folder, url, operation, oid):
    is_held = (folder / oid).is_file()
    if operation == "download" and not is_held:
        return {"error": {"code": 404, "message": "Object does not exist on the server"}}
    return {} if operation == "upload" and is_held else {"actions": {operation: {"href": f"{url}/objects/{oid}"}}}
