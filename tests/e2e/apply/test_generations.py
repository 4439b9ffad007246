"""A table follows its source from one snapshot to the next."""

import json

import pytest

from tests.e2e.apply.generations import Generation
from tests.e2e.apply.topics import decimal, read_table
from tests.support.apply import Applier
from tests.support.servers import wait_until

OLD = [(1, "a"), (2, "b"), (3, "c")]
NEW = [(2, "B"), (4, "D")]


def table_names(target):
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    if target.endpoint.startswith("sqlite"):
        query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    return {name for (name,) in target.connection.execute(query)} - {"cutover_state"}


@pytest.mark.parametrize("key", [("id",), ()])
def test_the_old_rows_stay_until_the_new_snapshot_is_complete(topics, target, key):
    Generation(topics, 10, key=key).snapshot(*OLD)
    assert "new snapshot" not in topics.apply(target).err
    abandoned = Generation(topics, 20, key=key)
    abandoned.event("snapshot_begin")
    abandoned.send("r", 9, "abandoned")
    assert "snapshot of items is not complete" in topics.apply(target, code=2).err
    topics.assert_rows(target, OLD)
    last = Generation(topics, 30, key=key)
    last.send("r", *NEW[0])
    topics.apply(target, code=2)
    topics.assert_rows(target, OLD)
    last.send("r", *NEW[1])
    last.send("d", *NEW[0], superseded=True)
    last.end()
    last.send("c", 5, "E")
    abandoned.send("r", 6, "late")
    topics.apply(target)
    topics.assert_rows(target, [*NEW, (5, "E")])
    assert table_names(target) == {"items"}


def test_a_fresh_target_takes_only_the_last_snapshot(topics, target):
    for n in range(3):
        topics.change("c", {"id": n + 10, "v": "before ids"}, partition=n)
    Generation(topics, 10, {"id": "int32", "gone": "string"}).snapshot(*OLD)
    Generation(topics, 20).snapshot(*NEW)
    topics.change("c", {"id": 7, "v": "another connector's"})
    assert "new snapshot" not in topics.apply(target).err
    topics.assert_rows(target, [*NEW, (7, "another connector's")])


def test_a_running_process_follows_snapshots(topics, target, tmp_path):
    Generation(topics, 10).snapshot(*OLD)
    topics.apply(target)
    with Applier(target, tmp_path / "log", *topics.flags()) as applier:
        applier.until(lambda: "applying" in applier.said(), "its start")
        Generation(topics, 20).snapshot(*NEW)
        seen = set()

        def has_new_rows():
            rows = sorted(read_table(target, "items")[1])
            seen.add(tuple(rows))
            return rows == NEW

        applier.until(has_new_rows, "the new rows")
        assert seen <= {tuple(OLD), tuple(NEW)}
        applier.stop()


def test_a_table_that_it_made_takes_new_columns_types_and_key(topics, target):
    before = {"id": "int32", "v": "string", "gone": "string", "n": "int32"}
    Generation(topics, 10, before).snapshot((1, "a", "x", 1))
    topics.apply(target)
    target.connection.execute("CREATE INDEX by_n ON items (n)")
    after = {"id": "int32", "w": "string", "n": "string", "k": "int64"}
    generation = Generation(topics, 20, after, key=("k",))
    generation.snapshot((1, "a", "one", 1), (1, "b", "two", 2))
    topics.apply(target)
    generation.send("d", 1, "a", "one", 1)
    topics.apply(target)
    assert read_table(target, "items") == (list(after), [(1, "b", "two", 2)])
    target.connection.execute("DROP INDEX by_n")
    with pytest.raises(Exception, match="(?i)unique"):
        target.connection.execute("INSERT INTO items (k) VALUES (2)")


def test_a_users_table_keeps_its_definition(topics, target):
    target.connection.execute("CREATE TABLE items (own text DEFAULT 'x', id int, v varchar(1))")
    target.connection.execute("INSERT INTO items VALUES ('x', 8, 's')")
    target.connection.commit()
    fields = {"id": "int32", "v": "string", "more": "int32"}
    Generation(topics, 10, fields).snapshot((1, "a", 5))
    topics.apply(target, "--other-rows", "delete")
    assert read_table(target, "items") == (["own", "id", "v", "more"], [("x", 1, "a", 5)])


def test_a_snapshot_that_the_topic_has_lost_replaces_nothing(topics, sqlite):
    sqlite.connection.execute("CREATE TABLE items (id int, v text)")
    sqlite.connection.execute("INSERT INTO items VALUES (8, 'seeded')")
    sqlite.connection.commit()
    generation = Generation(topics, 10)
    generation.rows = topics.offsets[generation.topic, 1] = 5
    generation.snapshot(*OLD)
    assert "only 3 of the 8 rows" in topics.apply(sqlite, code=2).err
    topics.assert_rows(sqlite, [(8, "seeded")])


def test_events_create_empty_extend_and_keep_tables(topics, target):
    Generation(topics, 10, table="empty").snapshot()
    Generation(topics, 11).snapshot(*OLD)
    Generation(topics, 12, table="lost").snapshot(*OLD)
    topics.apply(target)
    topics.assert_rows(target, [], "empty")
    wider = Generation(topics, 10, {"id": "int32", "v": "string", "n": "int32"}, table="empty")
    wider.event("columns_added", **wider.schemas())
    Generation(topics, 13).snapshot()
    Generation(topics, 12, table="lost").event("renamed", to={"schema": "public", "table": "u"})
    assert "lost was renamed to public.u in the source" in topics.apply(target).err
    topics.assert_rows(target, [], "empty", ("id", "v", "n"))
    topics.assert_rows(target, [])
    topics.assert_rows(target, OLD, "lost")


def test_a_dot_in_a_name_is_told_from_another_connectors_prefix(topics, target):
    topics.change("c", {"id": 1, "v": "a"}, source=topics.source("sales.eu"))
    topics.change("c", {"id": 2, "v": "b"}, topic="shop.two.public.items")
    assert "shop.two" not in topics.apply(target).err
    assert table_names(target) == {"sales.eu"}
    topics.assert_rows(target, [(1, "a")], '"sales.eu"')


def test_only_its_own_tables_are_widened(topics, new_database):
    own, users = new_database("postgres"), new_database("postgres")
    users.connection.execute("CREATE TABLE items (id int PRIMARY KEY, v numeric(4,1))")
    topics.change("c", {"id": 1, "v": "Dw=="}, {"id": "int32", "v": decimal(1, 4)})
    topics.change("c", {"id": 2**40, "v": "Dw=="}, {"id": "int64", "v": decimal(3, 4)})
    topics.apply(own)
    topics.assert_rows(own, [(1, "1.5"), (2**40, "0.015")])
    for mend in ('"id" TYPE bigint', '"v" TYPE numeric'):
        statement = topics.apply(users, code=2).err.split("; ")[-2]
        assert statement.startswith("ALTER TABLE")
        assert statement.endswith(mend)
        users.connection.execute(statement)
    topics.apply(users)
    topics.assert_rows(users, [(1, "1.5"), (2**40, "0.015")])


def test_a_new_key_without_a_snapshot(topics, target):
    topics.change("c", {"id": 1, "v": "a"})
    topics.change("c", {"id": 1, "v": "b"}, key=("id", "v"))
    topics.apply(target)
    topics.assert_rows(target, [(1, "a"), (1, "b")])
    fields = {"id": "int32", "v": "string", "k": "int32"}
    topics.change("d", {"id": 1, "v": "a", "k": 1}, fields, key=("k",))
    assert "has a new key" in topics.apply(target, code=2).err


@pytest.mark.slow
def test_bigquery_follows_snapshots(topics, new_database):
    bigquery = new_database("bigquery")
    Generation(topics, 10).snapshot(*OLD)
    topics.apply(bigquery)
    generation = Generation(topics, 20)
    generation.send("r", *NEW[0])
    topics.apply(bigquery, code=2)
    topics.assert_rows(bigquery, OLD)
    generation.snapshot(NEW[1])
    topics.apply(bigquery)
    topics.assert_rows(bigquery, NEW)
    Generation(topics, 30, {"id": "int32", "w": "int32"}).snapshot((7, 8))
    topics.apply(bigquery)
    topics.assert_rows(bigquery, [(7, 8)], columns=("id", "w"))


@pytest.mark.parametrize("key", [("id",), ()])
def test_kills_while_a_snapshot_is_staged(topics, target, tmp_path, key):
    Generation(topics, 10, key=key).snapshot(*OLD)
    topics.apply(target)
    rows = [(n, "x" * 2000) for n in range(900)]
    Generation(topics, 20, key=key).snapshot(*rows)
    for words in ("has a new snapshot", "committed", "now has the rows"):
        flags = (*topics.flags(), "--memory", "1M", "--verbose")
        with Applier(target, tmp_path / "log", *flags) as applier:
            applier.until(lambda w=words, a=applier: w in a.said() or has_swapped(target), words)
            applier.kill()
        assert len(read_table(target, "items")[1]) in (len(OLD), len(rows))
    topics.apply(target)
    topics.assert_rows(target, rows)
    assert table_names(target) == {"items"}


def has_swapped(target):
    return len(read_table(target, "items")[1]) > len(OLD)


def test_a_compacted_topic(topics, target):
    Generation(topics, 10).snapshot(*OLD)
    topics.apply(target)
    generation = Generation(topics, 20).snapshot(*NEW, (5, "E"))
    generation.send("u", 2, "later")
    generation.send("d", 4, "D")
    lines = topics.path.read_bytes().splitlines(keepends=True)
    latest = {json.loads(each)["key"]: each for each in lines}
    topics.path.write_bytes(b"".join(each for each in lines if each in latest.values()))
    topics.apply(target)
    topics.assert_rows(target, [(2, "later"), (5, "E")])


def test_a_restart_does_not_connect_for_each_table(topics, postgres):
    def sessions():
        idle = "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()"
        wait_until(lambda: postgres.execute(idle)[0][0], "its sessions to end")
        query = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
        return postgres.execute(query)[0][0]

    tables = [Generation(topics, 10, table=f"t{n}").snapshot(*OLD) for n in range(20)]
    topics.apply(postgres)
    before = sessions()
    topics.apply(postgres)
    assert sessions() == before + 1
    for table in tables:
        table.send("u", 1, "again")
    topics.apply(postgres)
    assert sessions() <= before + 5
