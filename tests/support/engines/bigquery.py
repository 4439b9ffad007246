import base64
import itertools
import json
import math
import urllib.error
import urllib.request
from pathlib import Path

from tests.support.bigquery.real import REAL_PROJECT, RealBigQuery
from tests.support.engines import Database
from tests.support.environments import python_bin
from tests.support.servers import Server, free_port

SUPPORT = Path(__file__).parents[1] / "bigquery"
PROJECT = REAL_PROJECT or "test-project"
TYPES = {
    "integer": "INTEGER",
    "decimal": "NUMERIC",
    "float": "FLOAT",
    "text": "STRING",
    "long_text": "STRING",
    "bytes": "BYTES",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "DATETIME",
}


def emulator_python():
    return python_bin("bqemulator") / "python"


class BigQueryEmulator(Server):
    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"BIGQUERY_EMULATOR_HOST": self.url}
        self.numbers = itertools.count()
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        rest = ["--rest-host", "127.0.0.1", "--rest-port", self.port]
        grpc = ["--grpc-host", "127.0.0.1", "--grpc-port", free_port()]
        self.storage_url = f"http://127.0.0.1:{grpc[-1]}"
        self.launch(
            [emulator_python(), SUPPORT / "run_emulator.py", "start", "--ephemeral", *rest, *grpc],
            env={"HOME": self.folder, "BQEMU_ENABLE_FORMAT_EXTENSIONS": "false", "TZ": "UTC"},
        )

    def authorization(self):
        return {}

    def get(self, path):
        with self.opener.open(f"{self.url}/bigquery/v2/projects/{PROJECT}/{path}") as reply:
            return json.load(reply)

    def insert(self, table, rows, spell):
        path = "datasets/{datasetId}/tables/{tableId}/insertAll".format(**table)
        records = json.loads(json.dumps([{"json": row} for row in rows], default=spell))
        reply = self.post(path, {"rows": records})
        assert not reply.get("insertErrors"), reply

    def post(self, path, body):
        request = urllib.request.Request(
            f"{self.url}/bigquery/v2/projects/{PROJECT}/{path}",
            json.dumps(body, default=spelled).encode(),
            {"Content-Type": "application/json"},
        )
        try:
            with self.opener.open(request) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as refusal:
            said = refusal.read().decode() + self.log.read_text(errors="replace")[-300:]
            raise AssertionError(said) from None


def spelled(value):
    """What JSON has no form for, as insertAll takes it."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else f"{value:f}"


def cell(value):
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


class BigQuery(Database):
    """One dataset. The emulator has no GEOGRAPHY, and only 38 digits of a BIGNUMERIC."""

    def __init__(self, servers, folder):
        super().__init__(servers, folder)
        self.server = servers.get(RealBigQuery if REAL_PROJECT else BigQueryEmulator)
        self.name = f"test{next(self.server.numbers)}"
        self.reference = {"projectId": PROJECT, "datasetId": self.name}
        self.server.post("datasets", {"datasetReference": self.reference})
        self.endpoint = f"bigquery://{PROJECT}/{self.name}"
        self.tables = []
        self.env = dict(self.server.env)

    def close(self):
        if REAL_PROJECT:
            self.server.drop(self.name)

    def execute(self, sql):
        query = {"query": sql, "useLegacySql": False, "defaultDataset": self.reference}
        job = self.server.post("jobs", {"configuration": {"query": query}})
        assert job["status"] == {"state": "DONE"}, job["status"]

    def create_from_fields(self, table, fields, rows=(), key=()):
        """`fields` are those of a TableSchema."""
        body = {"tableReference": self.reference | {"tableId": table}, "schema": {"fields": fields}}
        if key:
            body["tableConstraints"] = {"primaryKey": {"columns": list(key)}}
        self.server.post(f"datasets/{self.name}/tables", body)
        self.tables.append(table)
        names = [field["name"] for field in fields]
        if records := [dict(zip(names, map(cell, row), strict=True)) for row in rows]:
            self.server.insert(body["tableReference"], records, spelled)

    def create(self, table, columns, rows, key=()):
        fields = [
            {"name": name, "type": TYPES[kind], "mode": "REQUIRED" if name in key else "NULLABLE"}
            for name, kind in columns.items()
        ]
        self.create_from_fields(table, fields, rows, key)

    def run_script(self, path):
        self.execute(path.read_text("utf-8"))
        # The emulator's time travel sees what a script wrote only after a lone statement.
        for table in self.tables:
            self.execute(f"DELETE FROM `{table}` WHERE FALSE")


ENGINES = {"bigquery": BigQuery}
