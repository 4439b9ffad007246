"""`cutover diff` on 5,000,000 orders, in PostgreSQL and as CSV."""

import subprocess
from pathlib import Path

from bench.measure import Bench, Command, copy_binary, cutover, duckdb_join, measure, psql, reladiff


def export(bench: Bench, table: str) -> Path:
    path = bench.folder / f"{table}.csv"
    with path.open("wb") as file:
        copy = psql(bench.postgres_url, "-c", f"COPY {table} TO STDOUT (FORMAT csv, HEADER)")
        subprocess.run(copy, stdout=file, check=True)
    return path


def diff_tables(bench: Bench, source: str, target: str, *flags: str) -> Command:
    url = bench.postgres_url
    return cutover("diff", url, url, "--table", f"{source}={target}", *flags)


def postgres(bench: Bench) -> None:
    url = bench.postgres_url
    cases = [
        ("equal", bench.orders("orders_copy"), 0, 1.2),
        ("1,000 rows changed", bench.orders("orders_x", every=5000), 1, 1.2),
        ("every row changed", bench.orders("orders_y", every=1), 1, 2.5),
    ]
    source = bench.orders("orders")
    for work, target, code, at_most in cases:
        floor = measure(copy_binary(url, source), copy_binary(url, target))
        ours = measure(diff_tables(bench, source, target), exit_code=code)
        bench.report(f"PostgreSQL, {work}", ours, "both COPYs at once", floor, at_most)
    equal = diff_tables(bench, source, "orders_copy")
    plain = measure(equal)
    bench.report("The equal pair with --parity", measure([*equal, "--parity"]), "without", plain)
    theirs = measure(reladiff(url, source, "orders_copy"), runs=1)
    bench.report("PostgreSQL, equal", plain, "reladiff", theirs)


def files(bench: Bench) -> None:
    source = export(bench, bench.orders("orders"))
    cases = [
        ("equal", "orders_copy", 0, 0, 0.33),
        ("1,000 rows changed", "orders_x", 5000, 1, 0.33),
    ]
    for work, table, every, code, at_most in cases:
        target = export(bench, bench.orders(table, every))
        theirs = measure(duckdb_join(source, target))
        ours = measure(cutover("diff", source, target, "--key", "order_id"), exit_code=code)
        bench.report(f"CSV, {work}", ours, "DuckDB", theirs, at_most)


def six_rows(bench: Bench) -> None:
    url = bench.postgres_url
    tables = "CREATE TABLE six AS TABLE orders LIMIT 6; CREATE TABLE six_copy AS TABLE six"
    subprocess.run(psql(url, "-c", tables), check=True)
    floor = measure(copy_binary(url, "six"), copy_binary(url, "six_copy"), runs=9)
    ours = measure(diff_tables(bench, "six", "six_copy"), runs=9)
    bench.report("PostgreSQL, six rows", ours, "both COPYs at once", floor)


def run(bench: Bench) -> None:
    postgres(bench)
    files(bench)
    six_rows(bench)
