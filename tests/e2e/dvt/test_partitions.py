"""Every row of either side is in exactly one partition, and equal keys are in the same one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.dvt import failures, key_of

WORDS = st.text("aAb Zé'%\\_\t", max_size=3)
KEYS = {
    ("int", "numeric"): st.integers(-5, 40).map(str),
    ('text COLLATE "und-x-icu"', 'text COLLATE "C"'): WORDS,
    ("char(4)", 'text COLLATE "und-x-icu"'): WORDS.map(lambda word: word.rstrip(" ")),
    ("uuid", "text"): st.uuids().map(str),
    ("timestamptz", "timestamp"): st.datetimes().map(str),
    ("timestamp", "date"): st.dates().map(str),
    ("numeric(30,1)", "numeric"): st.integers(-(10**25), 10**25).map(lambda n: f"{n}.5"),
    ("bytea", "bytea"): st.binary(max_size=2).map(lambda raw: "\\x" + raw.hex()),
}


@settings(max_examples=25)
@given(data=st.data())
def test_partitions_give_the_rows_of_one_run(desk, pg, data):
    types = data.draw(st.lists(st.sampled_from(list(KEYS)), min_size=1, max_size=2))
    key = st.tuples(*(st.one_of(KEYS[kind], KEYS[kind], st.none()) for kind in types))
    keys = data.draw(st.lists(key, min_size=6, max_size=25, unique=True))
    names = [f"k{i}" for i in range(len(types))]
    for side, (schema, rows) in enumerate((("shop", keys[2:]), ("dw", keys[:-1]))):
        columns = ", ".join(f"{name} {kind[side]}" for name, kind in zip(names, types, strict=True))
        pg.execute(f"DROP TABLE IF EXISTS {schema}.t; CREATE TABLE {schema}.t ({columns})")
        with pg.connection.cursor().copy(f"COPY {schema}.t FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    for old in desk.folder.glob("parts/*/*"):
        old.unlink()
    flags = f"-sc pg -tc pg -tbls shop.t=dw.t --concat '*' -pk {','.join(names)}"
    desk.succeed(f"generate-table-partitions {flags} -pn 4 -ppf 4 -fmt json -cdir parts")
    runs = desk.our_rows("configs run -cdir parts/shop.t"), desk.our_rows(f"validate row {flags}")
    seen = [sorted((r["group_by_columns"], r["validation_status"]) for r in rows) for rows in runs]
    assert seen[0] == seen[1] and len(seen[0]) == len(keys)


@pytest.mark.parametrize("variable", ["JOB_COMPLETION_INDEX", "CLOUD_RUN_TASK_INDEX"])
def test_each_task_runs_its_own_even_share(desk, cloud, pair, variable):
    flags = pair("id int PRIMARY KEY", *["SELECT generate_series(1, 100)"] * 2)
    options = "--hash '*' --filters 'id > 20' -pn 8 -ppf 2 -fmt json"
    desk.succeed(f"generate-table-partitions {flags} {options} -cdir gs://b/parts")
    command = "configs run -kc -cdir gs://b/parts/shop.t/"
    for task in range(4):
        keys = sorted(int(key_of(row)["id"]) for row in desk.our_rows(command, {variable: task}))
        assert keys == list(range(21 + 20 * task, 41 + 20 * task))
    assert "must have 4 tasks" in desk.refusal(command, {variable: 4})
    assert len(desk.our_rows(command)) == 80


def test_partitions_of_queries_and_of_an_empty_source(desk, pair):
    pair("id int", None, "(1), (NULL)")
    queries = "-sc pg -tc pg -sq 'TABLE shop.t' -tq 'TABLE dw.t' -pk id --hash id -fmt json"
    assert (
        "fill only 1 part" in desk.succeed(f"generate-table-partitions {queries} -pn 3 -cdir p").err
    )
    assert len(failures(desk.our_rows("configs run -cdir p"))) == 2


@pytest.mark.parametrize(
    ("key", "sizes"),
    [
        ("chr(20000 + n)", [3, 3, 3]),
        ("'a  b ' || n", [3, 3, 3]),
        ("'CORP' || chr(92) || n", [3, 3, 3]),
        ("'a' || chr(9) || n", [0, 9, 0]),
    ],
)
def test_a_job_keeps_its_number_of_tasks(desk, pair, key, sizes):
    flags = pair("id text PRIMARY KEY", *[f"SELECT {key} FROM generate_series(1, 9) n"] * 2)
    desk.succeed(f"generate-table-partitions {flags} --hash id -pn 3 -fmt json -cdir p")
    tasks = [{"JOB_COMPLETION_INDEX": index, "JOB_COMPLETION_COUNT": 3} for index in range(3)]
    assert [len(desk.our_rows("configs run -kc -cdir p/shop.t", task)) for task in tasks] == sizes


def test_a_key_with_no_shared_order_is_refused(desk, pair):
    flags = pair("id int", "(9), (10)", "('9'), ('10')", "id text")
    said = desk.refusal(f"generate-table-partitions {flags} -pk id --hash id -pn 2 -cdir p")
    assert "no column of the key has an order" in said
    assert not (desk.folder / "p").exists()


def test_ranges_can_use_the_index(desk, pg, pair):
    flags = pair("id bigint PRIMARY KEY", *["SELECT generate_series(1, 20000)"] * 2)
    pg.execute("ANALYZE")
    desk.succeed(f"generate-table-partitions {flags} --hash id -pn 100 -cdir p")
    for name in "0000", "0050":
        sql = json.loads(desk.succeed(f"configs run -dr -c p/shop.t/{name}.yaml").out)[
            "source_query"
        ]
        condition = sql[sql.index("WHERE") : sql.rindex(") TO")]
        assert "Index" in str(pg.execute(f"EXPLAIN SELECT * FROM shop.t {condition}"))
