"""Debezium's snapshot of a table is skipped only if other tables' snapshots have its rows."""

import pytest

from tests.e2e.apply.test_debezium import PARTITIONED
from tests.e2e.apply.test_untold import snapshot, update
from tests.e2e.apply.test_users_tables import define
from tests.support.apply import Applier


def rows(*updated):
    return [(n, "new" if n in updated else "old") for n in range(20)]


@pytest.mark.parametrize("key", [("id",), ()])
def test_only_the_target_is_partitioned(topics, postgres, key):
    define(postgres, PARTITIONED if key else PARTITIONED.replace("PRIMARY KEY", ""))
    source = topics.source("p")
    for number, text in rows():
        topics.change("r", {"id": number, "v": text}, key=key, source=source, partition=number % 2)
        if number in (9, 19):
            topics.apply(postgres)
            topics.assert_rows(postgres, rows()[: number + 1], "p")
    change = {"key": key, "before": {"id": 1, "v": "old"}, "partition": 1}
    topics.change("u", {"id": 1, "v": "new"}, source=topics.source("p"), **change)
    topics.apply(postgres)
    topics.assert_rows(postgres, rows(1), "p")


def test_its_first_change_shows_that_to_a_running_process(topics, postgres, tmp_path):
    define(postgres, PARTITIONED)
    snapshot(topics, {"p": range(20)})
    update(topics, "p")
    with Applier(postgres, tmp_path / "log", *topics.flags()) as applier:
        applier.until(lambda: postgres.execute("TABLE p ORDER BY 1") == rows(1), "the rows")


def test_a_partition_whose_root_has_no_topic(topics, postgres):
    topics.config["publish.via.partition.root"] = "true"
    define(postgres, PARTITIONED)
    snapshot(topics, {"p_1": range(10), "p_2": range(10, 20)})
    update(topics, "p_1")
    topics.apply(postgres)
    topics.assert_rows(postgres, rows(1), "p")


def test_partitions_that_come_later_are_not_overwritten(topics, postgres):
    define(postgres, PARTITIONED)
    snapshot(topics, {"p": range(5)})
    topics.apply(postgres)
    topics.lsn -= 10
    snapshot(topics, {"p_1": range(10), "p_2": range(10, 20)})
    update(topics, "p_2", 19)
    topics.apply(postgres)
    topics.lsn -= 20
    snapshot(topics, {"p": range(5, 20)})
    topics.apply(postgres)
    topics.assert_rows(postgres, rows(19), "p")


def test_a_publication_by_root_that_only_the_dump_shows(topics, postgres):
    by_root = "CREATE PUBLICATION dbz_publication FOR TABLE p WITH (publish_via_partition_root)"
    define(postgres, PARTITIONED, by_root)
    snapshot(topics, {"p": range(20)})
    update(topics, "p")
    topics.apply(postgres)
    topics.lsn -= 20
    snapshot(topics, {"p_1": range(10), "p_2": range(10, 20)})
    topics.apply(postgres)
    topics.assert_rows(postgres, rows(1), "p")


def test_changes_of_both_a_parent_and_its_partitions_stop_the_run(topics, postgres):
    define(postgres, PARTITIONED)
    snapshot(topics, {"p": range(20), "p_1": range(10), "p_2": range(10, 20)})
    update(topics, "p")
    for _ in range(2):
        assert "p has changes of its own" in topics.apply(postgres, code=2).err


@pytest.mark.parametrize(("name", "key"), [("t_2031", ()), ("t_backup", ("id",))])
def test_a_backup_is_not_taken_for_a_partition(topics, sqlite, name, key):
    topics.config["publish.via.partition.root"] = "true"
    source = topics.source(name)
    topics.lsn -= 10
    snapshot(topics, {"t": range(20)})
    for number, text in rows():
        topics.change("r", {"id": number, "v": text}, key=key, source=source)
    update(topics, "t")
    topics.apply(sqlite)
    topics.assert_rows(sqlite, rows(1), "t")
    topics.assert_rows(sqlite, rows(), name)


def test_a_parent_that_is_listed_without_its_partitions(topics, postgres):
    define(postgres, PARTITIONED)
    snapshot(topics, {"p": range(20), "p_1": range(10), "p_2": range(10, 20)})
    update(topics, "p_1")
    listed = [f"--table=public.{name}" for name in ("p", "p_2", "p_1")]
    for count in 1, 2:
        assert "list all its partitions" in topics.apply(postgres, *listed[:count], code=2).err
    topics.apply(postgres, *listed)
    topics.assert_rows(postgres, rows(1), "p")
