"""1,000 small PostgreSQL tables, with both sides 30 ms away at 100 Mbit/s."""

import subprocess

from bench.measure import SCALE, Bench, cutover, measure, psql
from tests.support.engines.postgres import PostgresServer
from tests.support.proxy import Proxy

TABLES = int(1000 * SCALE)
FILL = f"""
DO $$ BEGIN FOR n IN 1..{TABLES} LOOP
    EXECUTE format('CREATE TABLE t%s (id serial PRIMARY KEY, name text NOT NULL, '
        'amount numeric(12, 2), is_open boolean, changed_at timestamptz)', n);
    EXECUTE format('INSERT INTO t%s (name, amount, is_open, changed_at) SELECT md5(i::text), '
        'i * 1.25, i > 50, to_timestamp(i * 86400) FROM generate_series(1, 100) i', n);
    COMMIT;
END LOOP; END $$
"""


def run(bench: Bench) -> None:
    server = bench.servers.get(PostgresServer)
    names = ["small_source", "small_target"]
    urls = [str(server.url(name)) for name in names]
    for name, url in zip(names, urls, strict=True):
        subprocess.run(psql(bench.postgres_url, "-c", f"CREATE DATABASE {name}"), check=True)
        subprocess.run(psql(url, "-c", FILL, "-c", "ANALYZE"), check=True)
    for command in ("diff", "ready"):
        with Proxy(server.port, round_trip_ms=30, megabits=100) as proxy:
            ours = measure(cutover(command, *map(proxy.address, urls)), runs=1)
        work = f"`{command}` of {TABLES:,} small tables at 30 ms"
        bench.report_absolute(
            work, ours.seconds, "s", 15 if command == "diff" else 30, ours.megabytes
        )
        bench.report_absolute("The same, on both sides", proxy.round_trips, "round trips", TABLES)
