"""Rows and columns that `apply` did not write are not lost unless a flag says so."""

import pytest

from tests.e2e.apply.generations import Generation
from tests.e2e.apply.test_generations import table_names
from tests.e2e.apply.test_users_tables import define

TABLE = "CREATE TABLE items (id int PRIMARY KEY, v text)"
MINE = "INSERT INTO items VALUES (8, 'mine')"


@pytest.mark.parametrize(("choice", "left"), [("keep", [(8, "mine")]), ("delete", [])])
def test_a_first_snapshot(topics, target, choice, left):
    define(target, TABLE, MINE)
    generation = Generation(topics, 10).snapshot((1, "a"), (2, "b"))
    generation.send("u", 1, "A")
    assert "--other-rows keep" in topics.apply(target, code=2).err
    topics.assert_rows(target, [(8, "mine")])
    topics.apply(target, "--other-rows", choice)
    topics.assert_rows(target, [(1, "A"), (2, "b"), *left])
    later = Generation(topics, 20)
    later.send("r", 1, "again")
    Generation(topics, 0).send("d", 2, "b", superseded=True)
    later.end()
    topics.apply(target, *(["--other-rows", "keep"] if left else []))
    topics.assert_rows(target, [(1, "again"), *left])
    assert table_names(target) == {"items"}


def test_an_earlier_copy_of_the_same_rows_needs_no_flag(topics, target):
    define(target, TABLE, MINE)
    Generation(topics, 10).snapshot((1, "a"), (8, "b"))
    topics.apply(target)
    Generation(topics, 20).snapshot((1, "a"))
    topics.apply(target)
    topics.assert_rows(target, [(1, "a")])


@pytest.mark.parametrize("removal", ["truncate", "snapshot"])
def test_a_table_that_two_topics_share(topics, target, removal):
    def apply(name, *flags, code=0):
        return topics.apply(target, "--table", f"public.{name}=items", *flags, code=code)

    Generation(topics, 10, table="east").snapshot((1, "east"))
    apply("east")
    Generation(topics, 10, table="west").snapshot((2, "west"))
    apply("west", code=2)
    apply("west", "--other-rows", "keep")
    if removal == "truncate":
        topics.change("t", None, source=topics.source("east"))
    else:
        Generation(topics, 20, table="east").snapshot((1, "again"))
    assert "--other-rows delete" in apply("east", code=2).err
    topics.assert_rows(target, [(1, "east"), (2, "west")])


def test_a_truncate(topics, sqlite):
    define(sqlite, TABLE, MINE)
    topics.change("c", {"id": 1, "v": "a"})
    topics.change("t", None)
    for flags in [(), ("--other-rows", "keep")]:
        assert "all rows of items would be deleted" in topics.apply(sqlite, *flags, code=2).err
    topics.assert_rows(sqlite, [(1, "a"), (8, "mine")])
    topics.apply(sqlite, "--other-rows", "delete")
    topics.assert_rows(sqlite, [])


def test_a_snapshot_with_no_key_does_not_double_an_earlier_copy(topics, sqlite):
    define(sqlite, "CREATE TABLE items (id int, v text)", MINE)
    topics.change("r", {"id": 8, "v": "mine"}, key=())
    assert "--other-rows delete" in topics.apply(sqlite, code=2).err
    topics.apply(sqlite, "--other-rows", "delete")
    topics.assert_rows(sqlite, [(8, "mine")])


def test_a_column_of_the_users_outlasts_a_snapshot(topics, target):
    define(target, "CREATE TABLE items (id int PRIMARY KEY, v text, note text DEFAULT 'none')")
    Generation(topics, 10).snapshot((1, "a"), (2, "b"), (3, "c"))
    topics.apply(target)
    define(target, "UPDATE items SET note = CASE id WHEN 1 THEN 'mine' END")
    Generation(topics, 20).snapshot((1, "A"), (2, "B"), (4, "D"))
    topics.apply(target)
    rows = [(1, "A", "mine"), (2, "B", None), (4, "D", "none")]
    topics.assert_rows(target, rows, columns=("id", "v", "note"))


def test_names_that_differ_only_in_letter_case(topics, postgres, sqlite):
    for first, second in [("t", "T"), ("Uu", "uu")]:
        for name in (first, second, first):
            topics.change("c", {"id": topics.lsn, "v": name}, source=topics.source(name))
            topics.apply(postgres)
        for name, count in [(first, 2), (second, 1)]:
            assert postgres.execute(f'SELECT v FROM "{name}"') == [(name,)] * count
    assert "would both go to" in topics.apply(sqlite, code=2).err


def test_a_users_table_does_not_take_its_namesakes_rows(topics, postgres):
    define(postgres, TABLE)
    topics.change("c", {"id": 1, "v": "a"})
    topics.apply(postgres)
    topics.change("c", {"id": 1, "v": "b"}, source=topics.source("Items"))
    assert "would both go to" in topics.apply(postgres, code=2).err
    define(postgres, TABLE.replace("items", '"Items"'))
    topics.apply(postgres)
    topics.assert_rows(postgres, [(1, "a")])
    topics.assert_rows(postgres, [(1, "b")], '"Items"')


@pytest.mark.slow
def test_bigquery_keeps_other_rows_and_columns(topics, new_database):
    bigquery = new_database("bigquery")

    def query(sql):
        text = sql.replace("items", f"`{bigquery.name}.items`")
        bigquery.server.post("queries", {"query": text, "useLegacySql": False})

    query("CREATE TABLE items (id INT64, v STRING, note STRING)")
    query("INSERT INTO items VALUES (1, 'old', 'mine'), (8, 'mine', NULL)")
    Generation(topics, 10).snapshot((1, "a"), (2, "b"))
    assert "--other-rows" in topics.apply(bigquery, code=2).err
    topics.apply(bigquery, "--other-rows", "delete")
    topics.assert_rows(bigquery, [(1, "a", "mine"), (2, "b", None)], columns=("id", "v", "note"))
