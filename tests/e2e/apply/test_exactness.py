"""No record is dropped, or applied twice, on a guess."""

import json
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from tests.e2e.apply.test_formats import FLAT, flat
from tests.e2e.apply.test_operating import Broker
from tests.e2e.apply.topics import ITEMS, RECORD_ID, RUN_ID, with_schema
from tests.e2e.verify.records import PLACEHOLDER, base64_of
from tests.support.apply import apply
from tests.support.capture import Capture
from tests.support.servers import wait_until

ROW = {"id": 1, "v": "a"}
UNWRAP = {
    "transforms": "unwrap",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
}


def assert_both(topics, target, rows):
    topics.apply(target)
    topics.assert_rows(target, rows)
    if target.endpoint.startswith("sqlite"):  # PostgreSQL would know that it had no such changes
        outcome = topics.verify(target, "items")
        assert outcome.result == "PASS", outcome.out


def at(source, lsn, previous=None):
    """Another change of that transaction."""
    sequence = json.dumps([previous and str(previous), str(lsn)], separators=(",", ":"))
    return source | {"lsn": lsn, "sequence": sequence}


@pytest.mark.parametrize("has_ids", [True, False])
def test_equal_rows_of_a_copy_however_slowly_they_come(topics, sqlite, has_ids):
    source = topics.source()
    for run, copies in [("a", 3), ("b", 5)]:
        for copy in range(copies):
            headers = {RECORD_ID: f"1:0:2000:{copy}:0"} if has_ids else {RUN_ID: run}
            place = {"partition": (copy + copies) % 3, "time": 10**12 + 60_000 * copy}
            topics.change("c", ROW, key=(), source=source, headers=headers, **place)
        assert_both(topics, sqlite, [(1, "a")] * copies)


@pytest.mark.parametrize(("choice", "copies"), [("keep", 2), ("skip", 1)])
def test_equal_rows_with_no_run_id_stop_it(topics, sqlite, choice, copies):
    source = topics.source()
    for _ in range(2):
        topics.change("c", ROW, key=(), source=source)
    assert "--equal-rows keep" in topics.apply(sqlite, code=2).err
    topics.apply(sqlite, "--equal-rows", choice)
    topics.assert_rows(sqlite, [(1, "a")] * copies)


def test_a_replay_longer_than_the_window_restores_only_what_was_lost(topics, sqlite):
    sources = [topics.source() for _ in range(1200)]
    for attempt in range(2):
        for number, source in enumerate(sources):
            if attempt or number % 100:
                headers = {RECORD_ID: f"1:0:{source['lsn'] + 1}:0:0"}
                place = {"headers": headers, "partition": (number + attempt) % 3}
                topics.change("c", ROW, key=(), source=source, **place)
        said = topics.apply(sqlite, "--memory", "1M").out
    assert "1,188 duplicates skipped" in said
    assert_both(topics, sqlite, [(1, "a")] * 1200)


def test_a_change_sent_before_an_upgrade_and_again_with_an_id(topics, sqlite):
    source = topics.source()
    topics.change("c", ROW, key=(), source=source)
    topics.apply(sqlite)
    for copy in range(2):
        topics.change("c", ROW, key=(), source=source, headers={RECORD_ID: f"1:0:2000:{copy}:0"})
    topics.apply(sqlite)
    topics.assert_rows(sqlite, [(1, "a")] * 2)


def test_a_truncate_does_not_double_another_table_of_its_topic(topics, sqlite):
    topics.config |= {"transforms": "r", "transforms.r.regex": ".*"}
    topics.config["transforms.r.replacement"] = "all"
    truncate = topics.source("a")
    for table in "ab":
        topics.change("c", ROW, key=(), source=topics.source(table), topic="all", partition=1)
    topics.apply(sqlite)
    topics.change("t", None, source=truncate, topic="all")
    topics.apply(sqlite)
    for table in "ab":
        topics.assert_rows(sqlite, [(1, "a")], table)


@pytest.mark.parametrize(("early", "late"), [(0, 3), (1, 0), (2, 1)])
@pytest.mark.parametrize("op", ["u", "d"])
def test_a_key_that_changes_partition_across_a_commit(topics, sqlite, op, early, late):
    first = topics.source()
    topics.change(op, {"id": 1, "v": "later"}, partition=late)
    topics.apply(sqlite)
    topics.change("c", {"id": 1, "v": "earlier"}, source=first, partition=early)
    assert_both(topics, sqlite, [(1, "later")] if op == "u" else [])


def test_a_topic_made_again_under_its_old_name(topics, sqlite):
    topics.change("c", ROW)
    topics.apply(sqlite)
    topics.path.write_bytes(b"")
    topics.offsets.clear()
    for number in (1, 2):
        topics.change("r", {"id": number, "v": "new"})
    assert "made anew" in topics.apply(sqlite, code=2).err
    topics.assert_rows(sqlite, [(1, "a")])
    sqlite.execute("DELETE FROM items; DELETE FROM cutover_state")
    assert_both(topics, sqlite, [(1, "new"), (2, "new")])


def test_compaction_may_remove_the_last_applied_record(topics, sqlite):
    topics.change("c", {"id": 2, "v": "a"})
    topics.change("c", ROW)
    topics.apply(sqlite)
    topics.path.write_bytes(topics.path.read_bytes().splitlines(keepends=True)[0])
    topics.change("u", {"id": 1, "v": "b"})
    assert_both(topics, sqlite, [(1, "b"), (2, "a")])


@pytest.mark.parametrize("cuts", [False, True])
@pytest.mark.parametrize("values", ["abc", "aaa"])
def test_a_deferrable_key(topics, target, values, cuts):
    rows = [{"id": number, "v": value} for number, value in enumerate(values)]
    for row in rows:
        topics.change("c", row)
    topics.apply(target)
    source = topics.source()
    for row in rows:
        old, change = row["id"], at(source, source["lsn"] + row["id"], source["lsn"] - 5)
        topics.change("d", row, source=change, headers={"__debezium.newkey": old + 1})
        topics.change("c", row | {"id": old + 1}, source=change, headers={"__debezium.oldkey": old})
        if cuts:
            topics.apply(target)
    assert_both(topics, target, list(enumerate(values, 1)))


@pytest.mark.parametrize("cuts", [False, True])
@pytest.mark.parametrize("step", [0, 1], ids=["one scn", "an scn each"])
def test_shifted_keys_from_confluents_connector(topics, sqlite, step, cuts):
    """A key change is a delete, a tombstone and an insert, all at one SCN."""
    topics.config = FLAT | {"output.commit.scn.field": "commit_scn"}
    fields = {"ID": "int32", "V": "string", "commit_scn": "string"}

    def send(op, number, text, scn, commit):
        row = op and {"ID": number, "V": text, "commit_scn": str(commit)}
        flat(topics, op, {"schema": {"type": "int32"}, "payload": number}, row, fields, scn)

    for number, text in enumerate("abc"):
        send("R", number, text, 10, 10)
    topics.apply(sqlite)
    for number, text in enumerate("abc"):
        for op, key in [("D", number), (None, number), ("I", number + 1)]:
            send(op, key, text, 20 + step * number, 30)
        if cuts:
            topics.apply(sqlite)
    topics.apply(sqlite)
    topics.assert_rows(sqlite, list(enumerate("abc", 1)), columns=["ID", "V"])


@pytest.mark.parametrize("deleted", ["old", "new"])
def test_an_insert_before_the_delete_that_frees_its_key(topics, sqlite, deleted):
    topics.change("c", {"id": 1, "v": "old"})
    topics.apply(sqlite)
    source = topics.source()
    for step, (op, number, text) in enumerate(
        [("c", 1, "new"), ("c", 2, "brief"), ("d", 1, deleted), ("d", 2, None)]
    ):
        change = at(source, source["lsn"] + step, source["lsn"] - 5)
        topics.change(op, {"id": number, "v": text}, source=change)
    assert_both(topics, sqlite, [(1, "new" if deleted == "old" else "old")])


@pytest.mark.parametrize("partition", [0, 1])
def test_a_transaction_open_across_a_second_snapshot(topics, sqlite, partition):
    source = topics.source()
    topics.change("c", {"id": 1, "v": "old"}, key=(), source=at(source, 1010, 1000))
    topics.apply(sqlite)
    topics.change("t", None, source=at(source, 1999))
    topics.change("r", {"id": 1, "v": "old"}, key=(), source=at(source, 2000))
    previous = 2100 if partition else None
    late = {"source": at(source | {"txId": 7}, 1500, previous), "partition": partition}
    topics.change("c", {"id": 2, "v": "open"}, key=(), **late)
    assert_both(topics, sqlite, [(1, "old"), (2, "open")])


def test_a_lob_that_comes_before_its_row(topics, sqlite):
    topics.config = FLAT | {
        "lob.topic.name.template": "${databaseName}.${schemaName}.${tableName}_${columnName}"
    }
    sqlite.execute("CREATE TABLE items (id int PRIMARY KEY, v text)")
    for number in (1, 2):
        key = {"table": "DB.APP.ITEMS", "column": "V", "primary_key": number}
        value = {"schema": {"type": "bytes"}, "payload": base64_of(b"lob %d" % number)}
        topics.add(key, value, "DB.APP.ITEMS_V")
    for number in (1, 2):
        flat(topics, "I", number, {"ID": number}, {"ID": "int32"}, 10 + number)
        topics.apply(sqlite)
    topics.assert_rows(sqlite, [(1, "lob 1"), (2, "lob 2")])


def test_a_flat_row_that_names_its_database_and_no_schema(topics, postgres):
    topics.config |= UNWRAP | {"table.include.list": "public.items"}
    added = {"__op": "c", "__db": "shop", "__table": "items"}
    topics.add({"id": 1}, with_schema(ITEMS | dict.fromkeys(added, "string"), ROW | added))
    topics.apply(postgres)
    assert postgres.execute("SELECT * FROM public.items") == [(1, "a")]
    assert topics.verify(postgres, "items").result == "PASS"


def test_records_are_not_left_out_in_silence(topics, sqlite):
    topics.config["table.include.list"] = "public.items"
    topics.change("c", ROW, source=topics.source(schema="odd"), topic="shop.public.items")
    assert "names the schema odd" in topics.apply(sqlite, code=2).err


def test_a_table_that_was_left_out_does_not_join_halfway(topics, sqlite):
    topics.config["table.exclude.list"] = "public.items"
    topics.change("c", ROW)
    topics.apply(sqlite)
    del topics.config["table.exclude.list"]
    assert "were left out" in topics.apply(sqlite, code=2).err


def test_a_flat_key_change_with_no_position_keeps_its_large_value(topics, sqlite):
    topics.config |= UNWRAP
    topics.add({"id": 1}, with_schema(ITEMS, {"id": 1, "v": "large"}))
    for old, new in [(1, 2), (2, 3)]:
        topics.add({"id": old}, None, headers={"__debezium.newkey": json.dumps({"id": new})})
        row = with_schema(ITEMS, {"id": new, "v": PLACEHOLDER})
        topics.add({"id": new}, row, headers={"__debezium.oldkey": json.dumps({"id": old})})
    assert_both(topics, sqlite, [(3, "large")])


def test_a_value_that_is_spelled_like_the_placeholder(topics, sqlite):
    topics.change("r", {"id": 1, "v": PLACEHOLDER})
    topics.change("c", {"id": 2, "v": PLACEHOLDER}, headers={RUN_ID: "a"})
    topics.change("c", {"id": 3, "v": "a"})
    topics.change("u", {"id": 3, "v": "__cdc_unavailable_value"})
    assert_both(
        topics, sqlite, [(1, PLACEHOLDER), (2, PLACEHOLDER), (3, "__cdc_unavailable_value")]
    )


@pytest.mark.slow
def test_a_kafka_topic_that_has_lost_its_start_or_was_made_again(topics, sqlite, kafka, tmp_path):
    broker = Broker(kafka, tmp_path)
    for number in (1, 2):
        broker.send(number, "old", partition=0)
    for done in kafka.admin.delete_records([TopicPartition(broker.topic, 0, 1)]).values():
        done.result()
    assert "Kafka has deleted all before 1" in apply(sqlite, *broker.flags, code=2).err
    apply(sqlite, *broker.flags, "--allow-gaps")
    kafka.admin.delete_topics([broker.topic])[broker.topic].result()
    wait_until(lambda: broker.topic not in kafka.admin.list_topics().topics, "the deletion")
    kafka.create_topic(broker.topic)
    broker.producer = kafka.producer()
    for number in (1, 2, 3):
        broker.send(number, "new", partition=0)
    assert "is not the one that was applied" in apply(sqlite, *broker.flags, code=2).err
    topics.assert_rows(sqlite, [(2, "old")])


def test_behind_capture(postgres, new_database, tmp_path):
    target = new_database("postgres")
    postgres.execute(
        """CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text);
        CREATE TABLE words (id int PRIMARY KEY, v text); CREATE TABLE heap (v int);
        ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE heap REPLICA IDENTITY FULL;
        INSERT INTO t SELECT i, i / 5 FROM generate_series(1, 50) i;
        INSERT INTO words VALUES (1, 'a')"""
    )
    with closing(Capture(postgres, tmp_path / "capture", schemas=True)) as capture:
        capture.catch_up()
        apply(target, "--input", capture.input, *capture.log_flags())
        postgres.execute(f"UPDATE t SET id = id + 1; UPDATE words SET v = '{PLACEHOLDER}'")
        with postgres.connection.cursor().copy("COPY heap FROM STDIN") as copy:
            copy.write("1\n2\n" * 150)
        capture.catch_up()
        # As after a crash, the last records are sent again.
        again = capture.records("heap")[-200:]
        with capture.file.open("a") as file:
            for each in again:
                file.write(json.dumps(each | {"offset": each["offset"] + len(again)}) + "\n")
        said = apply(target, "--input", capture.input, *capture.log_flags()).out
        assert "200 duplicates skipped" in said
        capture.assert_verified()
    for table in ("t", "words", "heap"):
        query = f"SELECT * FROM {table} ORDER BY 1"
        assert target.execute(query) == postgres.execute(query)


def test_a_batch_that_ends_between_an_insert_and_the_delete_that_frees_its_key(
    postgres, sqlite, tmp_path
):
    postgres.execute(
        """CREATE TABLE t (id int PRIMARY KEY INITIALLY DEFERRED, v text);
        ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'old')"""
    )
    with closing(Capture(postgres, tmp_path / "capture", schemas=True)) as capture:
        capture.catch_up()
        postgres.execute("INSERT INTO t VALUES (1, 'new'); DELETE FROM t WHERE v = 'old'")
        capture.catch_up()
        capture.assert_verified()
        lines = capture.file.read_bytes().splitlines(keepends=True)
        insert = next(i for i, line in enumerate(lines) if b"__cutover.deferrable" in line)
        for end in (insert + 1, len(lines)):
            capture.file.write_bytes(b"".join(lines[:end]))
            apply(sqlite, "--input", capture.input, *capture.log_flags())
    assert sqlite.connection.execute("SELECT * FROM t").fetchall() == [(1, "new")]
