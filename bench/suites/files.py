"""`cutover diff` on 5,000,000 orders with 1,000 changed, as Parquet and as JSON Lines."""

import subprocess
import sys
from pathlib import Path

from bench.measure import SCALE, Bench, cutover, duckdb_join, measure
from tests.support.environments import python_bin

# The rows of orders.sql. Exporting them from PostgreSQL would take longer than all the rest.
EXPORT = """
import sys, duckdb
name, rows, every = sys.argv[1:]
duckdb.sql('SET enable_progress_bar = false')
duckdb.sql(f'''CREATE TABLE t AS SELECT i order_id, (i * 7919 % 1000003)::integer customer_id,
    'customer ' || left(md5(i::text), 8 + i % 20) customer_name,
    timestamp '2025-01-01' + to_milliseconds(i * 104729 % 31536000 * 1000 + i % 1000) order_ts,
    ((i * 31337 % 100000 + if(i % nullif({every}, 0) = 0, 1, 0)) * 0.01)::numeric(12, 2)
        total_amount,
    CASE WHEN i % 5 < 2 THEN 'SAVE' || i % 90 END coupon_code,
    ['new', 'paid', 'shipped', 'returned'][1 + i % 4] status,
    CASE WHEN i % 3 = 0 THEN 'leave at the door, ' || md5((i + 1)::text) END note
    FROM generate_series(1, {rows}) numbers(i) ORDER BY hash(i, {every})''')
duckdb.sql(f"COPY t TO '{name}.parquet'; COPY t TO '{name}.jsonl'")
"""
REGROUP = """
import sys, pyarrow.parquet as pq
table = pq.read_table(f"{sys.argv[1]}.parquet")
pq.write_table(table, f"{sys.argv[1]}.whole.parquet", row_group_size=len(table))
"""


def export(name: Path, every: int) -> None:
    sizes = [str(int(5_000_000 * SCALE)), str(every)]
    subprocess.run([python_bin("duckdb") / "python", "-c", EXPORT, name, *sizes], check=True)
    subprocess.run([sys.executable, "-c", REGROUP, name], check=True)


def run(bench: Bench) -> None:
    names = bench.folder / "exported", bench.folder / "exported_x"
    export(names[0], every=0)
    export(names[1], every=5000)
    cases = [
        ("Parquet", ".parquet", 1.0),
        ("Parquet in one row group", ".whole.parquet", 1.0),
        ("JSON Lines", ".jsonl", 0.5),
    ]
    for work, suffix, at_most in cases:
        files = [name.with_suffix(suffix) for name in names]
        theirs = measure(duckdb_join(*files))
        ours = measure(cutover("diff", *files, "--key", "order_id"), exit_code=1)
        bench.report(f"{work}, 1,000 rows changed", ours, "DuckDB", theirs, at_most)
        for file in files:
            file.unlink()
