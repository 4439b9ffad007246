"""A snapshot from a file against COPY, and updates through Kafka against logical replication.
The file needs about 5 GB of disk."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from bench.measure import SCALE, Bench, Command, Timing, cutover, measure, psql
from bench.suites.capture import ROWS, TABLE, check_memory, drain
from tests.support.capture import Capture
from tests.support.engines.postgres import Postgres
from tests.support.kafka import KafkaServer
from tests.support.servers import Server, Servers, wait_until

COUNT = int(1_000_000 * SCALE)
FILL = f"{ROWS} FROM generate_series(1::bigint, {COUNT}) i ORDER BY hashtext(i::text)"
UPDATES = f"""DO $$ BEGIN FOR start IN 1..{COUNT} BY 100 LOOP
    UPDATE orders SET status = 'paid' WHERE order_id BETWEEN start AND start + 99;
    COMMIT; END LOOP; END $$"""
BUSY = """SELECT 1 FROM pg_stat_activity WHERE application_name LIKE 'cutover%'
    OR backend_type IN ('walsender', 'logical replication worker')"""
DIGEST = "SELECT count(*), sum(hashtextextended(orders::text, 0)) FROM orders"


def new_database(bench: Bench, servers: Servers, stack: ExitStack) -> Postgres:
    database = stack.enter_context(closing(Postgres(servers, bench.folder)))
    database.execute(TABLE)
    return database


def check_equal(source: Postgres, copy: Postgres) -> None:
    if source.execute(DIGEST) != copy.execute(DIGEST):
        raise RuntimeError("a copy differs from its source")


def apply(capture: Capture, target: Postgres) -> Command:
    flags = ["--input", capture.input, *capture.log_flags(), "--until-caught-up"]
    return cutover("apply", target.url, *flags)


def load(target: Postgres, command: Command) -> Timing:
    """The median of three runs, each into an empty table."""
    timings = []
    for _ in range(3):
        target.execute("TRUNCATE orders; DROP TABLE IF EXISTS cutover_state; CHECKPOINT")
        timings.append(measure(command, runs=1))
    median = sorted(timings, key=lambda timing: timing.seconds)[1]
    return replace(median, megabytes=max(timing.megabytes for timing in timings))


def snapshot(bench: Bench, source: Postgres, copies: Servers) -> None:
    with ExitStack() as stack:
        target, rows = new_database(bench, copies, stack), bench.folder / "orders.txt"
        capture = stack.enter_context(closing(Capture(source, bench.folder / "file", schemas=True)))
        stack.callback(capture.file.unlink, missing_ok=True)
        drain(capture)
        subprocess.run(psql(source.url, "-c", f"\\copy orders TO '{rows}'"), check=True)
        floor = load(target, psql(target.url, "-c", f"\\copy orders FROM '{rows}'"))
        ours = load(target, apply(capture, target))
        check_equal(source, target)
    work = f"apply, a snapshot of {COUNT:,} rows from a file"
    bench.report(work, ours, "COPY FROM", floor, at_most=3)
    check_memory(work, ours)


def cpu_seconds(server: Server) -> float:
    """Of its process and that one's children, running or ended."""
    assert server.process
    parent = server.process.pid
    children = Path(f"/proc/{parent}/task/{parent}/children")
    ticks = 0
    for process in [parent, *children.read_text().split()]:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def with_servers(ends: list[Postgres], others: list[Server], work: Callable[[], Timing]) -> Timing:
    """Adds the CPU of both whole PostgreSQL servers, and of the other servers."""
    servers = [*(end.server for end in ends), *others]

    def used() -> float:
        wait_until(lambda: not any(end.execute(BUSY) for end in ends), "sessions to end")
        time.sleep(0.2)  # for the postmaster to collect them
        return sum(map(cpu_seconds, servers))

    for end in ends:
        end.execute("CHECKPOINT")
    before = used()
    timing = work()
    return replace(timing, cpu_seconds=timing.cpu_seconds + used() - before)


def replicate(subscriber: Postgres, end: str) -> Timing:
    has_ended = "SELECT 1 FROM pg_replication_origin_status WHERE remote_lsn > %s::pg_lsn"
    subscriber.execute("ALTER SUBSCRIPTION native ENABLE")
    wait_until(lambda: subscriber.execute(has_ended, [end]), "the subscription", seconds=600)
    subscriber.execute("ALTER SUBSCRIPTION native DISABLE")
    return Timing(0, 0)


def updates(bench: Bench, source: Postgres, copies: Servers) -> None:
    with ExitStack() as stack:
        kafka = stack.enter_context(closing(KafkaServer(heap="1g", flags=())))
        target, subscriber = new_database(bench, copies, stack), new_database(bench, copies, stack)
        capture = Capture(source, bench.folder / "kafka", kafka=kafka, schemas=True)
        stack.callback(capture.close)

        def catch_up() -> Timing:
            both = drain(capture), measure(apply(capture, target), runs=1)
            seconds, cpu = sum(t.seconds for t in both), sum(t.cpu_seconds for t in both)
            return Timing(seconds, max(t.megabytes for t in both), cpu)

        catch_up()  # the snapshot, which also has the broker's code compiled
        subscriber.execute(FILL)
        source.execute("SELECT pg_create_logical_replication_slot('native', 'pgoutput')")
        subscriber.execute(
            f"CREATE SUBSCRIPTION native CONNECTION '{source.url}' PUBLICATION dbz_publication "
            "WITH (create_slot = false, copy_data = false, enabled = false)"
        )
        stack.callback(subscriber.execute, "DROP SUBSCRIPTION native")
        source.execute(UPDATES)
        [(end,)] = source.execute("SELECT pg_current_wal_insert_lsn()::text")
        source.execute("UPDATE orders SET status = 'last' WHERE order_id = 1")

        ours = with_servers([source, target], [kafka], catch_up)
        theirs = with_servers([source, subscriber], [], lambda: replicate(subscriber, end))
        check_equal(source, target)
        check_equal(source, subscriber)
    work = f"capture and apply, {COUNT:,} updates through Kafka"
    counted = f"{work}: both commands, the broker and both PostgreSQL servers"
    bench.report_cpu(counted, ours, "logical replication: both servers", theirs, at_most=2)
    check_memory(work, ours)


def run(bench: Bench) -> None:
    with ExitStack() as stack:
        # A walsender reads all of its server's log, so the copies have a server of their own.
        copies = stack.enter_context(closing(Servers()))
        source = new_database(bench, bench.servers, stack)
        source.execute(FILL)
        source.execute("VACUUM (FREEZE, ANALYZE) orders")
        snapshot(bench, source, copies)
        updates(bench, source, copies)
