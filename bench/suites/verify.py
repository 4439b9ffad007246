"""A topic of Debezium's JSON against its table. The floor is to read both and do nothing."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg

from bench.measure import Bench, Command, copy_binary, cutover, measure
from tests.support.kafka import KafkaServer

ROWS = 2_000_000
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "version": 1}
COLUMNS: dict[str, dict[str, Any]] = {
    "order_id": {"type": "int64"},
    "customer_id": {"type": "int32"},
    "customer_name": {"type": "string"},
    "order_ts": {"type": "int64", "name": "io.debezium.time.MicroTimestamp", "version": 1},
    "total_amount": {"type": "bytes", **DECIMAL}
    | {"parameters": {"scale": "2", "connect.decimal.precision": "12"}},
    "coupon_code": {"type": "string"},
    "status": {"type": "string"},
    "note": {"type": "string"},
}
SOURCE = {
    "version": "3.7.1.Final",
    "connector": "postgresql",
    "name": "bench",
    "ts_ms": 1798230585876,
    "snapshot": "false",
    "db": "postgres",
    "sequence": '["23644000","23644464"]',
    "ts_us": 1798230585876344,
    "ts_ns": 1798230585876344000,
    "schema": "public",
    "table": "streamed",
    "txId": 3,
    "lsn": "LSN",
    "xmin": None,
    "origin": None,
    "origin_lsn": None,
}
TIMES = {"ts_ms": 1798230585934, "ts_us": 1798230585934158, "ts_ns": 1798230585934158090}
IMAGES = """SELECT order_id, row_to_json(image)::text FROM (
    SELECT order_id, customer_id, customer_name,
           (extract(epoch FROM order_ts) * 1000000)::bigint AS order_ts,
           encode(substr(int4send((total_amount * 100)::int), 2), 'base64') AS total_amount,
           coupon_code, status, note
    FROM streamed) image"""


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def struct(fields: dict[str, dict[str, Any]], name: str) -> dict[str, Any]:
    listed = [kind | {"optional": True, "field": field} for field, kind in fields.items()]
    return {"type": "struct", "fields": listed, "optional": False, "name": name}


def types_of(values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        name: {"type": "int64" if isinstance(each, int) else "string"}
        for name, each in values.items()
    }


def line_template(has_schemas: bool) -> str:
    """A line for kcat, as the connector would write it, to be given the key, image and LSN."""
    key: Any = {"order_id": "KEY"}
    value: Any = {
        "before": None,
        "after": "IMAGE",
        "source": SOURCE,
        "transaction": None,
        "op": "c",
    } | TIMES
    if has_schemas:
        row = struct(COLUMNS, "bench.public.streamed.Value")
        block = struct(
            types_of({"id": "", "total_order": 0, "data_collection_order": 0}), "event.block"
        )
        source = struct(types_of(SOURCE | {"lsn": 0}), "io.debezium.connector.postgresql.Source")
        parts = {"before": row, "after": row, "source": source, "transaction": block}
        envelope = struct(parts | types_of({"op": "c"} | TIMES), "bench.public.streamed.Envelope")
        key = {
            "schema": struct({"order_id": COLUMNS["order_id"]}, "bench.public.streamed.Key"),
            "payload": key,
        }
        value = {"schema": envelope, "payload": value}
    line = f"{compact(key)}\t{compact(value)}\n"
    return line.replace('"KEY"', "%d").replace('"IMAGE"', "%s").replace('"LSN"', "%d")


def lines(url: str, has_schemas: bool) -> Iterator[bytes]:
    template = line_template(has_schemas)
    with psycopg.connect(url) as connection, connection.cursor("images") as images:
        images.itersize = 20_000
        for key, image in images.execute(IMAGES):
            yield (template % (key, image, key * 8)).encode()


def fill(kafka: KafkaServer, topic: str, url: str, has_schemas: bool) -> None:
    kafka.create_topic(topic)
    command = ["kcat", "-P", "-b", kafka.address, "-t", topic, "-K", "\t"]
    command += ["-X", "partitioner=murmur2_random", "-X", "queue.buffering.max.kbytes=65536"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=1 << 20) as producer:
        assert producer.stdin
        producer.stdin.writelines(lines(url, has_schemas))
    if producer.returncode:
        raise RuntimeError(f"kcat could not fill {topic}")


def verify(kafka: KafkaServer, topic: str, url: str, evidence: Path) -> Command:
    places = ["--db-dsn", url, "--bootstrap-servers", kafka.address, "--table", f"streamed={topic}"]
    return cutover("verify", *places, "--decimal-mode", "precise", "--output", evidence)


def run(bench: Bench) -> None:
    url, table = bench.postgres_url, bench.orders("streamed", rows=ROWS)
    kafka = KafkaServer(heap="1g", flags=())
    try:
        for has_schemas in (False, True):
            topic = kafka.new_name()
            fill(kafka, topic, url, has_schemas)
            drain = ["kcat", "-C", "-b", kafka.address, "-t", topic, "-e", "-q"]
            floor = measure(drain, copy_binary(url, table))
            ours = measure(verify(kafka, topic, url, bench.folder / "verify.json"))
            work = f"verify, JSON {'with' if has_schemas else 'without'} schemas"
            bench.report(work, ours, "kcat beside COPY", floor, at_most=2 if has_schemas else 1.4)
            if ours.megabytes > 256:
                raise RuntimeError(f"{work} took {ours.megabytes:.0f} MB, more than 256")
    finally:
        kafka.close()
