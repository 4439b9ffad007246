"""--pushdown beside the other flags, and when it has to give way to streaming."""

import pytest

from tests.e2e.verify.records import Log
from tests.support.program import diff, run, run_with_evidence
from tests.support.proxy import Proxy
from tests.support.pushdown import findings_of, pushed_down

ROWS = "SELECT i AS id, i / 100.0 AS amount, md5(i::text) AS name FROM generate_series(1, {}) i"


def orders(new_database, rows=2000):
    sides = new_database("postgres"), new_database("postgres")
    for database in sides:
        database.execute(f"CREATE TABLE t AS {ROWS.format(rows)}")
        database.execute("ALTER TABLE t ADD PRIMARY KEY (id); ANALYZE t")
    return sides


@pytest.fixture
def changed(new_database):
    source, target = orders(new_database)
    target.execute("UPDATE t SET amount = amount + 0.01 WHERE id IN (5, 1500)")
    return source, target


def test_few_bytes_cross_the_link(new_database):
    source, target = orders(new_database, 60_000)
    target.execute("UPDATE t SET name = upper(name) WHERE id = 7; DELETE FROM t WHERE id > 59990")
    carried = []
    for flags in ((), ("--pushdown", "target")):
        with Proxy(target.server.port) as proxy:
            outcome = diff(source, proxy.address(target.url), *flags)
            assert outcome.counts == {"changed": 1, "missing": 10}
            assert "a lost tail" in outcome.finding("missing_range")
            carried.append(proxy.bytes)
    assert carried[1] < carried[0] / 25


@pytest.mark.parametrize(
    ("flags", "counts"),
    [
        (("--where", "id > 100 -- a comment"), {"changed": 1}),
        (("--tolerance", "amount=0.01"), {}),
        (("--ignore-column", "amount"), {}),
        (("--source-expr", "amount=amount + 0.01 * (id = 5)::int"), {"changed": 1}),
        (("--key", "name"), {"changed": 2}),
        (("--no-key",), {"missing": 2, "extra": 2}),
        (("--memory", "64K", "--jobs", "3"), {"changed": 2}),
    ],
)
def test_other_flags_keep_their_meaning(changed, flags, counts):
    assert pushed_down(*changed, *flags).counts == counts


@pytest.mark.parametrize(
    ("flags", "hashed", "reason"),
    [
        (("--parity",), [], "--parity needs every row"),
        (("--money", "amount"), [], "--money needs every row"),
        (("--sample", "0.5", "--no-key"), [], "which keys are in the shard or sample"),
        (("--shard", "1/2", "--key", "amount"), [], "which keys are in the shard or sample"),
        (("--type", "id=text"), [], "cannot spell id (integer)"),
        (("--max-rows-per-second", "1000000"), ["target"], "--max-rows-per-second"),
    ],
)
def test_what_cannot_be_hashed_streams_and_says_so(changed, flags, hashed, reason):
    outcome = pushed_down(*changed, *flags, hashed=hashed)
    assert reason in outcome.table["pushdown"]["streamed_because"]
    assert reason in outcome.err


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
@pytest.mark.parametrize(
    "flags",
    [
        ("--key", "id", "--shard-by", "range"),
        ("--key", "id", "--shard-by", "hash", "--sample", "0.7"),
        ("--key", "name,id"),
    ],
)
def test_a_shard_counts_only_its_own_rows(new_database, engine, flags):
    """Some of these keys are sent to every shard."""
    keys = [None, 0, 2**63 - 1, -(2**63), *range(1, 2000, 7)]
    source, target = new_database(engine), new_database(engine)
    for database, odd in ((source, 8), (target, 1002)):
        rows = [[key, f"n{key}" if key else None, int(key == odd)] for key in keys]
        database.create("t", {"id": "integer", "name": "text", "v": "integer"}, rows)
    for shard in ("0/2", "1/2"):
        assert pushed_down(source, target, *flags, "--shard", shard).table["source"]["rows"] > 50


def test_merged_shards_name_the_sides_that_hashed(changed, tmp_path):
    parts = [tmp_path / f"{index}.json" for index in range(2)]
    for index, part in enumerate(parts):
        flags = ("--pushdown", "target", "--shard", f"{index}/2", "--output", part)
        run("diff", *(side.url for side in changed), *flags)
    merged = run_with_evidence("evidence", "merge", *parts)
    assert (merged.counts, merged.table["target"]["rows"]) == ({"changed": 2}, 2000)
    assert merged.table["pushdown"] == {"hashed_by_server": ["target"]}


def test_many_small_tables_are_still_read_together(new_database):
    source, target = new_database("postgres"), new_database("postgres")
    for database in (source, target):
        database.execute("".join(f"CREATE TABLE t{i} AS SELECT {i} AS a;" for i in range(20)))
    outcome = diff(source, target, "--pushdown", "both")
    assert (outcome.result, outcome.err) == ("PASS", "")
    assert "one round trip" in outcome.evidence["tables"][0]["pushdown"]["streamed_because"]


def test_a_database_against_a_topic(postgres, tmp_path):
    postgres.create("t", {"id": "integer", "v": "text"}, [(i, "a") for i in range(500)], ["id"])
    log = Log(tmp_path)
    for key in range(1, 500):
        log.change("c", {"id": key, "v": "b" if key == 300 else "a"}, {"txId": 3, "lsn": key})
    flags = ("--table", "t=t", "--no-position-check")
    plain, pushed = (log.verify(postgres, *flags, *more) for more in ((), ("--pushdown", "source")))
    assert pushed.counts == {"missing": 1, "changed": 1}
    assert pushed.table["pushdown"]["hashed_by_server"] == ["source"]
    assert findings_of(pushed.table) == findings_of(plain.table)


def test_a_table_in_which_most_buckets_differ_is_streamed(new_database):
    source, target = orders(new_database, 5000)
    target.execute("UPDATE t SET amount = -amount")
    assert pushed_down(source, target, hashed=[]).counts == {"changed": 5000}


@pytest.mark.parametrize("spacing", [1, 10_000])
@pytest.mark.parametrize(("first", "words"), [(1, "a lost first batch"), (700, "a lost batch")])
def test_a_lost_range_is_still_named(new_database, spacing, first, words):
    source, target = orders(new_database)
    target.execute(f"DELETE FROM t WHERE id BETWEEN {first} AND {first + 49}")
    for database in (source, target):
        database.execute(f"ALTER TABLE t ALTER id TYPE int USING id * {spacing}")
    assert words in pushed_down(source, target, repairs=True).finding("missing_range")


@pytest.mark.parametrize("sides", ["source", "target", "both"])
def test_a_key_that_repeats_alike_on_both_sides_is_found(new_database, sides):
    source, target = orders(new_database)
    for database in (source, target):
        database.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
        database.execute("INSERT INTO t SELECT * FROM t WHERE id = 9")
    assert pushed_down(source, target, "--key", "id", sides=sides).counts == {"duplicated": 1}


def test_a_parents_key_does_not_hold_for_its_children(new_database):
    source, target = orders(new_database, 20_000)
    for database, child in ((source, "child"), (target, "other")):
        database.execute(f"CREATE TABLE {child} () INHERITS (t)")
        database.execute(f"INSERT INTO {child} SELECT * FROM t WHERE id = 9")
    assert pushed_down(source, target, "--table", "t").counts == {"duplicated": 1}


def test_keys_that_only_the_rules_make_equal_are_found(new_database):
    source, target = new_database("postgres"), new_database("postgres")
    rows = "INSERT INTO t SELECT i::text FROM generate_series(1, 500) i UNION ALL SELECT '9 '"
    source.execute(f"CREATE TABLE t (id text PRIMARY KEY); {rows}")
    target.execute(f"CREATE TABLE t (id char(5)); {rows}")
    assert pushed_down(source, target).counts == {"duplicated": 1}


def test_a_server_that_hashes_wrongly_costs_only_time(changed):
    for database in changed:
        database.execute(
            "CREATE FUNCTION sha256(bytea) RETURNS bytea RETURN pg_catalog.sha256('');"
            f"ALTER DATABASE {database.name} SET search_path = public, pg_catalog"
        )
    outcome = pushed_down(*changed, hashed=[])
    assert outcome.counts == {"changed": 2}
    assert "do not add up" in outcome.table["pushdown"]["streamed_because"]


def test_a_server_that_cannot_hash_costs_only_time(changed):
    source, target = changed
    target.execute("CREATE TABLE far (id int PRIMARY KEY, day date)")
    source.execute("CREATE TABLE far (id int PRIMARY KEY, day date)")
    target.execute("INSERT INTO far VALUES (1, '5000000-01-01')")
    outcome = pushed_down(source, target, "--table", "far", hashed=[])
    assert outcome.counts == {"extra": 1}
    assert "out of range" in outcome.table["pushdown"]["streamed_because"]


def test_rows_that_a_policy_hides_never_pass(changed):
    endpoints = []
    for database in changed:
        user = f"{database.name}_reader"
        database.execute(
            f"CREATE USER {user} PASSWORD 'secret'; GRANT SELECT ON t TO {user};"
            "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id = 1)"
        )
        endpoints.append(database.server.url(database.name, f"{user}:secret"))
    plain, pushed = diff(*endpoints), diff(*endpoints, "--pushdown", "both")
    assert pushed.code == plain.code != 0
    assert "row-level security" in pushed.out + pushed.err


def test_a_value_past_max_allowed_packet_cannot_pass(new_database):
    source, target = new_database("mysql"), new_database("mysql")
    for database, last in ((source, "a"), (target, "b")):
        database.execute(
            "CREATE TABLE t (id int PRIMARY KEY, a longblob, b longtext, c longtext);"
            f"INSERT INTO t VALUES (1, CONCAT(REPEAT('x', 700000), '{last}'), NULL, NULL), "
            f"(100, NULL, REPEAT('x', 700000), CONCAT(REPEAT('x', 700000), '{last}'))"
        )
    source.execute("SET GLOBAL max_allowed_packet = 1048576")
    try:
        outcome = diff(source, target, "--pushdown", "both")
    finally:
        source.execute("SET GLOBAL max_allowed_packet = 268435456")
    assert outcome.counts == {"changed": 2}


def test_a_database_against_a_file(changed, write):
    source, _ = changed
    rows = source.execute("SELECT id, amount + (id = 77)::int, name FROM t WHERE id <> 1999")
    text = "".join(f"{id};{amount:f};{name}\n" for id, amount, name in rows).replace(".", ",")
    file = write("t.csv", f"id;amount;name\n{text}")
    outcome = pushed_down(source, file, "--table", "t", hashed=["source"])
    assert outcome.counts == {"missing": 1, "changed": 1}
    assert "the target has no server" in outcome.err


@pytest.mark.parametrize("null_rows", [0, 1, 3])
def test_blank_rows_of_a_file_stand_for_rows_of_nulls(postgres, write, null_rows):
    postgres.execute("CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2)")
    postgres.execute(f"INSERT INTO t SELECT NULL FROM generate_series(1, {null_rows})")
    file = write("t.csv", "a,b\n,\n1,2\n,\n")
    outcome = pushed_down(postgres, file, "--table", "t", sides="source")
    assert outcome.counts == ({"missing": 1} if null_rows == 3 else {})


def test_empty_tables(new_database):
    source, target = orders(new_database, 0)
    assert pushed_down(source, target).result == "PASS"


def test_settling_starts_from_the_servers_sums(changed):
    outcome = diff(*changed, "--pushdown", "both", "--settle", "0.2s")
    assert outcome.counts == {"changed": 2}
    assert outcome.table["source"]["rows"] == 2000
    assert outcome.table["pushdown"]["hashed_by_server"] == ["source", "target"]


def test_a_config_sets_it_for_each_table(changed, write):
    source, target = changed
    for database in changed:
        database.execute("CREATE TABLE u AS TABLE t LIMIT 3")
    tables = "tables: [t, {table: u, pushdown: target}]"
    config = write("c.yaml", f"version: 1\npushdown: source\n{tables}\n")
    outcome = run_with_evidence("diff", source.url, target.url, "--config", config)
    hashed = [table["pushdown"]["hashed_by_server"] for table in outcome.evidence["tables"]]
    assert hashed == [["source"], ["target"]]


def test_it_is_part_of_the_fingerprint(changed):
    plain, pushed = diff(*changed), diff(*changed, "--pushdown", "both")
    assert pushed.evidence["inputs"]["options"]["pushdown"] == "both"
    assert plain.table["fingerprint"] != pushed.table["fingerprint"]


def test_a_dry_run_shows_the_query_and_a_wrong_side_is_refused(changed):
    assert diff(*changed, "--pushdown", "target", "--dry-run").out.count("sha256") == 1
    refused = diff(*changed, "--pushdown", "yes")
    assert (refused.code, "takes source, target or both" in refused.err) == (2, True)


def test_a_slow_link_brings_the_advice(new_database):
    source, target = orders(new_database, 12_000)
    assert "--pushdown" not in diff(source, target).err
    with Proxy(target.server.port, megabits=2) as proxy:
        outcome = diff(source, proxy.address(target.url))
    assert outcome.result == "PASS"
    assert "--pushdown target would be faster" in outcome.err
