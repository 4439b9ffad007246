"""What a PostgreSQL database has set or defined for itself must not change a row's spelling. Each
fault here is in one row of many, where the check of a few buckets would seldom see it."""

import pytest

from tests.support.engines.postgres import Postgres
from tests.support.program import diff
from tests.support.pushdown import APART, pushed_down

IN_WORKERS = (
    "parallel_setup_cost = 0",
    "parallel_tuple_cost = 0",
    "min_parallel_table_scan_size = 0",
    "parallel_leader_participation = off",
)


def fill(database, type_name, usual, odd):
    database.execute(
        f"CREATE TABLE t (id int PRIMARY KEY, v {type_name});"
        f"INSERT INTO t SELECT i * {APART}, {usual} FROM generate_series(1, 250) i;"
        f"UPDATE t SET v = {odd} WHERE id = {APART}; ANALYZE t"
    )


@pytest.fixture
def latin1(servers, tmp_path):
    database = Postgres(servers, tmp_path, "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    yield database
    database.close()


@pytest.mark.parametrize(("stored", "counts"), [("Ã©", {"changed": 1}), ("é", {})])
def test_parallel_workers_hash_utf8_whatever_the_encoding(latin1, postgres, stored, counts):
    """The LATIN1 bytes of the first are the UTF-8 of the second."""
    for setting in IN_WORKERS:
        latin1.execute(f"ALTER DATABASE {latin1.name} SET {setting}")
    fill(latin1, "text", "'a'", f"'{stored}'")
    latin1.execute("ALTER TABLE t SET (parallel_workers = 2)")
    fill(postgres, "text", "'a'", "'é'")
    outcome = pushed_down(latin1, postgres)
    assert outcome.counts == counts
    assert outcome.table["pushdown"]["differing_buckets"] == len(counts)


def cast_to_text(type_name, body):
    return (
        f"CREATE FUNCTION shown(v {type_name}) RETURNS text RETURN {body};"
        f"CREATE CAST ({type_name} AS text) WITH FUNCTION shown"
    )


CASTS = [
    (
        "timestamp",
        "to_char(v, 'YYYY-MM-DD HH24:MI:SS')",
        "2025-04-07 10:00",
        "2025-04-07 10:00:00.5",
    ),
    ("time", "to_char(v, 'HH24:MI:SS')", "10:00", "10:00:00.5"),
    ("numeric", "to_char(v, 'FM999')", "5", "5.25"),
    ("bigint", "to_char(abs(v), 'FM999')", "5", "-5"),
    ("jsonb", "v #>> '{}'", "1", '"1"'),
    ("json", "v #>> '{}'", "1", '"1"'),
]
FUNCTIONS = [
    (
        "text",
        "concat_ws(a text, VARIADIC b text[])",
        "replace(array_to_string(b, a), ' ', '')",
        "a",
        "a ",
    ),
    ("int[]", "format(a text, b int[])", "concat(b[1:1])", "{1}", "{1,2}"),
]
DEFINITIONS = [(name, cast_to_text(name, body), *values) for name, body, *values in CASTS] + [
    (name, f"CREATE FUNCTION {head} RETURNS text RETURN {body}", *values)
    for name, head, body, *values in FUNCTIONS
]


@pytest.mark.parametrize(
    ("type_name", "definition", "usual", "odd"), DEFINITIONS, ids=[each[0] for each in DEFINITIONS]
)
def test_a_databases_own_casts_and_functions_are_not_used(
    new_database, type_name, definition, usual, odd
):
    source, target = new_database("postgres"), new_database("postgres")
    fill(source, type_name, f"'{usual}'", f"'{usual}'")
    fill(target, type_name, f"'{usual}'", f"'{odd}'")
    target.execute(definition)
    assert pushed_down(source, target).counts == {"changed": 1}


def test_a_key_that_only_the_filter_cannot_place_costs_only_time(new_database):
    source, target = new_database("postgres"), new_database("postgres")
    for database in (source, target):
        database.execute("CREATE TABLE t (id numeric(9) PRIMARY KEY); INSERT INTO t VALUES (1)")
    source.execute("INSERT INTO t VALUES ('NaN')")
    assert pushed_down(source, target, sides="target", hashed=[]).counts == {"missing": 1}


def test_text_is_spelled_as_the_uuid_that_it_is_compared_with(new_database):
    source, target = new_database("postgres"), new_database("postgres")
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1"
    fill(source, "uuid", f"'{uuid}1'", f"'{uuid}1'")
    fill(target, "char(40)", f"'{uuid.upper()}1'", f"'{uuid}2'")
    outcome = pushed_down(source, target)
    assert (outcome.counts, outcome.table["pushdown"]["differing_buckets"]) == ({"changed": 1}, 1)


def test_a_shard_places_keys_without_the_databases_own_functions(new_database):
    source, target = new_database("postgres"), new_database("postgres")
    for database in (source, target):
        database.execute(
            "CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 50);"
            "CREATE FUNCTION format(a text, b text) RETURNS text RETURN 'a'"
        )
    shards = [diff(source, target, "--shard", f"{index}/2") for index in range(2)]
    assert sum(shard.table["source"]["rows"] for shard in shards) == 50
