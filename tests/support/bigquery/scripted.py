"""A loopback server that plays BigQuery and Google's token services, and fails on cue.

It keeps jobs and serves their results by index, and refuses a request that lacks what the real
service needs. It evaluates no SQL but the list of columns: the emulator does that."""

import gzip
import json
import re
import ssl
import sys
import threading
import time
import traceback
from collections import defaultdict, deque
from contextlib import closing
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

NOW = "2030-01-02 03:04:05.678901+00"
NOW_MICROS = "1893553445678901"
LOCATION = "asia-northeast3"
PROJECT_PATH = "/bigquery/v2/projects/(?P<project>[^/]+)"
ROUTES = {
    "datasets": f"GET {PROJECT_PATH}/datasets",
    "tables": f"GET {PROJECT_PATH}/datasets/(?P<dataset>[^/]+)/tables",
    "table": f"GET {PROJECT_PATH}/datasets/(?P<dataset>[^/]+)/tables/(?P<table>[^/]+)",
    "policies": f"GET {PROJECT_PATH}/datasets/[^/]+/tables/[^/]+/rowAccessPolicies",
    "delete": f"DELETE {PROJECT_PATH}/datasets/(?P<dataset>[^/]+)/tables/(?P<table>[^/]+)",
    "insert": f"POST {PROJECT_PATH}/jobs",
    "job": f"GET {PROJECT_PATH}/jobs/(?P<job>[^/]+)",
    "results": f"GET {PROJECT_PATH}/queries/(?P<job>[^/]+)",
}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes
    kind: str = "other"  # a route, "page" or "summary" for results, or "clock" for that job's calls
    names: dict = field(default_factory=dict)
    time: float = field(default_factory=time.monotonic)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    damage: str | None = None  # "cut", "cut quietly" (with a length that agrees) or "dropped"


def refusal(status, reason=None, message="refused on cue", **headers):
    errors = {"errors": [{"reason": reason, "message": message}]} if reason else {}
    return Reply({"error": {"code": status, "message": message, **errors}}, status, headers)


def damaged(how):
    """A cue under which the request takes effect, and its reply is damaged."""
    return lambda serve: Reply(serve().body, damage=how)


def altered(**members):
    """A cue that replaces members of the reply."""
    return lambda serve: Reply(serve().body | members)


@dataclass
class Table:
    fields: list
    rows: list  # of the cells' "v"
    resource: dict


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        reply = self.server.script.answer(request)
        self.close_connection = reply.damage in ("cut", "dropped")
        if reply.damage == "dropped":
            return
        text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
        data, headers = text.encode(), reply.headers
        if reply.damage == "cut quietly":
            data = data[: len(data) * 2 // 3]
        if self.server.script.compresses and "gzip" in self.headers.get("Accept-Encoding", ""):
            data, headers = gzip.compress(data, 1), headers | {"Content-Encoding": "gzip"}
        self.send_response(reply.status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if reply.damage == "cut" else data)

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_):
        pass


class QuietServer(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # the client may hang up
            self.script.errors.append(traceback.format_exc())


class ScriptedGoogle:
    """The project is "p", and its dataset "d"."""

    def __init__(self, certificate=None):
        self.tables, self.jobs, self.requests, self.errors = {}, {}, [], []
        self.cues = defaultdict(deque)  # by kind of request
        self.handlers = {}  # by path, for all that is not BigQuery
        self.tokens = None  # once a dict, BigQuery needs one of them: each with when it lapses
        self.outcomes = deque()  # members for the next jobs that read tables, once they are done
        self.page_rows, self.page_seconds, self.polls, self.compresses = 100_000, 0, 0, True
        self.policies = []  # of row access, on every table; or "forbidden"
        self.relay_to = None  # the emulator, or the real project, if it answers in place of this
        self.pages_in_flight = self.most_pages_in_flight = 0
        self.lock = threading.Lock()
        self.server = QuietServer(("127.0.0.1", 0), Handler)
        self.server.script = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http{'s' if certificate else ''}://{self.host}"
        self.endpoint = f"bigquery://p/d?api_endpoint={self.url}"
        self.copy = f"bigquery://q/d?api_endpoint={self.url}"  # a project with equal tables
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        assert not self.errors, self.errors[0]

    def add_table(self, name, fields, rows, **resource):
        """`fields` maps names to types, or to the rest of a TableFieldSchema."""
        self.tables[name] = Table(schema_fields(fields), rows, resource)

    def cue(self, kind, *cues):
        """Each cue takes one request: a Reply, a function like `damaged`, or None to let it by."""
        self.cues[kind].extend(cues)

    def seen(self, kind):
        return [request for request in self.requests if request.kind == kind]

    def queries(self):
        """The configurations of the jobs that read tables."""
        return [job["query"] for job in self.jobs.values() if not job["is_clock"]]

    def new_token(self, seconds=3600):
        with self.lock:
            token = f"ya29.canary-token-{len(self.tokens)}"
            self.tokens[token] = time.monotonic() + seconds
        return token

    def classify(self, request):
        for route, pattern in ROUTES.items():
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                request.names = {name: unquote(text) for name, text in found.groupdict().items()}
                request.kind = route
                if route == "results":
                    request.kind = "summary" if request.query["maxResults"] == "0" else "page"
                job = self.jobs.get(request.names.get("job"), {})
                if job.get("is_clock") or b"CURRENT_TIMESTAMP" in request.body:
                    request.kind = "clock"
                return getattr(self, f"serve_{route}")
        return self.handlers.get(request.path, lambda _: refusal(404))

    def answer(self, request):
        handler = self.classify(request)
        with self.lock:
            self.requests.append(request)
            cue = self.cues[request.kind].popleft() if self.cues[request.kind] else None

        def serve():
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            needs_token = self.tokens is not None and request.kind != "other"
            if needs_token and self.tokens.get(token, 0) < time.monotonic():
                request.kind = "unauthorised"
                return refusal(401, "authError", f"Invalid Credentials: {token}")
            reply = self.relay(request) if self.relay_to else handler(request)
            return reply if isinstance(reply, Reply) else Reply(reply)

        return cue if isinstance(cue, Reply) else cue(serve) if cue else serve()

    def relay(self, request):
        url = urlsplit(self.relay_to.url)
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        headers = {"Content-Type": request.headers.get("Content-Type", "application/json")}
        with closing(connect(url.netloc)) as connection:
            path = f"{request.path}?{urlencode(request.query)}"
            connection.request(
                request.method, path, request.body, headers | self.relay_to.authorization()
            )
            reply = connection.getresponse()
            return Reply(reply.read().decode(), reply.status)

    def serve_datasets(self, request):
        return {"datasets": [{"datasetReference": {"datasetId": "d"}}]}

    def serve_tables(self, request):
        if request.names["dataset"] != "d":
            return refusal(404, "notFound")
        start = int(request.query.get("pageToken", "&=0")[2:])
        items = [
            {"tableReference": {"tableId": name}, "type": table.resource.get("type", "TABLE")}
            for name, table in self.tables.items()
        ]
        more = {"nextPageToken": f"&={start + 2}"} if start + 2 < len(items) else {}
        return {"tables": items[start : start + 2], **more}

    def serve_table(self, request):
        table = self.tables.get(request.names["table"])
        if not table or request.names["dataset"] != "d":
            return refusal(404, "notFound")
        return {"type": "TABLE", "schema": {"fields": table.fields}} | table.resource

    def serve_policies(self, request):
        if self.policies == "forbidden":
            return refusal(403, "accessDenied")
        return {"rowAccessPolicies": self.policies} if self.policies else {}

    def serve_delete(self, request):
        return Reply("", 204)

    def select(self, sql):
        if "CURRENT_TIMESTAMP" in sql:
            return schema_fields({"f0_": "TIMESTAMP"}), [[NOW_MICROS]]
        listed, name = re.match(r"SELECT (.*?) FROM .*?`d`\.`(.*?)`", sql, re.S).groups()
        table = self.tables[name]
        names = [each["name"] for each in table.fields]
        wanted = names if listed in ("*", "1") else re.findall(r"`([^`]+)`(?:, |$)", listed)
        indexes = [names.index(name) for name in wanted]
        return [table.fields[i] for i in indexes], [[row[i] for i in indexes] for row in table.rows]

    def serve_insert(self, request):
        name, query = request.json["jobReference"]["jobId"], request.json["configuration"]["query"]
        assert query["useLegacySql"] is False
        if name in self.jobs:
            return refusal(409, "duplicate", f"Already Exists: Job p:{LOCATION}.{name}")
        fields, rows = self.select(query["query"])
        if request.json["configuration"].get("dryRun"):
            kind = "SCRIPT" if ";" in query["query"] else "SELECT"
            statistics = {"query": {"statementType": kind, "schema": {"fields": fields}}}
            return {"status": {"state": "DONE"}, "statistics": statistics}
        is_clock = request.kind == "clock"
        self.jobs[name] = {
            "query": query,
            "fields": fields,
            "rows": rows,
            "is_clock": is_clock,
            "polls": 0 if is_clock else self.polls,
            "outcome": self.outcomes.popleft() if self.outcomes and not is_clock else {},
        }
        return self.job_resource(name)

    def job_resource(self, name):
        job = self.jobs[name]
        job["polls"] -= 1
        running = {"status": {"state": "RUNNING"}}
        state = running if job["polls"] >= 0 else {"status": {"state": "DONE"}} | job["outcome"]
        result = {"projectId": "p", "datasetId": "_results", "tableId": name}
        return {
            "jobReference": {"jobId": name, "location": LOCATION},
            "configuration": {"query": {"destinationTable": result} | job["query"]},
        } | state

    def knows_job(self, request):
        return request.names["job"] in self.jobs and request.query.get("location") == LOCATION

    def serve_job(self, request):
        if not self.knows_job(request):
            return refusal(404, "notFound")
        return self.job_resource(request.names["job"])

    def serve_results(self, request):
        if not self.knows_job(request):
            return refusal(404, "notFound")
        job = self.jobs[request.names["job"]]
        assert job["polls"] < 0 and "status" not in job["outcome"]
        assert request.query["formatOptions.useInt64Timestamp"] == "true"
        if request.kind == "page" and self.page_seconds:
            self.take_time()
        start = int(request.query["startIndex"])
        end = start + min(int(request.query["maxResults"]), self.page_rows)
        rows = [{"f": [{"v": cell} for cell in row]} for row in job["rows"][start:end]]
        return {
            "schema": {"fields": job["fields"]},
            **({"pageToken": "opaque"} if end < len(job["rows"]) else {}),
            **({"rows": rows} if rows else {}),
            "totalRows": str(len(job["rows"])),
            "jobComplete": True,
        }

    def take_time(self):
        with self.lock:
            self.pages_in_flight += 1
            self.most_pages_in_flight = max(self.most_pages_in_flight, self.pages_in_flight)
        time.sleep(self.page_seconds)
        with self.lock:
            self.pages_in_flight -= 1


def schema_fields(fields):
    return [
        {"name": name} | ({"type": kind} if isinstance(kind, str) else kind)
        for name, kind in fields.items()
    ]


def failed(reason, message="failed on cue"):
    """An outcome of a job."""
    return {"status": {"state": "DONE", "errorResult": {"reason": reason, "message": message}}}
