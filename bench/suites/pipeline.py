"""A round of `verify --target --state` with few new records, against a `diff` of the two tables."""

import json
import subprocess

from bench.measure import SCALE, Bench, Command, Timing, cutover, measure, psql
from tests.support.kafka import KafkaServer
from tests.support.kafka.pipeline import converters
from tests.support.program import ROOT

ROWS, NEW_RECORDS, ROUNDS = 2_000_000, 10_000, 3
ORDERS = ROOT / "bench/orders.sql"


def call(command: Command) -> None:
    subprocess.run(command, check=True, capture_output=True)


def median(timings: list[Timing]) -> Timing:
    middle = sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]
    return Timing(middle.seconds, max(each.megabytes for each in timings), middle.cpu_seconds)


def connector(bench: Bench, table: str) -> dict[str, str | int]:
    return {
        "name": "pipeline",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "topic.prefix": "pipeline",
        "database.hostname": "127.0.0.1",
        "database.port": bench.postgres_url.rpartition(":")[2].partition("/")[0],
        "database.user": "postgres",
        "database.dbname": "postgres",
        "slot.name": "pipeline",
        "publication.name": "pipeline",
        "publication.autocreate.mode": "filtered",
        "table.include.list": f"public[.]{table}",
        "topic.creation.default.partitions": 3,
        "topic.creation.default.replication.factor": 1,
        **converters(False),
    }


def run_rounds(bench: Bench, kafka: KafkaServer, table: str) -> None:
    source, folder = bench.postgres_url, bench.folder / "pipeline"
    target = f"{source.rpartition('/')[0]}/pipeline"
    folder.mkdir()
    (folder / "connector.json").write_text(json.dumps(connector(bench, table)))
    brokers = ["--bootstrap-servers", kafka.address]
    records = ["--input", str(folder / "connector.json"), *brokers]
    capture = [
        "capture",
        str(folder / "connector.json"),
        *brokers,
        "--state",
        str(folder / "capture"),
    ]
    places = ["--db-dsn", source, "--target", target, "--state", str(folder / "verify")]
    verify = cutover("verify", *records, *places, "--output", folder / "evidence.json")
    call(psql(target, "--set=rows=0", f"--set=name={table}", "--set=every=0", "-f", ORDERS))

    def catch_up() -> None:
        call(cutover(*capture, "--until-caught-up"))
        call(cutover("apply", target, *records, "--until-caught-up"))
        for url in (source, target):
            call(psql(url, "-c", f"VACUUM ANALYZE {table}", "-c", "CHECKPOINT"))

    catch_up()
    first = measure(verify, runs=1)
    rounds, diffs = [], []
    for turn in range(ROUNDS):
        some = f"order_id % {ROWS // NEW_RECORDS} = {turn}"
        call(psql(source, "-c", f"UPDATE {table} SET total_amount = total_amount + 1 WHERE {some}"))
        catch_up()
        diffs.append(measure(cutover("diff", source, target, "--table", table), runs=1))
        rounds.append(measure(verify, runs=1))
        (entry,) = json.loads((folder / "evidence.json").read_text())["tables"]
        if entry["records"]["read"] != int(NEW_RECORDS * SCALE):
            raise RuntimeError(f"a round read {entry['records']['read']} records")
    bench.report("verify --target --state, first round", first, "diff", median(diffs))
    work = f"The same, with {int(NEW_RECORDS * SCALE):,} new records"
    bench.report(work, median(rounds), "diff", median(diffs), at_most=1.5)
    peak = max(first.megabytes, median(rounds).megabytes)
    if peak > 256:
        raise RuntimeError(f"a round took {peak:.0f} MB, more than 256")


def run(bench: Bench) -> None:
    url, table = bench.postgres_url, bench.orders("piped", rows=ROWS)
    call(psql(url, "-c", "CREATE DATABASE pipeline"))
    kafka = KafkaServer(heap="1g", flags=())
    try:
        run_rounds(bench, kafka, table)
    finally:
        kafka.close()
        slots = "pg_replication_slots WHERE slot_name = 'pipeline'"
        call(psql(url, "-c", f"SELECT pg_drop_replication_slot(slot_name) FROM {slots}"))
        call(psql(url, "-c", "DROP PUBLICATION IF EXISTS pipeline", "-c", "DROP DATABASE pipeline"))
