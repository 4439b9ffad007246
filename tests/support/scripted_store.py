"""One bucket, served as S3 or as Cloud Storage, whose replies a test can change."""

import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, quote_plus, unquote, urlsplit

from tests.support.bigquery.scripted import QuietServer

PAGE = 2


@dataclass
class Request:
    kind: str  # "stat", "list", "get", or the path of anything else
    key: str
    query: dict
    headers: object
    body: bytes


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # one that is None is left out
    sent: int | None = None  # bytes of the body, before the connection closes


@dataclass
class Stored:
    data: bytes
    version: str
    encoding: str | None


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        reply = self.server.answer(self)
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: reply.sent])

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


class ScriptedStore(QuietServer):
    def __init__(self, scheme):
        super().__init__(("127.0.0.1", 0), Handler)
        self.is_s3, self.url = scheme == "s3", f"{scheme}://b"
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.env = dict.fromkeys(("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST"), self.address)
        self.objects, self.requests, self.versions = {}, [], 0
        self.honours_conditions = self.honours_ranges = True
        self.scripts = {}  # by kind: script(request, number from 1, serve) gives the reply
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def put(self, key, content, encoding=None):
        self.versions += 1
        data = content.encode() if isinstance(content, str) else content
        self.objects[key] = Stored(data, str(self.versions), encoding)
        return f"{self.url}/{key}"

    def seen(self, kind):
        return [request for request in self.requests if request.kind == kind]

    def refusal(self, status, code, **headers):
        if self.is_s3:
            body = f"<Error><Code>{code}</Code><Message>on cue</Message></Error>"
        else:
            body = json.dumps({"error": {"code": status, "message": code}})
        return Reply(status, body.encode(), headers)

    def answer(self, handler):
        url = urlsplit(handler.path)
        query = dict(parse_qsl(url.query))
        found = re.fullmatch("(?:/b|/storage/v1/b/b/o)(?:/(.*))?", url.path)
        key = unquote(found[1] or "") if found else ""
        is_stat = handler.command == "HEAD" if self.is_s3 else "alt" not in query
        kind = url.path if not found else "list" if not key else "stat" if is_stat else "get"
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        request = Request(kind, key, query, handler.headers, body)
        self.requests.append(request)
        if kind in self.scripts:
            return self.scripts[kind](request, len(self.seen(kind)), lambda: self.serve(request))
        return self.serve(request)

    def serve(self, request):
        if request.kind == "list":
            return self.serve_page(request.query)
        if request.key not in self.objects:
            return self.refusal(404, "NoSuchKey")
        stored = self.objects[request.key]
        if request.kind == "get":
            return self.serve_bytes(request, stored)
        if self.is_s3:
            return Reply(200, stored.data, self.headers_of(stored))
        return Reply(200, json.dumps(self.resource(request.key)).encode())

    def headers_of(self, stored):
        if self.is_s3:
            return {"ETag": f'"{stored.version}"', "Content-Encoding": stored.encoding}
        return {"x-goog-generation": stored.version, "Content-Encoding": stored.encoding}

    def resource(self, key):
        stored = self.objects[key]
        resource = {"name": key, "size": str(len(stored.data)), "generation": stored.version}
        return resource | {"contentEncoding": stored.encoding}

    def serve_bytes(self, request, stored):
        wanted = request.headers.get("If-Match", "").strip('"')
        wanted = request.query.get("ifGenerationMatch", wanted)
        if self.honours_conditions and wanted not in ("", stored.version):
            return self.refusal(412, "PreconditionFailed")
        headers = self.headers_of(stored)
        accepts_gzip = "gzip" in request.headers["Accept-Encoding"]
        if stored.encoding and not self.is_s3 and not accepts_gzip:
            return Reply(200, gzip.decompress(stored.data), headers | {"Content-Encoding": None})
        if "Range" not in request.headers or not self.honours_ranges:
            return Reply(200, stored.data, headers)
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        body = stored.data[first : last + 1]
        headers["Content-Range"] = f"bytes {first}-{first + len(body) - 1}/{len(stored.data)}"
        return Reply(206, body, headers)

    def serve_page(self, query):
        start = int(query.get("continuation-token", query.get("pageToken", "+/0"))[2:])
        keys = sorted(key for key in self.objects if key.startswith(query.get("prefix", "")))
        token = f"+/{start + PAGE}" if keys[start + PAGE :] else None
        items = [self.resource(key) for key in keys[start : start + PAGE]]
        if not self.is_s3:
            return Reply(200, json.dumps({"items": items, "nextPageToken": token}).encode())
        text = '<?xml version="1.0"?><ListBucketResult>'
        text += f"<IsTruncated>{'true' if token else 'false'}</IsTruncated>"
        for item in items:
            text += f"<Contents><Key>{quote_plus(item['name'])}</Key><Size>{item['size']}</Size>"
            text += f"<ETag>&quot;{item['generation']}&quot;</ETag></Contents>"
        text += f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
        return Reply(200, f"{text}<EncodingType>url</EncodingType></ListBucketResult>".encode())
