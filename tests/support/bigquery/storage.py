"""A loopback server that plays the Storage Read API for a ScriptedGoogle, and fails on cue.

Messages are those of Google's own library. The Avro schema follows
https://cloud.google.com/bigquery/docs/reference/storage#avro_schema_details; INTERVAL, which that
leaves out, and the padding of decimals follow others' recordings of the service."""

import base64
import io
import itertools
import re
import socketserver
import struct
import threading
import time
import traceback
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Context, Decimal
from json import dumps
from urllib.parse import quote

import fastavro
import h2.config
import h2.connection
import h2.events
import h2.exceptions
from google.cloud.bigquery_storage_v1 import types
from google.rpc import code_pb2

SERVICE = "/google.cloud.bigquery.storage.v1.BigQueryRead/"
SCALARS = {
    "STRING": "string",
    "BYTES": "bytes",
    "INTEGER": "long",
    "FLOAT": "double",
    "FLOAT64": "double",
    "BOOLEAN": "boolean",
    "DATE": {"type": "int", "logicalType": "date"},
    "TIME": {"type": "long", "logicalType": "time-micros"},
    "DATETIME": {"type": "string", "logicalType": "datetime"},
    "TIMESTAMP": {"type": "long", "logicalType": "timestamp-micros"},
    "JSON": {"type": "string", "sqlType": "JSON"},
    "GEOGRAPHY": {"type": "string", "sqlType": "GEOGRAPHY"},
}
DECIMALS = {"NUMERIC": (38, 9, 16), "BIGNUMERIC": (77, 38, 32)}  # precision, scale and bytes
INTERVAL = {"months": "int", "days": "int", "microseconds": "long"}


def avro_name(name):
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.A) else f"_{name.encode().hex()}"


def scale_of(field):
    return int(field.get("scale", 0)) if "precision" in field else DECIMALS[field["type"]][1]


def avro_type(field, names):
    """`names` are the records that the schema has so far."""
    kind = field["type"]
    if kind in SCALARS:
        return SCALARS[kind]
    if kind in DECIMALS:
        size = {"precision": int(field.get("precision", DECIMALS[kind][0]))}
        return {"type": "bytes", "logicalType": "decimal", "scale": scale_of(field)} | size
    if kind == "RECORD":
        names.append(name := f"__s_{len(names)}")
        members = [avro_field(each, names) for each in field["fields"]]
        return {"type": "record", "name": name, "fields": members}
    name, members = kind, INTERVAL
    if kind == "RANGE":
        element = field["rangeElementType"]["type"]
        name = f"RANGE_{element}"
        members = dict.fromkeys(("start", "end"), ["null", SCALARS[element]])  # noqa: RUF024
    if name in names:
        return f"google.sqlType.{name}"
    names.append(name)
    members = [{"name": member, "type": each} for member, each in members.items()]
    return {"type": "record", "namespace": "google.sqlType", "name": name, "fields": members}


def avro_field(field, names):
    kind = avro_type(field, names)
    by_mode = {"REPEATED": {"type": "array", "items": kind}, "REQUIRED": kind}
    kind = by_mode.get(field.get("mode"), ["null", kind])
    return {"name": avro_name(field["name"]), "displayName": field["name"], "type": kind}


def avro_schema(fields):
    return avro_type({"type": "RECORD", "fields": fields}, []) | {"name": "__root__"}


def micros_of(clock):
    hours, minutes, seconds = clock.lstrip("-").split(":")
    size = int((int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * 10**6)
    return -size if clock.startswith("-") else size


def interval_of(text):
    calendar, days, clock = text.split()
    years, months = map(int, calendar.lstrip("-").split("-"))
    months = (years * 12 + months) * (-1 if calendar.startswith("-") else 1)
    return {"months": months, "days": int(days), "microseconds": micros_of(clock)}


READERS = {
    "BYTES": base64.b64decode,
    "INTEGER": int,
    "TIMESTAMP": int,
    "FLOAT": float,
    "FLOAT64": float,
    "BOOLEAN": lambda text: text == "true",
    "DATE": lambda text: (date.fromisoformat(text) - date(1970, 1, 1)).days,
    "TIME": micros_of,
    "INTERVAL": interval_of,
}


def datum(field, cell):
    """What Avro encodes, for a cell as the REST API sends it."""
    kind = field["type"]
    if cell is None:
        return None
    if field.get("mode") == "REPEATED":
        return [datum(field | {"mode": "REQUIRED"}, item["v"]) for item in cell]
    if kind == "RECORD":
        return record_of(field["fields"], [item["v"] for item in cell["f"]])
    if kind == "RANGE":
        bounds = [None if each == "UNBOUNDED" else each for each in cell[1:-1].split(", ")]
        start, end = (datum(field["rangeElementType"], bound) for bound in bounds)
        return {"start": start, "end": end}
    if kind in DECIMALS:
        units = int(Decimal(cell).scaleb(scale_of(field), Context(prec=99)))
        return units.to_bytes(DECIMALS[kind][2], signed=True)
    return READERS.get(kind, str)(cell)


def record_of(fields, cells):
    pairs = zip(fields, cells, strict=True)
    return {avro_name(field["name"]): datum(field, cell) for field, cell in pairs}


def encode_rows(fields, rows):
    schema, encoded = fastavro.parse_schema(avro_schema(fields)), []
    for row in rows:
        fastavro.schemaless_writer(out := io.BytesIO(), schema, record_of(fields, row))
        encoded.append(out.getvalue())
    return encoded


def framed(message):
    data = type(message).serialize(message)
    return struct.pack(">BI", 0, len(data)) + data


def rows_reply(rows, claimed=None):
    return framed(
        types.ReadRowsResponse(
            avro_rows={"serialized_binary_rows": b"".join(rows)},
            row_count=len(rows) if claimed is None else claimed,
            stats={"progress": {"at_response_end": 0.5}},
        )
    )


@dataclass
class Answer:
    pieces: list  # of bytes
    # A status's name, or "no status", "reset", "hang up", "silence" or "not gRPC".
    ending: str = "OK"
    message: str = ""


def refusal(status, message="refused on cue"):
    return lambda _: Answer([], status, message)


def cut(share, ending):
    """A cue that sends only that share of the replies' bytes."""

    def send(answer):
        data = b"".join(answer.pieces)
        return Answer([data[: int(len(data) * share)]], ending, "cut on cue")

    return send


class Connection(socketserver.BaseRequestHandler):
    """Serves one call."""

    def handle(self):
        settings = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
        self.http = h2.connection.H2Connection(settings)
        self.http.initiate_connection()
        self.headers, self.body, self.stream = {}, b"", None
        try:
            with suppress(OSError, h2.exceptions.StreamClosedError):  # the client may hang up
                while not self.stream:
                    self.exchange()
                self.send(self.server.script.answer(self.headers, self.body))
        except Exception:
            self.server.script.google.errors.append(traceback.format_exc())

    def exchange(self):
        self.request.sendall(self.http.data_to_send())
        if not (data := self.request.recv(65536)):
            raise ConnectionError
        for event in self.http.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                self.headers = dict(event.headers)
            elif isinstance(event, h2.events.DataReceived):
                self.body += event.data
                self.http.acknowledge_received_data(len(event.data), event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                self.stream = event.stream_id

    def send_data(self, data):
        rest = memoryview(data)
        while rest:
            if not (room := self.http.local_flow_control_window(self.stream)):
                self.exchange()
                continue
            size = min(room, self.http.max_outbound_frame_size)
            self.http.send_data(self.stream, bytes(rest[:size]))
            self.request.sendall(self.http.data_to_send())
            rest = rest[size:]

    def send(self, answer):
        headers = [(":status", "200"), ("content-type", "application/grpc")]
        if answer.ending == "not gRPC":
            headers = [(":status", "503"), ("content-type", "text/html")]
        has_status = answer.ending in code_pb2.Code.keys()  # noqa: SIM118
        if answer.pieces or not has_status:
            self.http.send_headers(self.stream, headers)
            headers = []
        for piece in answer.pieces:
            self.send_data(piece)
        if has_status:
            headers.append(("grpc-status", str(code_pb2.Code.Value(answer.ending))))
            headers.append(("grpc-message", quote(answer.message)))
            self.http.send_headers(self.stream, headers, end_stream=True)
        elif answer.ending == "reset":
            self.http.reset_stream(self.stream, 2)
        elif answer.ending in ("no status", "not gRPC"):
            self.http.end_stream(self.stream)
        while answer.ending != "hang up":
            self.exchange()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64


class ScriptedStorage:
    def __init__(self, google):
        self.google = google
        self.sessions, self.reads, self.headers = [], [], []  # the requests
        self.streams = {}  # by name: encoded rows, or else an Answer to replay
        self.prepared = {}  # by table: an Answer for each stream, in place of its rows
        self.cues = defaultdict(deque)  # by method: functions that change an Answer, or None
        self.reply_rows, self.stream_rows, self.session_members = 200, 500, {}
        self.numbers = itertools.count()
        self.server = Server(("127.0.0.1", 0), Connection)
        self.server.script = self
        self.url = f"http://127.0.0.1:{self.server.server_address[1]}"
        self.endpoint = f"{google.endpoint}&storage_api_endpoint={self.url}"
        self.copy = f"{google.copy}&storage_api_endpoint={self.url}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def cue(self, method, *cues):
        self.cues[method].extend(cues)

    def answer(self, headers, body):
        assert (headers["content-type"], headers["te"]) == ("application/grpc", "trailers")
        assert struct.unpack(">BI", body[:5]) == (0, len(body) - 5)
        method = headers[":path"].removeprefix(SERVICE)
        with self.google.lock:
            self.headers.append(headers)
            cue = self.cues[method].popleft() if self.cues[method] else None
        token, tokens = headers.get("authorization", "").removeprefix("Bearer "), self.google.tokens
        if tokens is not None and tokens.get(token, 0) < time.monotonic():
            return Answer([], "UNAUTHENTICATED", f"Invalid token {token}")
        serve = {"CreateReadSession": self.create_session, "ReadRows": self.read_rows}[method]
        answer = serve(body[5:], headers["x-goog-request-params"])
        return cue(answer) if cue else answer

    def stored(self, path):
        *_, dataset, _, name = path.split("/")
        if dataset == "_results":
            return self.google.jobs[name]["fields"], self.google.jobs[name]["rows"]
        table = self.google.tables[name]
        assert table.resource.get("type", "TABLE") in ("TABLE", "SNAPSHOT")
        return table.fields, table.rows

    def create_session(self, message, route):
        request = types.CreateReadSessionRequest.deserialize(message)
        self.sessions.append(request)
        session, options = request.read_session, request.read_session.read_options
        assert route == f"read_session.table={quote(session.table, safe='')}"
        assert session.data_format == types.DataFormat.AVRO
        assert options.avro_serialization_options.enable_display_name_attribute
        fields, rows = self.stored(session.table)
        kept = [i for i, field in enumerate(fields) if field["name"] in options.selected_fields]
        assert len(kept) == len(options.selected_fields)
        fields = [fields[i] for i in kept]
        rows = encode_rows(fields, ([row[i] for i in kept] for row in rows))
        count = min(request.max_stream_count, -(-len(rows) // self.stream_rows))
        shares = self.prepared.get(session.table.split("/")[-1])
        shares = shares or [rows[i::count] for i in range(count)]
        streams = {f"sessions/s/streams/{next(self.numbers)}": share for share in shares}
        self.streams.update(streams)
        members = {
            "avro_schema": {"schema": dumps(avro_schema(fields))},
            "streams": [{"name": name} for name in streams],
            "estimated_total_bytes_scanned": sum(map(len, rows)),
        }
        return Answer([framed(types.ReadSession(members | self.session_members))])

    def read_rows(self, message, route):
        request = types.ReadRowsRequest.deserialize(message)
        self.reads.append(request)
        assert route == f"read_stream={quote(request.read_stream, safe='')}"
        rows = self.streams[request.read_stream]
        if isinstance(rows, Answer):
            assert not request.offset
            return rows
        assert request.offset <= len(rows)
        starts = range(request.offset, len(rows), self.reply_rows)
        return Answer([rows_reply(rows[start : start + self.reply_rows]) for start in starts])
