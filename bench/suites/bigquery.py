"""BigQuery's Storage Read API, against a loopback server that replays prepared replies."""

import subprocess
from contextlib import closing

from bench.measure import SCALE, Bench, cutover, measure, psql
from tests.support.bigquery.scripted import ScriptedGoogle
from tests.support.bigquery.storage import Answer, ScriptedStorage, encode_rows, rows_reply

FIELDS = {
    "order_id": "INTEGER",
    "customer_id": "INTEGER",
    "customer_name": "STRING",
    "order_ts": "DATETIME",
    "total_amount": "NUMERIC",
    "coupon_code": "STRING",
    "status": "STRING",
    "note": "STRING",
}
EXPORT = """COPY (SELECT customer_id, customer_name,
    to_char(order_ts, 'YYYY-MM-DD"T"HH24:MI:SS.US'), total_amount, coupon_code, status, note
    FROM {}) TO STDOUT"""
STREAMS, REPLY_ROWS, DISTINCT_ROWS = 8, 1000, 100_000


def key_of(number: int) -> bytes:
    """A nullable long, in Avro."""
    encoded, rest = bytearray(b"\x02"), number * 2
    while rest >= 0x80:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*encoded, rest])


def prepare(bench: Bench, google: ScriptedGoogle, count: int) -> list[Answer]:
    """Each row has a key of its own. The other cells repeat, as Python encodes them slowly."""
    export = EXPORT.format(bench.orders("orders_sample", rows=DISTINCT_ROWS))
    lines = subprocess.check_output(psql(bench.postgres_url, "-c", export), text=True).splitlines()
    cells = ([None if cell == "\\N" else cell for cell in line.split("\t")] for line in lines)
    others = encode_rows(google.tables["orders"].fields[1:], cells)
    replies = [
        rows_reply([key_of(n) + others[n % len(others)] for n in range(start, start + REPLY_ROWS)])
        for start in range(0, count, REPLY_ROWS)
    ]
    return [Answer(replies[stream::STREAMS]) for stream in range(STREAMS)]


def run(bench: Bench) -> None:
    count = int(5000 * SCALE) * REPLY_ROWS
    with closing(ScriptedGoogle()) as google, closing(ScriptedStorage(google)) as storage:
        google.add_table("orders", FIELDS, [], numRows=str(count), lastModifiedTime="1")
        storage.prepared["orders"] = prepare(bench, google, count)
        flags = ["--table", "orders", "--key", "order_id", "--memory", "256M"]
        ours = measure(cutover("diff", storage.endpoint, storage.copy, *flags))
        if google.queries():
            raise RuntimeError("the orders did not come through the Storage Read API")
    work = "BigQuery's Storage Read API, equal"
    seconds = ours.cpu_seconds * 1e6 / (2 * count)
    bench.report_absolute(f"{work}: a million orders", seconds, "s of CPU", 1, ours.megabytes)
    bench.report_absolute(f"{work}: memory", ours.megabytes, "MB", 256)
