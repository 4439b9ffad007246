"""A connector's records made by hand, with their schemas, in a file as `kcat -J` prints it."""

import json
from collections import Counter

from tests.e2e.verify.records import encoded, kcat_string
from tests.support.apply import apply
from tests.support.program import run, run_with_evidence

POSTGRES = {
    "name": "shop",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "topic.prefix": "shop",
}
RECORD_ID = "__cutover.id"
RUN_ID = "__debezium.context.runId"
ITEMS = {"id": "int32", "v": "string"}


def decimal(scale, precision=None):
    parameters = {"scale": str(scale)}
    if precision:
        parameters["connect.decimal.precision"] = str(precision)
    name = "org.apache.kafka.connect.data.Decimal"
    return {"type": "bytes", "name": name, "parameters": parameters}


def named(kind, name):
    return {"type": kind, "name": f"io.debezium.{name}"}


def struct(fields):
    members = [
        ({"type": kind} if isinstance(kind, str) else kind) | {"field": name}
        for name, kind in fields.items()
    ]
    return {"type": "struct", "fields": members}


def with_schema(fields, payload):
    return payload and {"schema": struct(fields), "payload": payload}


def envelope(op, before, after, source, fields=None):
    value = {"before": before, "after": after, "source": source, "op": op}
    if not fields:
        return value
    return with_schema({"before": struct(fields), "after": struct(fields), "op": "string"}, value)


def line(topic, partition, offset, key, value, headers=None, time=None):
    start = {"topic": topic, "partition": partition, "offset": offset}
    start |= {"ts": time} if time else {}
    start["headers"] = [str(part) for pair in (headers or {}).items() for part in pair]
    parts = (encoded(start)[:-1], kcat_string(encoded(key)), kcat_string(encoded(value)))
    return b'%s,"key":%s,"payload":%s}\n' % parts


def read_table(target, table):
    """Its columns' names and its rows."""
    if target.endpoint.startswith("bigquery:"):
        query = {"query": f"SELECT * FROM `{target.name}.{table}`", "useLegacySql": False}
        reply = target.server.post("queries", query)
        rows = [[cell["v"] for cell in row["f"]] for row in reply.get("rows", [])]
        return [field["name"] for field in reply["schema"]["fields"]], rows
    cursor = target.connection.execute(f"SELECT * FROM {table}")
    return [column[0] for column in cursor.description], cursor.fetchall()


class Topics:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "records.jsonl"
        self.offsets, self.lsn, self.config = Counter(), 1000, dict(POSTGRES)
        self.path.touch()

    def add(self, key, value, topic="shop.public.items", partition=0, **more):
        offset = self.offsets[topic, partition]
        self.offsets[topic, partition] += 1
        with self.path.open("ab") as file:
            file.write(line(topic, partition, offset, key, value, **more))
        return offset

    def source(self, table="items", schema="public"):
        """Of a new transaction."""
        self.lsn += 10
        sequence = json.dumps([str(self.lsn - 5), str(self.lsn)], separators=(",", ":"))
        place = {"txId": self.lsn, "lsn": self.lsn, "sequence": sequence}
        return {"schema": schema, "table": table, **place}

    def change(self, op, row, fields=ITEMS, key=("id",), before=None, source=None, **more):
        """A delete's `row` is its old one. With no `fields` there is no schema."""
        source = source or self.source()
        images = (row, None) if op == "d" else (before, row)
        named_key = {name: row[name] for name in key} if row and key else None
        if fields and named_key:
            named_key = with_schema({name: fields[name] for name in key}, named_key)
        more.setdefault("topic", f"shop.{source.get('schema')}.{source.get('table')}")
        return self.add(named_key, envelope(op, *images, source, fields), **more)

    def flags(self):
        config = self.folder / "connector.json"
        config.write_text(json.dumps(self.config))
        return "--input", config, "--records", self.path

    def apply(self, target, *flags, **options):
        return apply(target, *self.flags(), *flags, **options)

    def apply_so_far(self, target):
        """A delete with no key may lack its row, whose insert is yet to come."""
        outcome = run("apply", target.endpoint, "--until-caught-up", *self.flags(), env=target.env)
        is_waiting = outcome.code == 2 and "if the connector has more to send" in outcome.err
        assert outcome.code == 0 or is_waiting, outcome.err

    def verify(self, database, *tables):
        named = [word for table in tables for word in ("--table", f"{table}=shop.public.{table}")]
        flags = ("--db-dsn", database.endpoint, *self.flags(), *named)
        return run_with_evidence("verify", *flags, env=database.env)

    def assert_rows(self, target, rows, table="items", columns=("id", "v")):
        """Reads them with the database's own client, and compares them as text."""

        def texts(rows):
            return Counter(
                tuple(None if cell is None else str(cell) for cell in row) for row in rows
            )

        names, found = read_table(target, table)
        assert sorted(name.lower() for name in names) == sorted(name.lower() for name in columns)
        places = [[name.lower() for name in names].index(name.lower()) for name in columns]
        assert texts([row[place] for place in places] for row in found) == texts(rows)
