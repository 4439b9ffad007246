"""A loopback server that plays Cloud Storage and Secret Manager. DVT's own Google client reads and
writes through it too, which keeps it honest."""

import base64
import email
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PAGE = 2


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.answer(self, url.path, dict(parse_qsl(url.query)), body)
        if status >= 400:
            reply = {"error": {"code": status, "message": reply}}
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass


class Cloud(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {}  # by (bucket, name)
        self.secrets = {}  # by (project, name): the text, or an HTTP status
        host = f"127.0.0.1:{self.server_port}"
        self.env = {"GCE_METADATA_HOST": host, "GCE_METADATA_IP": host}
        self.env |= dict.fromkeys(
            ("STORAGE_EMULATOR_HOST", "CUTOVER_SECRET_MANAGER_URL"), f"http://{host}"
        )
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, request, path, query, body):
        if found := re.fullmatch("/v1/projects/(.+)/secrets/(.+)/versions/latest:access", path):
            secret = self.secrets.get(found.groups(), 404)
            if isinstance(secret, int):
                return secret, "no such secret for you"
            return 200, {"payload": {"data": base64.b64encode(secret.encode()).decode()}}
        found = re.fullmatch("(/upload|/download)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?", path)
        if not found:
            return 404, "no such path"
        prefix, bucket, name = found.groups()
        if prefix == "/upload":
            return self.upload(request, bucket, query, body)
        if not name:
            return self.list_objects(bucket, query)
        key = (bucket, unquote(name))
        if key not in self.objects:
            return 404, "No such object"
        if request.command == "DELETE":
            del self.objects[key]
            return 204, b""
        return 200, self.objects[key] if query.get("alt") == "media" else {"name": key[1]}

    def upload(self, request, bucket, query, body):
        name = query.get("name")
        if query["uploadType"] == "multipart":
            header = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
            parts = email.message_from_bytes(header + body).get_payload()
            name, body = (
                json.loads(parts[0].get_payload())["name"],
                parts[1].get_payload(None, True),
            )
        self.objects[bucket, name] = body
        return 200, {"bucket": bucket, "name": name}

    def resource(self, bucket, name):
        return {"name": name, "size": str(len(self.objects[bucket, name])), "generation": "1"}

    def list_objects(self, bucket, query):
        prefix, start = query.get("prefix", ""), int(query.get("pageToken", 0))
        names = sorted(n for b, n in self.objects if b == bucket and n.startswith(prefix))
        if query.get("delimiter") == "/":
            names = [name for name in names if "/" not in name[len(prefix) :]]
        page = {"items": [self.resource(bucket, name) for name in names[start : start + PAGE]]}
        return 200, page | ({"nextPageToken": str(start + PAGE)} if names[start + PAGE :] else {})
