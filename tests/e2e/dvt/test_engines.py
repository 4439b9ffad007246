"""Validations, samples and partitions from PostgreSQL to each other kind of connection."""

import datetime
import json
import statistics
from decimal import Decimal

import pytest

from tests.support.dvt import failures, key_of, notes, rows_of
from tests.support.program import diff

pytestmark = pytest.mark.slow

COLUMNS = {"id": "integer", "word": "text", "amount": "decimal", "ratio": "float"}
COLUMNS |= {"seen": "timestamp", "born": "date", "blob": "bytes", "flag": "boolean"}
START = datetime.datetime(2025, 1, 1, 22, 0, 0, 250000)
EMPTY = (99, *[None] * 7)


def order(n):
    seen, born = START + datetime.timedelta(hours=n), datetime.date(1960, 1, n + 1)
    return (
        n,
        ["a", "A", "é "][n % 3],
        Decimal(10**18 + n) / 100,
        n / 10,
        seen,
        born,
        b"\0" * n,
        n > 4,
    )


ROWS = [*map(order, range(1, 13)), EMPTY]


@pytest.fixture(params=["mysql", "oracle", "bigquery", "odbc-postgres", "csv"])
def engine(request):
    return request.param


@pytest.fixture
def across(desk, pg, new_database, engine):
    """across(SOURCE_ROWS, TARGET_ROWS) gives the flags for both directions."""

    def make(source, target):
        other = new_database(engine)
        pg.create("t", COLUMNS, source, ["id"])
        other.create("t", COLUMNS, target, ["id"])
        name = f"{desk.connect('other', other)}.t"
        return f"-sc pg -tc other -tbls public.t={name}", f"-sc other -tc pg -tbls {name}=public.t"

    return make


def test_aggregates_agree(desk, across, engine):
    flags, _ = across(ROWS, ROWS[::-1])
    lists = " ".join(f"--{name} '*'" for name in ("count", "sum", "avg", "min", "max", "std"))
    outcome = desk.succeed(f"validate column {flags} {lists} -wis -wit -fmt json")
    assert "its rows are read" not in outcome.err
    found = {row["validation_name"]: row["target_agg_value"] for row in rows_of(outcome)}
    found = {name.replace("cast_timestamp__", ""): value for name, value in found.items()}
    assert Decimal(found["sum__amount"]) == sum(row[2] for row in ROWS[:-1])
    assert float(found["std__ratio"]) == pytest.approx(statistics.stdev(r[3] for r in ROWS[:-1]))
    assert (found["count"], found["count__word"], found["sum__length__word"]) == ("13", "12", "16")
    assert found["max__seen"] == "2025-01-02 10:00:00.250"
    seconds = sum(row[4].replace(tzinfo=datetime.UTC).timestamp() for row in ROWS[:-1])
    assert float(found["sum__epoch_seconds__seen"]) == seconds
    rows = desk.our_rows(f"validate column {flags} --sum blob --bit_xor id,born")
    assert len(rows) == 4 and not failures(rows)


def test_a_cent_is_found(desk, across):
    changed = (*ROWS[0][:2], ROWS[0][2] + Decimal("0.01"), *ROWS[0][3:])
    for flags in across(ROWS, [changed, *ROWS[1:]]):
        rows = desk.our_rows(f"validate column {flags} --sum amount -gc word,seen,flag")
        (failed,) = failures(rows)
        assert abs(failed["difference"]) == 0.01
        assert (key_of(failed)["word"], key_of(failed)["seen"]) == ("A", "2025-01-01")
        rows = desk.our_rows(f"validate row {flags} --hash '*' -pk id")
        assert [notes(row) for row in failures(rows)] == [{"differing_columns": "amount"}]
        assert len(rows) == len(ROWS)


def test_type_names(desk, across, engine):
    flags, _ = across(ROWS, ROWS)
    names = " ".join(row["target_agg_value"] for row in desk.our_rows(f"validate schema {flags}"))
    middle = "string decimal(38, 9) float64 timestamp date binary"
    assert names == {
        "mysql": f"!int64 {middle} int8",
        "oracle": f"!decimal(19, 0) {middle} decimal(1, 0)",
        "csv": "int64 string float64 float64 string string string boolean",
    }.get(engine, f"!int64 {middle} boolean")


@pytest.mark.parametrize("engine", ["mysql", "oracle", "bigquery"])
def test_partitions_limits_and_lists(desk, across):
    for flags in across(ROWS, ROWS):
        for key in "word,id", "seen,amount":
            options = f"-pk {key} --hash '*' -pn 3 -ppf 3 -fmt json -cdir p"
            desk.succeed(f"generate-table-partitions {flags} {options}")
            (path,) = desk.folder.glob("p/*/*")
            outcome = desk.succeed(f"configs run -c {path}")
            assert (len(outcome.out.splitlines()), len(rows_of(outcome))) == (3, len(ROWS))
            path.unlink()
        assert len(desk.our_rows(f"validate row {flags} --hash '*' --limit 3")) == 3
    schemas = flags.split()[-1].replace(".t", "")
    (found,) = json.loads(desk.succeed(f"find-tables -sc other -tc pg -as {schemas} -iv").out)
    assert found["table_name"] == found["target_table_name"] == "t"


NUMBERS = [*range(-60, 60), 2**63 - 1, -(2**63), 2**31 - 1, 10**18, None]
KEYS = {
    "integer": NUMBERS,
    "decimal": [*NUMBERS, Decimal("0.5"), Decimal("-7.25"), Decimal(10**28)],
    "text": [f"{word}{n}{' ' * (n % 2)}" for n in range(40) for word in ("k", "K", "é🙂")],
    "date": [datetime.date(2025, 1, 1) + datetime.timedelta(n) for n in range(120)],
}


def sampled_keys(source, target, table, *flags):
    """With an empty target, every sampled key is missing."""
    outcome = diff(source, target, "--table", table, "--key", "k,n", "--samples", 999, *flags)
    assert outcome.result == "FAIL", outcome.out
    return sorted(str(sample["key"]) for sample in outcome.table["samples"])


@pytest.mark.parametrize("engine", ["postgres", "mysql", "oracle", "bigquery"])
def test_a_database_filters_to_the_sample_that_is_drawn_here(new_database, engine):
    """SQLite filters nothing itself, so it shows which keys the sample has."""
    database, local, empty = map(new_database, (engine, "sqlite", "sqlite"))
    for kind, keys in KEYS.items():
        table, rows = f"of_{kind}", [(key, n % 3) for n, key in enumerate(keys)]
        for each, its_rows in (database, rows), (local, rows), (empty, []):
            each.create(table, {"k": kind, "n": "integer"}, its_rows)
        flags = "--sample", "0.5", "--seed", kind
        drawn = sampled_keys(local, empty, table, *flags)
        assert 35 < len(drawn) < 90
        assert str(sampled_keys(database, empty, table, *flags)).lower() == str(drawn).lower()
        is_pushed = kind != "date" and (engine, kind) != ("oracle", "text")
        sql = diff(database, empty, "--table", table, "--key", "k,n", "--dry-run", *flags).out
        assert ("MOD(" in sql) == is_pushed


@pytest.mark.parametrize("engine", ["mysql", "oracle", "bigquery"])
@pytest.mark.parametrize("start", ["東京 ", "CORP\\"])
def test_keys_that_start_alike_fill_every_partition(desk, across, start):
    rows = [(row[0], f"{start}{number}", *row[2:]) for number, row in enumerate(ROWS[:9])]
    for flags in across(rows, rows):
        options = "-pk word --hash id -pn 3 -ppf 3 -fmt json -cdir p"
        desk.succeed(f"generate-table-partitions {flags} {options}")
        (path,) = desk.folder.glob("p/*/*")
        lines = desk.succeed(f"configs run -c {path}").out.splitlines()
        assert [len(json.loads(line)) for line in lines] == [3, 3, 3]
        path.unlink()
