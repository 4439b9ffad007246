"""Each departure that docs/dvt.md lists: what real DVT does, and what we do instead."""

import json

import pytest

from tests.support.dvt import LINK, failures, key_of, notes

pytestmark = pytest.mark.slow

HASH, FIELDS = "row --hash '*' -pk id", "row -comp-fields v -pk id"
# The columns, each side's rows, the validation, and optionally the target's columns.
FALSE_PASSES = {
    "sums a dollar apart": ("v numeric(14,2)", "(62345678.91)", "(62345679.99)", "column --sum v"),
    "averages": ("v numeric(14,2)", "(62345678.91)", "(62345679.99)", "column --avg v"),
    "large amounts": ("id int, v numeric(14,2)", "(1, 50000000)", "(1, 50000001)", FIELDS),
    "small amounts": ("id int, v numeric(9,5)", "(1, 0.00001)", "(1, 0.00004)", FIELDS),
    "shifted digits": ("id int, a int, b int", "(1, 1, 23)", "(1, 12, 3)", HASH),
    "a row loaded twice": ("id int, v int", "(1, 1)", "(1, 1), (1, 1)", HASH),
    "fractions in the hash": (
        "id int, v timestamp",
        "(1, '2025-01-01 10:00:00.5')",
        "(1, '2025-01-01 10:00')",
        HASH,
    ),
    "fractions in a maximum": (
        "v timestamp",
        "('2025-01-01 10:00:00.5')",
        "('2025-01-01 10:00')",
        "column --max v",
    ),
    "fractions in a sum": (
        "v timestamp",
        "('2025-01-01 10:00:00.5')",
        "('2025-01-01 10:00')",
        "column --sum v",
    ),
    "a threshold on a time": ("v date", "('2025-01-01')", "('2025-03-01')", "column --max v -th 1"),
    "a date against any time that day": (
        "id int, v date",
        "(1, '2025-01-01')",
        "(1, '2025-01-01 17:00')",
        HASH,
        "id int, v timestamp",
    ),
    "infinity": ("id int, v timestamp", "(1, 'infinity')", "(1, NULL)", HASH),
    "trailing spaces": ("id int, v text", "(1, 'a ')", "(1, 'a')", HASH),
    "the marker of NULL": (
        "id int, v text",
        "(1, NULL)",
        "(1, 'DEFAULT_REPLACEMENT_STRING')",
        HASH,
    ),
    "a column that the target lacks": (
        "a int, v int",
        "(1, 1)",
        "(1)",
        "column --sum '*'",
        "a int",
    ),
    "shorter text": ("v varchar(100)", None, None, "schema", "v varchar(5)"),
    "coarser time": ("v timestamp(6)", None, None, "schema", "v timestamp(0)"),
    "fewer whole digits": ("v numeric(10,2)", None, None, "schema", "v numeric(10,4)"),
    "a lost NOT NULL": ("v numeric(10,2) NOT NULL", None, None, "schema", "v numeric(12,2)"),
}
FALSE_FAILURES = {
    "a widened real": ("id int, v real", "(1, 0.1)", "(1, 0.1::real)", HASH, "id int, v float8"),
    "jsonb and json": ("id int, v jsonb", "(1, '[1,2]')", "(1, '[1,2]')", HASH, "id int, v json"),
    "padding": ("id int, v char(5)", "(1, 'a')", "(1, 'a')", FIELDS, "id int, v text"),
    "padded lengths": ("v char(5)", "('a')", "('a')", "column --sum v", "v text"),
    "a threshold on a bigint": ("v bigint", "(1000)", "(1001)", "column --sum v -th 1"),
    "the order of floats": (
        "v float8",
        "(1e16), (1), (-1e16)",
        "(1e16), (-1e16), (1)",
        "column --sum v",
    ),
}


def both(desk, pair, columns, source, target, case, target_columns=None):
    command = f"validate {case} {pair(columns, source, target, target_columns)}"
    ours = failures(desk.our_rows(command))
    assert desk.theirs(f"{command} -fmt json -c theirs.yaml").code == 0
    if "--sum '*'" not in case:  # DVT's config no longer names the column that it left out
        assert len(failures(desk.our_rows("configs run -c theirs.yaml"))) == len(ours)
    return ours, failures(desk.their_rows(command))


@pytest.mark.parametrize("name", FALSE_PASSES)
def test_fails_what_dvt_passes(desk, pair, name):
    ours, theirs = both(desk, pair, *FALSE_PASSES[name])
    assert (len(ours), theirs) == (1, [])


@pytest.mark.parametrize("name", FALSE_FAILURES)
def test_passes_what_dvt_fails(desk, pair, name):
    ours, theirs = both(desk, pair, *FALSE_FAILURES[name])
    assert (ours, len(theirs)) == ([], 1)


def test_equal_hashes_of_unequal_rows_name_the_columns(desk, pair):
    (row,), _ = both(desk, pair, *FALSE_PASSES["shifted digits"])
    assert row["source_agg_value"] == row["target_agg_value"]
    assert notes(row) == {"differing_columns": "a,b"}


@pytest.mark.parametrize("case", ["column --sum totl", "row --hash id,totl"])
def test_refuses_a_column_that_dvt_drops(desk, orders, case):
    command = f"validate {case} {orders} --filters 'id < 4'"
    assert not failures(desk.their_rows(command))
    assert "mean total?" in desk.refusal(command)


def test_a_list_goes_on_without_a_time_or_a_boolean_as_in_dvt(desk, orders):
    command = f"validate column {orders} --sum ok,big,t,j,u --max t,ok,big,j"
    for rows in desk.their_rows(command), desk.our_rows(command):
        assert sorted(row["validation_name"] for row in rows) == ["count", "max__big", "sum__big"]
    said = desk.ours(command).err
    assert "--sum leaves out ok" in said and "--max leaves out t" in said
    assert "cannot be taken of f" in desk.refusal(f"validate column {orders} --bit_xor f")


def test_refuses_an_allow_list_that_dvt_ignores(desk, orders):
    command = f"validate schema {orders} -al int32-int64"
    assert desk.theirs(command).code == 0
    assert "int32-int64" in desk.refusal(command)


def test_null_keys_are_in_a_partition(desk, pair):
    flags = pair("id int, v int", "(1, 1), (2, 2), (3, 3), (NULL, 4)", "(1, 1), (2, 2), (3, 3)")
    command = f"generate-table-partitions {flags} --hash '*' -pk id -pn 2 -fmt json -cdir"
    desk.succeed(f"{command} ours")
    desk.theirs(f"{command} theirs")
    assert not failures(desk.their_rows("configs run -cdir theirs/shop.t"))
    assert len(failures(desk.our_rows("configs run -cdir ours/shop.t"))) == 1


def test_random_rows_see_rows_that_only_the_target_has(desk, pair):
    flags = pair("id int", "SELECT generate_series(1, 200)", "SELECT generate_series(1, 400)")
    command = f"validate row {flags} --hash '*' -pk id -rr -rbs 50"
    assert not failures(desk.their_rows(command))
    extra = failures(desk.our_rows(f"{command} --seed s"))
    assert extra and all(int(key_of(row)["id"]) > 200 for row in extra)


def test_a_table_that_one_side_lacks(desk, pg, new_database):
    other = new_database("postgres")
    desk.connect("other", other)
    pg.execute("CREATE TABLE a (i int); CREATE TABLE only_source (i int)")
    other.execute("CREATE TABLE a (i int); CREATE TABLE only_target (i int)")
    command = "validate column -sc pg -tc other -tbls 'public.*'"
    assert not failures(desk.their_rows(command))
    assert [notes(row)["reason"] for row in failures(desk.our_rows(command))] == [
        "the target has no table public.only_source",
        "the source has no table public.only_target",
    ]
    assert "public.only_source" in desk.succeed("find-tables -sc pg -tc other").err


def test_tables_of_different_years_are_not_paired(desk, pg):
    pg.execute("CREATE TABLE shop.orders_2023 (i int); CREATE TABLE dw.orders_2024 (i int)")
    command = "find-tables -sc pg -tc pg -as shop=dw -score 0.9"
    assert len(json.loads(desk.theirs(command).out)) == 1
    assert json.loads(desk.succeed(command).out) == []


def test_a_job_with_too_few_tasks(desk, orders):
    desk.succeed(f"generate-table-partitions {orders} --hash '*' -pn 3 -cdir parts")
    task = {"CLOUD_RUN_TASK_INDEX": 0, "CLOUD_RUN_TASK_COUNT": 2}
    assert desk.theirs("configs run -kc -cdir parts/shop.orders", task).code == 0
    assert "must have 3 tasks" in desk.refusal("configs run -kc -cdir parts/shop.orders", task)


def test_a_cast_in_a_filter(desk, orders):
    command = f"validate column {orders} --filters \"id::text = '1'\""
    assert desk.theirs(command).code == 2
    assert [row["source_agg_value"] for row in desk.our_rows(command)] == ["1"]


def test_a_filter_is_read_in_utc(desk, pg, pair):
    flags = pair("v timestamptz", *["('2025-01-01 20:00+00')"] * 2, "v timestamp")
    pg.execute(f"ALTER DATABASE {pg.name} SET timezone = 'Asia/Tokyo'")
    command = f"validate column {flags} --filters \"v < '2025-01-02'\""
    assert failures(desk.their_rows(command)) and not failures(desk.our_rows(command))


@pytest.mark.parametrize("flags", ["--sum ''", "--filter-s fail", "--sum id --sum big"])
def test_refuses_a_loose_command_line(desk, orders, flags):
    command = f"validate column {orders} {flags}"
    assert desk.theirs(command).code == 0
    assert desk.refusal(command)


def test_rows_that_a_policy_hides(desk, pg, pair):
    flags = pair("id int, v int", "(1, 1), (2, 2)", "(1, 1), (2, 3)").replace("pg", "some")
    role = f"{pg.name}_reader"
    pg.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pass phrase' IN ROLE pg_read_all_data")
    for table in "shop.t", "dw.t":
        pg.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
        pg.execute(f"CREATE POLICY p ON {table} USING (id = 1)")
    saved = json.loads((desk.home / "pg.connection.json").read_text())
    desk.save("some", **saved | {"user": role, "password": "pass phrase"})
    for case in "column --sum v", HASH:
        command = f"validate {case} {flags}"
        assert not failures(desk.their_rows(command))
        outcome = desk.ours(command, name=LINK)
        assert outcome.code == 1 and "row-level security" in outcome.err


def test_types_that_stop_dvt(desk, pair):
    row = "(1, '1.50', '[1,5)', B'101', '1 day')"
    flags = pair("id int, m money, r int4range, b bit(3), i interval", row, row.replace("5)", "6)"))
    command = f"validate row {flags} --hash '*' -pk id"
    assert desk.theirs(command).code == 1
    assert [notes(row) for row in desk.our_rows(command)] == [{"differing_columns": "r"}]
    assert not failures(desk.our_rows(f"validate column {flags} --sum '*' --count '*' --max m"))


def test_exit_codes(desk, orders):
    for command, theirs, ours in [
        (f"validate row {orders} --hash big --filters 'id < 5'", 0, 0),
        (f"-ll ERROR validate row {orders} --hash '*'", 0, 1),
        (f"-v validate --dry-run row {orders} --hash '*'", 0, 0),
        ("validate column -sc pg -tc pg -tbls shop.nothing", 1, 2),
        (f"validate column {orders} --no-such-flag", 2, 2),
    ]:
        assert desk.theirs(command).code == desk.ours(command, name=LINK).code == theirs, command
        assert desk.ours(command).code == ours, command
    strict = f"validate row {orders} --hash '*' --fail-on-difference"
    assert desk.ours(strict, name=LINK).code == 1
