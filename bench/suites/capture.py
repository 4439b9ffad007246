"""Many small tables into Kafka, and a backlog of changes against Debezium and pg_recvlogical."""

import re
import time
from contextlib import ExitStack, closing
from pathlib import Path

from bench.measure import SCALE, Bench, Command, Timing, cutover, measure
from tests.support.capture import Capture
from tests.support.engines.postgres import Postgres, postgres_program
from tests.support.kafka import ConnectServer, KafkaServer
from tests.support.kafka.pipeline import Pipeline
from tests.support.servers import Servers, wait_until

BATCHES = int(10_000 * SCALE)  # each is one transaction of 100 changes, and 10 tombstones
SMALL_TABLES, SMALL_ROWS = int(500 * SCALE), 100
TABLE = """CREATE TABLE orders (
    order_id bigint PRIMARY KEY, customer_id integer NOT NULL, customer_name varchar(64) NOT NULL,
    order_ts timestamp NOT NULL, total_amount numeric(12,2) NOT NULL, coupon_code varchar(16),
    status varchar(12) NOT NULL, note text)"""
ROWS = """INSERT INTO orders SELECT i, i * 7919 % 1000003, 'customer ' || left(md5(i::text), 18),
    timestamp '2025-01-01' + i * interval '1.001 second', i * 31337 % 100000 / 100.0,
    CASE WHEN i % 5 < 2 THEN 'SAVE' || i % 90 END, 'new',
    CASE WHEN i % 3 = 0 THEN 'leave at the door, ' || md5((i + 1)::text) END"""
BACKLOG = f"""DO $$ BEGIN FOR batch IN 1..{BATCHES} LOOP
    {ROWS} FROM generate_series(batch * 60::bigint, batch * 60 + 59) i;
    UPDATE orders SET status = 'paid' WHERE order_id BETWEEN batch * 60 AND batch * 60 + 29;
    DELETE FROM orders WHERE order_id BETWEEN batch * 60 + 50 AND batch * 60 + 59;
    COMMIT; END LOOP; END $$"""
# Without headers, which cutover does not write, and with larger batches than its defaults.
TUNED = {
    "extended.headers.enabled": "false",
    "max.batch.size": 8192,
    "max.queue.size": 32768,
    "producer.override.batch.size": 1 << 20,
    "producer.override.linger.ms": 10,
}


def check_memory(work: str, timing: Timing) -> None:
    if timing.megabytes > 256:
        raise RuntimeError(f"{work} took {timing.megabytes:.0f} MB, more than 256")


def drain(capture: Capture) -> Timing:
    return measure(cutover(*map(str, capture.arguments()), "--until-caught-up"), runs=1)


def receive(database: Postgres, slot: str, end: str) -> Command:
    places = ["-d", database.url, "-S", slot, "-E", end, "-f", "/dev/null"]
    plugin = ["-o", "proto_version=1", "-o", "publication_names=dbz_publication"]
    return [postgres_program("pg_recvlogical"), "--start", "-F", "0", *places, *plugin]


def drain_debezium(debezium: Pipeline) -> Timing:
    """The clock starts at its first record, so the connector's start is not counted."""
    kafka, topic = debezium.kafka, debezium.topic("orders")
    debezium.order("resume")
    wait_until(lambda: kafka.record_count(topic), "Debezium's first record")
    start = time.monotonic()
    wait_until(lambda: kafka.record_count(topic) >= BATCHES * 110, "Debezium", seconds=1200)
    seconds = time.monotonic() - start
    status = Path(f"/proc/{debezium.connect.process.pid}/status").read_text()
    return Timing(seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024)


def small_tables(bench: Bench, partitions: int) -> None:
    with ExitStack() as stack:
        kafka = stack.enter_context(closing(KafkaServer(partitions, heap="1g", flags=())))
        database = stack.enter_context(closing(Postgres(bench.servers, bench.folder)))
        names = [f"orders_{number}" for number in range(SMALL_TABLES)]
        for name in names:
            filled = f"{TABLE}; {ROWS} FROM generate_series(1::bigint, {SMALL_ROWS}) i"
            database.execute(filled.replace(" orders ", f" {name} "))
        capture = Capture(database, bench.folder / f"small{partitions}", kafka=kafka, schemas=True)
        stack.callback(capture.close)
        ours = drain(capture)
        if any(kafka.record_count(capture.topic(name), partitions) != SMALL_ROWS for name in names):
            raise RuntimeError("capture did not deliver each row once")
    work = f"capture, {SMALL_TABLES} small tables into new {partitions}-partition topics"
    bench.report_absolute(work, ours.seconds, "s", at_most=20, megabytes=ours.megabytes)
    check_memory(work, ours)


def backlog(bench: Bench) -> None:
    with ExitStack() as stack:
        jvms = stack.enter_context(closing(Servers()))
        kafka = jvms.running[KafkaServer] = KafkaServer(heap="1g", flags=())
        # The heap is what Kafka's own script gives a worker.
        jvms.running[ConnectServer] = ConnectServer(kafka, heap="2g", flags=("-Xms256m",))
        database = stack.enter_context(closing(Postgres(bench.servers, bench.folder)))
        database.execute(TABLE)
        warming, capture = (
            stack.enter_context(closing(Capture(database, bench.folder / name, kafka=kafka)))
            for name in ("warming", "capture")
        )
        for each in (warming, capture):
            kafka.create_topic(each.topic("orders"))
            each.catch_up(program=cutover()[0])
        debezium = Pipeline(
            jvms, database, bench.folder, TUNED | {"snapshot.mode": "no_data"}, schemas=False
        )
        stack.callback(debezium.close)
        kafka.create_topic(debezium.topic("orders"))
        streaming = "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'"
        wait_until(lambda: database.execute(streaming), "Debezium to stream")
        debezium.order("stop")
        database.execute("SELECT pg_create_logical_replication_slot('floor', 'pgoutput')")
        stack.callback(database.execute, "SELECT pg_drop_replication_slot('floor')")
        database.execute(BACKLOG)
        [(end,)] = database.execute("SELECT pg_current_wal_lsn()::text")

        drain(warming)  # so that the broker's code is compiled for both
        ours = drain(capture)
        if kafka.record_count(capture.topic("orders")) != BATCHES * 110:
            raise RuntimeError("capture did not deliver each record once")
        floor = measure(receive(database, "floor", end), runs=1)
        theirs = drain_debezium(debezium)
    work = f"capture, {BATCHES * 100:,} changes into Kafka"
    bench.report(work, ours, "Debezium", theirs, at_most=0.5)
    bench.report(work, ours, "pg_recvlogical to /dev/null", floor)
    if ours.megabytes > theirs.megabytes / 5:
        raise RuntimeError(f"{work} took more than a fifth of Debezium's memory")


def run(bench: Bench) -> None:
    small_tables(bench, partitions=1)
    small_tables(bench, partitions=3)
    backlog(bench)
