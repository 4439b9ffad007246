"""Many small PostgreSQL tables: few round trips, and each table still gets its own result."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.program import diff, run_with_evidence
from tests.support.proxy import Proxy
from tests.support.servers import wait_until

COLUMNS = "id serial PRIMARY KEY, v text, amount numeric(9, 2), tags int[]"


def for_each(count, *statements):
    """Runs the statements for t1, t2 and so on, in place of %1$s."""
    body = "".join(f"EXECUTE format($f${each}$f$, 't' || n);" for each in statements)
    return f"DO $$ BEGIN FOR n IN 1..{count} LOOP {body} END LOOP; END $$"


@pytest.fixture
def pair_of(new_database):
    def make(count):
        sides = new_database("postgres"), new_database("postgres")
        rows = "SELECT '%1$s ' || i, i / 4.0, ARRAY[i, NULL] FROM generate_series(1, 9) i"
        for side in sides:
            side.execute(
                for_each(
                    count,
                    f"CREATE TABLE %1$s ({COLUMNS})",
                    f"INSERT INTO %1$s (v, amount, tags) {rows}",
                )
            )
        return sides

    return make


def tables(outcome):
    assert outcome.evidence, outcome.err
    return {table["table"].removeprefix("public."): table for table in outcome.evidence["tables"]}


def not_passed(outcome):
    found = tables(outcome).items()
    return {name: table["result"] for name, table in found if table["result"] != "PASS"}


def test_round_trips_are_fewer_than_tables(pair_of, write, tmp_path):
    count = 200
    source, target = pair_of(count)
    target.execute(for_each(count // 2, "DELETE FROM %1$s WHERE id > 7"))
    target.execute("UPDATE t200 SET v = NULL WHERE id = 2")
    expected = {f"t{number}": "FAIL" for number in [*range(1, count // 2 + 1), 200]}
    named = [word for number in range(1, count + 1) for word in ("--table", f"t{number}")]
    entries = "".join(f"  - table: public.t{number}\n" for number in range(1, count + 1))
    for flags in (
        [],
        ["--differences", tmp_path / "d.csv", "--where", "id > 1", "--ignore-column", "tags"],
        named,
        ["--config", write("c.yaml", f"version: 1\ntables:\n{entries}")],
    ):
        with Proxy(source.server.port) as proxy:
            outcome = diff(proxy.address(source.url), proxy.address(target.url), *flags)
        assert not_passed(outcome) == expected
        assert len(tables(outcome)) == count
        assert proxy.round_trips < count // 2, flags[:2]  # of both sides together


def test_ready_asks_for_many_largest_values_at_once(pair_of):
    count = 200
    source, target = pair_of(count)
    for side in (source, target):
        side.execute("INSERT INTO t150 (id) VALUES (500)")
    with Proxy(source.server.port) as proxy:
        outcome = run_with_evidence("ready", proxy.address(source.url), target.url)
    assert proxy.round_trips < count
    faults = [each for each in outcome.evidence["objects"] if each["result"] != "PASS"]
    assert [(each["kind"], "t150" in each["name"]) for each in faults] == [("sequence", True)]
    assert "500" in faults[0]["detail"]


def test_a_table_gets_the_same_entry_as_by_itself(pair_of):
    source, target = pair_of(20)
    odd = '"a\\"",{b}"'
    for side in (source, target):
        side.execute(
            f"CREATE TABLE {odd} (b int, a int, m money, x xml, j jsonb, PRIMARY KEY (a, b));"
            f"INSERT INTO {odd} VALUES (1, 2, 3.5, '<a/>', '{{}}'), (2, 2, NULL, NULL, NULL);"
            "CREATE TABLE keyless AS SELECT i % 900 AS i FROM generate_series(1, 5000) i;"
            "CREATE TABLE empty (id int); CREATE TABLE parted (id int) PARTITION BY HASH (id)"
        )
    target.execute(
        f"UPDATE {odd} SET m = 4 WHERE b = 1; DELETE FROM keyless WHERE i = 899;"
        "UPDATE t3 SET amount = amount + 1; ALTER TABLE t4 DROP v, ADD v text"
    )
    together = tables(diff(source, target, "--show-values"))
    names = [odd, "keyless", "empty", "parted", "t1", "t3", "t4"]
    flags = [word for name in names for word in ("--table", name)]
    alone = tables(diff(source, target, "--show-values", *flags))
    assert sum(entry["result"] == "FAIL" for entry in alone.values()) == 4
    assert {name: together[name] for name in alone} == alone


def test_each_table_that_cannot_be_read_gets_its_own_reason(pair_of):
    source, target = pair_of(20)
    role = f"reader_{source.name}"
    for side in (source, target):
        # These rows are small only as they are stored.
        side.execute(
            "INSERT INTO t6 (v) SELECT repeat('x', 100000) FROM generate_series(1, 40);"
            "ALTER TABLE t7 ADD a text COMPRESSION lz4, ADD b text COMPRESSION lz4, "
            "ADD c text COMPRESSION lz4, SET (toast_tuple_target = 8160);"
            "UPDATE t7 SET a = repeat('x', 600000), b = repeat('y', 600000), "
            "c = repeat('z', 600000) WHERE id = 1"
        )
    target.execute("UPDATE t6 SET amount = 1 WHERE id = 49")
    source.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO "
        f"{role}; REVOKE SELECT ON t2 FROM {role}; ALTER TABLE t3 ENABLE ROW LEVEL SECURITY;"
        "UPDATE t5 SET amount = 0 WHERE id = 8"
    )
    flags = ["--source-where", "1 / amount > 0 OR amount IS NULL", "--stall-seconds", 1]
    limited = source.server.url(source.name, role)
    with psycopg.connect(source.url) as holder:
        holder.execute("LOCK TABLE t4")
        outcome = diff(limited, target, *flags, "--memory", "16M", env={"PGPASSWORD": "pw"})
    reasons = {
        "t2": "GRANT SELECT",
        "t3": "BYPASSRLS",
        "t4": "AccessShareLock on t4",
        "t5": "division by zero",
        "t7": "a row is larger",
    }
    assert not_passed(outcome) == dict.fromkeys(reasons, "INCONCLUSIVE") | {"t6": "FAIL"}
    for name, reason in reasons.items():
        assert reason in tables(outcome)[name]["reason"]


def test_tables_that_change_after_they_are_described_do_not_pass(pair_of):
    source, target = pair_of(20)
    target.execute("DELETE FROM t5; DELETE FROM t6")
    # The first table's rows wait at the gate, after every table is described.
    gate = "v <> 't1 1' OR pg_advisory_xact_lock_shared(1) IS NOT NULL"
    source.execute("SET lock_timeout = '20s'; SELECT pg_advisory_lock(1)")
    source.execute(
        "CREATE FUNCTION passes(v text) RETURNS boolean SET lock_timeout = 0 LANGUAGE sql AS "
        f"$$ SELECT {gate} $$"
    )
    with ThreadPoolExecutor() as pool:
        running = pool.submit(diff, source, target, "--source-where", "passes(v)")
        try:
            waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND "
            waiting += "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
            wait_until(lambda: source.execute(waiting), "the read to wait")
            source.execute(
                f"TRUNCATE t5; DROP TABLE t6; CREATE TABLE t6 ({COLUMNS}); DELETE FROM t7"
            )
        finally:
            source.execute("SELECT pg_advisory_unlock(1)")
    assert not_passed(running.result()) == {"t5": "INCONCLUSIVE", "t6": "INCONCLUSIVE"}
    assert "truncated" in tables(running.result())["t5"]["reason"]


@pytest.mark.parametrize("marker", [b'."t12" LIMIT 0', b"t12 5"])
def test_tables_are_read_again_after_a_silent_link(pair_of, marker):
    source, target = pair_of(20)
    target.execute("UPDATE t12 SET amount = 0")
    with Proxy(source.server.port) as proxy:
        proxy.go_silent_at(marker)
        outcome = diff(proxy.address(source.url), target, "--stall-seconds", 1)
    assert not_passed(outcome) == {"t12": "FAIL"}
    assert all("later snapshot" in str(each["narrowed_by"]) for each in tables(outcome).values())


def test_a_dead_link_passes_no_table_that_was_not_read(pair_of):
    source, target = pair_of(20)
    target.execute("DELETE FROM t12 WHERE id > 4; DELETE FROM t9")
    with Proxy(source.server.port) as proxy:
        proxy.go_silent_at(b"t12 5", all_connections=True)
        outcome = diff(proxy.address(source.url), target, "--stall-seconds", 1)
    assert list(not_passed(outcome).values()) == ["INCONCLUSIVE"] * 20
    assert "lost earlier" in tables(outcome)["t12"]["reason"]
