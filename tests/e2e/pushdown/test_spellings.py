"""Each server's SQL tells apart what a scan does, and spells it as our own code does. The second
holds because every bucket that differs is checked, and a failed check leaves no side hashed."""

import math
import random

import pytest

from tests.e2e.pushdown.values import MYSQL, POSTGRES
from tests.e2e.test_conformance import VALUES
from tests.support.engines import KINDS
from tests.support.program import diff
from tests.support.pushdown import APART, fill, near_misses, pushed_down
from tests.support.sizes import sized

TYPES = {"postgres": POSTGRES, "mysql": MYSQL}
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


def new_lenient(new_database, engine):
    """MySQL then takes zero dates and codes that are no characters."""
    database = new_database(engine)
    if engine == "mysql":
        execute = database.execute
        database.execute = lambda sql: execute(f"SET sql_mode = ''; {sql}")
    return database


@pytest.mark.parametrize("engine", TYPES)
@pytest.mark.parametrize("flags", [(), ("--empty-is-null",)])
def test_near_misses_of_every_type(new_database, engine, flags):
    source, target = (new_lenient(new_database, engine) for _ in range(2))
    types = TYPES[engine]
    sides = near_misses(list(types.values()))
    for database, rows in zip((source, target), sides, strict=True):
        fill(database, types, rows)
    outcome = pushed_down(source, target, *flags, repairs=True)
    assert outcome.counts["changed"] > 0.8 * len(sides[0])


@pytest.mark.parametrize("engine", ["postgres", "mysql", "oracle", "bigquery"])
def test_near_misses_against_another_engine(new_database, engine):
    kinds = [kind for kind in KINDS if kind != "long_text" or engine != "oracle"]
    columns = {"id": "integer"} | {f"a_{kind}": kind for kind in kinds}
    same = [[row * APART, *(VALUES[kind][0][row] for kind in kinds)] for row in range(4)]
    source_rows, target_rows = list(same), list(same)
    for place, kind in enumerate(kinds, 1):
        for changed in (VALUES[kind][1], None):
            row = [len(source_rows) * APART, *same[place % 4][1:]]
            source_rows.append([*row[:place], VALUES[kind][0][0], *row[place + 1 :]])
            target_rows.append([*row[:place], changed, *row[place + 1 :]])
    source, target = new_database(engine), new_database("postgres")
    source.create("t", columns, source_rows, key=["id"])
    target.create("t", columns, target_rows, key=["id"])
    outcome = pushed_down(source, target, "--table", "t", repairs=True)
    assert outcome.counts == {"changed": 2 * len(kinds)}
    assert outcome.table["pushdown"]["differing_buckets"] == 2 * len(kinds)


@pytest.mark.parametrize("engine", ["mysql", "oracle", "bigquery"])
def test_every_width_of_float_is_spelled_exactly(new_database, engine):
    """Some of these servers work a float's bits out by arithmetic. No bucket may differ."""
    rng = random.Random(engine)
    powers = [math.ldexp(1, exponent) for exponent in (-1022, -1, 0, 1, 52, 53, 1023)]
    floats = [math.nextafter(power, toward) for power in powers for toward in (0, power, math.inf)]
    floats += [math.ldexp(rng.uniform(-2, 2), rng.randrange(-1060, 1022)) for _ in range(60)]
    source, target = new_database(engine), new_database("postgres")
    for database in (source, target):
        database.create("t", {"id": "integer", "f": "float"}, list(enumerate(floats)), key=["id"])
    outcome = pushed_down(source, target, "--table", "t", sides="source")
    assert (outcome.result, outcome.table["pushdown"]["differing_buckets"]) == ("PASS", 0)


@pytest.mark.parametrize("engine", ["oracle", "bigquery"])
@pytest.mark.parametrize("flags", [("--key", "id"), ("--key", "name"), ("--no-key",)])
def test_repeated_rows_on_servers_that_enforce_no_key(new_database, engine, flags):
    rows = [[i * APART, f"n{i}"] for i in range(30)]
    source, target = new_database(engine), new_database("postgres")
    source.create("t", {"id": "integer", "name": "text"}, [*rows, rows[3], rows[4]])
    target.create("t", {"id": "integer", "name": "text"}, [*rows, rows[3]])
    outcome = pushed_down(source, target, "--table", "t", *flags, sides="source")
    assert outcome.counts == ({"missing": 1} if "--no-key" in flags else {"duplicated": 2})


def test_bigquerys_instants_are_spelled_in_utc(new_database):
    """The emulator has no default zone to set, so only the query shows that none is used."""
    source, target = new_database("bigquery"), new_database("postgres")
    rows = [[0, "2025-04-07 10:00:00"], [APART, "2025-01-01 23:00:10.000001"]]
    fields = [{"name": "id", "type": "INTEGER"}, {"name": "at", "type": "TIMESTAMP"}]
    source.create_from_fields("t", fields, rows)
    target.execute("CREATE TABLE t (id bigint PRIMARY KEY, at timestamptz)")
    for row in rows:
        target.execute("INSERT INTO t VALUES (%s, %s)", row)
    outcome = pushed_down(source, target, "--table", "t")
    assert (outcome.result, outcome.table["pushdown"]["differing_buckets"]) == ("PASS", 0)
    assert "'UTC'" in diff(source, target, "--table", "t", "--pushdown", "source", "--dry-run").out


def test_oracles_own_types(new_database):
    types = {
        "NUMBER": ["0.5", "-0.5", "100", "1", "0"],
        "CHAR(3)": ["'a'", "' a'", "' '"],
        "BINARY_FLOAT": ["0.1f", "BINARY_FLOAT_NAN", "BINARY_FLOAT_INFINITY"],
        "DATE": ["DATE '0001-01-01'", "DATE '1500-02-29'", "DATE '1600-02-29'"],
        "TIMESTAMP(9)": [f"TIMESTAMP '2025-04-07 10:00:10.00000000{last}'" for last in "01"],
        "TIMESTAMP(3) WITH TIME ZONE": [f"TIMESTAMP '2025-04-07 10:00:00 +0{h}:00'" for h in "89"],
    }
    source, target = new_database("oracle"), new_database("oracle")
    sides = near_misses(list(types.values()))
    for database, rows in zip((source, target), sides, strict=True):
        columns = "".join(f", c{place} {name}" for place, name in enumerate(types))
        inserts = (f"INSERT INTO t VALUES ({', '.join(row)})" for row in rows)
        database.execute(f"CREATE TABLE t (id NUMBER(9) PRIMARY KEY{columns})", *inserts)
    assert pushed_down(source, target, "--table", "t").counts == {"changed": len(sides[0])}


def test_equal_values_of_different_types_have_one_spelling(new_database):
    pairs = [
        ("numeric(9,3)", "100", "int", "100"),
        ("boolean", "true", "decimal(3,1)", "1"),
        ("char(5)", "'é'", "varchar(5) character set latin1", "'é '"),
        ("date", "'2025-04-07'", "datetime(3)", "'2025-04-07'"),
        ("timestamptz", "'2025-04-07 10:00+09'", "datetime", "'2025-04-07 01:00'"),
        ("uuid", f"'{UUID}'", "char(36)", f"'{UUID.upper()}'"),
        ("uuid", f"'{UUID}'", "binary(16)", f"X'{UUID.replace('-', '')}'"),
        ("jsonb", "'{\"a\": 1}'", "json", "'{\"a\": 1}'"),
    ]
    source, target = new_database("postgres"), new_database("mysql")
    types, values, target_types, target_values = zip(*pairs, strict=True)
    fill(source, types, [["1", *values]])
    fill(target, target_types, [["1", *target_values]])
    outcome = pushed_down(source, target, "--table", "t")
    assert (outcome.result, outcome.table["pushdown"]["differing_buckets"]) == ("PASS", 0)
    assert outcome.table["source"] == outcome.table["target"]


@pytest.mark.parametrize("engine", TYPES)
def test_values_cannot_slide_between_columns(new_database, engine):
    source, target = new_database(engine), new_database(engine)
    pairs = [("'a', NULL", "NULL, 'a'"), ("'ab', 'c'", "'a', 'bc'"), ("'a|', ''", "'a', '|'")]
    for database, rows in zip((source, target), zip(*pairs, strict=True), strict=True):
        fill(database, ["text", "text"], [[str(i * APART), row] for i, row in enumerate(rows)])
    assert pushed_down(source, target).counts == {"changed": 3}


def test_a_table_wider_than_a_functions_arguments(new_database):
    source, target = new_database("postgres"), new_database("postgres")
    for database, odd in ((source, "-1"), (target, "-2")):
        rows = [
            [str(row * APART), *(odd if place == row else str(place) for place in range(300))]
            for row in (0, 98, 99, 200, 299, 300)
        ]
        fill(database, ["int"] * 300, rows)
    outcome = pushed_down(source, target)
    assert (outcome.counts, outcome.table["pushdown"]["differing_buckets"]) == ({"changed": 5}, 5)


def test_values_with_no_spelling_are_streamed_even_if_they_look_alike(new_database):
    source, target = (new_lenient(new_database, "mysql") for _ in range(2))
    for database, code in ((source, "X'81'"), (target, "X'83'")):
        rows = [[str(i * APART), "'0000-00-00'", code if i else "NULL"] for i in range(20)]
        fill(database, ["date", "char(1) character set cp1250"], rows)
    outcome = pushed_down(source, target)
    assert outcome.counts == {"changed": 19}
    assert outcome.table["pushdown"]["differing_buckets"] == 20


KEYS = {
    "declared": ("PRIMARY KEY", ()),
    "undeclared": ("", ("--key", "id")),
    "of two columns": ("", ("--key", "id,c0")),
    "none": ("", ("--no-key",)),
}
# These are hashed as they are read, so they cannot be in a key or in a table that has none.
LOOSE = ("json", "[]", "interval", "timetz", "xml", "set(")


def plant_faults(rng, rows, values, may_repeat):
    rows = [list(row) for row in rows]
    for _ in range(rng.randrange(5)):
        row, column = rng.choice(rows), rng.randrange(len(values))
        fault = rng.choice(["change", "change", "lose", "repeat" if may_repeat else "change"])
        if fault == "change":
            row[column + 1] = rng.choice([*values[column], "NULL"])
        elif fault == "lose":
            rows.remove(row)
        else:
            rows += [list(row), list(row)]
    return rows


@pytest.mark.parametrize("engine", TYPES)
@pytest.mark.parametrize("seed", range(sized(8, 200)))
def test_random_faults_give_the_same_result(new_database, engine, seed):
    rng = random.Random(f"{engine} {seed}")
    key = list(KEYS)[seed % len(KEYS)]
    declaration, flags = KEYS[key]
    exact = [name for name in TYPES[engine] if not any(word in name for word in LOOSE)]
    types = [rng.choice(exact), *rng.sample(exact if key == "none" else list(TYPES[engine]), 5)]
    values = [TYPES[engine][name] for name in types]
    ids = rng.sample(range(-(10**12), 10**12), 40)
    rows = [[str(id), *(rng.choice([*each, "NULL"]) for each in values)] for id in ids]
    rows += [] if declaration else rng.sample(rows, rng.randrange(3))
    source, target = (new_lenient(new_database, engine) for _ in range(2))
    for database in (source, target):
        fill(database, types, plant_faults(rng, rows, values, not declaration), declaration)
    sides = rng.choice(["source", "target", "both"])
    pushed_down(source, target, *flags, sides=sides, repairs=True)
