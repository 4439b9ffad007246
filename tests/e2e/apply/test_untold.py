"""What records do not say is found out in another way, or stops the run."""

import json

import pytest

from tests.e2e.apply.generations import Generation
from tests.e2e.apply.test_debezium import PARTITIONED
from tests.e2e.apply.test_exactness import ROW, UNWRAP, at
from tests.e2e.apply.test_users_tables import define, fill_places, shift_places
from tests.e2e.apply.topics import ITEMS, RUN_ID, named, with_schema
from tests.e2e.verify.records import PLACEHOLDER
from tests.support.apply import Applier


def snapshot(topics, tables):
    source = topics.source()
    for table, numbers in tables.items():
        for number in numbers:
            topics.change("r", {"id": number, "v": "old"}, source=source | {"table": table})


def update(topics, table, number=1):
    topics.change("u", {"id": number, "v": "new"}, source=topics.source(table))


@pytest.mark.parametrize(
    "tables",
    [
        {"p": range(40), "a": range(15), "b": range(15, 40)},
        {"p": range(400), "a": range(399), "b": [399]},
        {"p": range(5), "p_1": range(5)},
        {"p": range(60), "mid": range(40), "a": range(20), "b": range(20, 40), "c": range(40, 60)},
    ],
    ids=["even", "skewed", "single", "nested"],
)
def test_a_parent_that_would_stay_at_its_snapshot(topics, sqlite, tables):
    snapshot(topics, tables)
    topics.apply(sqlite)
    update(topics, "a" if "a" in tables else "p_1")
    assert "gets no changes" in topics.apply(sqlite, code=2).err
    topics.config["table.exclude.list"] = "public.p,public.mid"
    topics.apply(sqlite)


def test_a_backup_is_not_taken_for_a_parent(topics, sqlite):
    snapshot(topics, {"t": range(99), "t_copy": range(99), "t_old": range(100), "u": range(5, 9)})
    update(topics, "t")
    update(topics, "u", 5)
    topics.apply(sqlite)


def test_partitions_under_a_publication_by_root(topics, postgres, sqlite):
    topics.config["publish.via.partition.root"] = "true"
    define(postgres, PARTITIONED)
    snapshot(topics, {"p": range(20)})
    update(topics, "p")
    topics.apply(postgres)
    topics.lsn -= 20
    snapshot(topics, {"p_1": range(10), "p_2": range(10, 20)})
    assert "skipping the snapshot of p_1," in topics.apply(postgres).err
    topics.assert_rows(postgres, [(n, "new" if n == 1 else "old") for n in range(20)], "p")
    assert "the copy of p_1 gets no changes" in topics.apply(sqlite, code=2).err


@pytest.mark.parametrize("others", [0, 300])
def test_a_batch_ends_between_an_insert_and_the_delete_that_frees_its_key(topics, target, others):
    topics.change("c", {"id": 1, "v": "old"})
    topics.apply(target)
    source = topics.source()
    rows = [(n, "new") for n in range(others + 1, 0, -1)]
    for step, (number, text) in enumerate(rows):
        topics.change("c", {"id": number, "v": text}, source=at(source, 2000 + step, 1015))
    topics.apply(target)
    topics.change("d", {"id": 1, "v": "old"}, source=at(source, 3000, 1015))
    topics.apply(target)
    topics.assert_rows(target, rows)


@pytest.mark.parametrize("batches", ["one", "two", "cut"])
def test_keys_shift_and_large_values_go_with_them(topics, target, batches):
    fields = ITEMS | {"big": "string"}
    for number in range(3):
        topics.change("c", {"id": number, "v": f"v{number}", "big": f"big{number}"}, fields)
    if batches != "one":
        topics.apply(target)
    source = topics.source()
    for old in range(3):
        row, change = {"id": old, "v": f"v{old}", "big": PLACEHOLDER}, at(source, 2000 + old, 1035)
        topics.change("d", row, fields, source=change, headers={"__debezium.newkey": old + 1})
        row["id"] += 1
        topics.change("c", row, fields, source=change, headers={"__debezium.oldkey": old})
        if batches == "cut" and not old:
            topics.apply(target)
    if batches == "cut":
        assert "snapshot the table again" in topics.apply(target, code=2).err
        return
    topics.apply(target)
    topics.assert_rows(target, [(n + 1, f"v{n}", f"big{n}") for n in range(3)], columns=fields)


@pytest.mark.parametrize("op", ["d", "u"])
def test_a_change_with_no_key_that_matches_no_row(topics, sqlite, op):
    late = topics.source()
    topics.change("c", {"id": 2, "v": "b"}, key=(), partition=1)
    topics.change(op, {"id": 3, "v": "c"} if op == "u" else ROW, key=(), before=ROW)
    assert "rows that the target does not have" in topics.apply(sqlite, code=2).err
    topics.change("c", ROW, key=(), source=late, partition=1)
    topics.apply(sqlite)
    rows = [(2, "b"), (3, "c")][: 1 + (op == "u")]
    topics.assert_rows(sqlite, rows)
    topics.change("d", ROW, key=())
    topics.apply(sqlite, code=2)
    topics.apply(sqlite, "--allow-gaps")
    topics.apply(sqlite)
    topics.assert_rows(sqlite, rows)


@pytest.mark.parametrize("runs", [(None, None), ("a", "b")])
@pytest.mark.parametrize(("choice", "copies"), [("keep", 2), ("skip", 1)])
def test_changes_with_no_key_and_no_position(topics, sqlite, runs, choice, copies):
    def send(number, run):
        row = with_schema(ITEMS | {"__op": "string"}, {"id": number, "v": "a", "__op": "c"})
        topics.add(None, row, partition=topics.offsets.total() % 2, headers=run and {RUN_ID: run})

    topics.config |= UNWRAP
    first = [1, 2, 2] if runs[0] else [1, 2]
    for number in first:
        send(number, runs[0])
    topics.apply(sqlite)
    send(3, runs[1])
    topics.apply(sqlite)
    send(1, runs[1])
    assert "no key and no position" in topics.apply(sqlite, code=2).err
    topics.apply(sqlite, "--equal-rows", choice)
    topics.assert_rows(sqlite, [(n, "a") for n in [*first, 3, *[1] * (copies - 1)]])


@pytest.mark.parametrize("is_remade", [False, True])
def test_a_compacted_topic_that_lacks_the_last_applied_record(topics, sqlite, is_remade):
    for time, number in enumerate([2, 1, 1], 1000):
        if time == 1002:
            topics.apply(sqlite)
        topics.change("c", {"id": number, "v": str(time)}, time=time)
    first, _, last = map(json.loads, topics.path.read_text().splitlines())
    first["ts"] += 2 * is_remade
    topics.path.write_text(f"{json.dumps(first)}\n{json.dumps(last)}\n")
    said = topics.apply(sqlite, code=2 * is_remade).err
    assert ("made anew" in said) == is_remade
    topics.assert_rows(sqlite, [(2, "1000"), (1, "1001" if is_remade else "1002")])


@pytest.mark.parametrize("has_snapshot", [True, False])
def test_a_users_column_after_its_source_was_retyped(topics, postgres, has_snapshot):
    def send(generation, kind, text):
        fields = {"id": "int32", "v": kind}
        if has_snapshot:
            Generation(topics, generation, fields).snapshot((1, text))
        else:
            topics.change("u", {"id": 1, "v": text}, fields)

    define(postgres, "CREATE TABLE items (id int PRIMARY KEY, v jsonb)")
    send(10, named("string", "data.Json"), '{"a": 1}')
    topics.apply(postgres)
    send(20, "string", '{"b":1,"a":2}')
    said = topics.apply(postgres, code=2).err
    define(postgres, said[said.index("ALTER TABLE") :])
    topics.apply(postgres)
    topics.assert_rows(postgres, [(1, '{"b":1,"a":2}')])


@pytest.mark.parametrize(
    ("fields", "mend"),
    [
        (ITEMS | {"w": {"type": "string", "optional": True, "default": "a"}}, "default"),
        (ITEMS | {"w": {"type": "string", "optional": False}}, "default"),
        ({"id": "int32", "w": "string"}, "rename"),
    ],
)
def test_a_column_whose_older_values_no_record_gives(topics, sqlite, fields, mend):
    topics.change("c", ROW)
    topics.change("c", dict.fromkeys(fields, "b") | {"id": 2}, fields)
    for _ in range(2):
        assert mend in topics.apply(sqlite, code=2).err
    topics.assert_rows(sqlite, [(1, "a")])
    change = "ADD w text DEFAULT 'a'" if mend == "default" else "RENAME v TO w"
    define(sqlite, f"ALTER TABLE items {change}")
    topics.apply(sqlite)
    assert sqlite.connection.execute("SELECT id, w FROM items").fetchall() == [(1, "a"), (2, "b")]


def test_a_kill_while_a_unique_value_is_awaited(topics, target, tmp_path):
    fill_places(topics, target, 6)
    start = topics.path.read_bytes()
    shift_places(topics, 6)
    lines = topics.path.read_bytes()[len(start) :].splitlines(keepends=True)
    topics.path.write_bytes(start + b"".join(lines[1:3] + lines[4:]))
    with Applier(target, tmp_path / "log", "--verbose", *topics.flags()) as applier:
        applier.until(lambda: "unique" in applier.said(), "the conflict")
        applier.kill()
    with topics.path.open("ab") as file:
        file.write(lines[0] + lines[3])
    topics.apply(target)
    topics.assert_rows(target, [(n, n + 1, n) for n in range(1, 7)], columns=("id", "v", "own"))


def marked_snapshot(topics, numbers, run):
    source = topics.source()
    marks = {numbers[0]: "first_in_data_collection", numbers[-1]: "last"}
    for number in numbers:
        place = {"partition": number % 3, "headers": {RUN_ID: run}}
        mark = {"snapshot": marks.get(number, "true")}
        topics.change("r", {"id": number, "v": run}, source=source | mark, **place)


@pytest.mark.parametrize("numbers", [[3], [2, 3, 4]])
def test_a_snapshot_that_is_begun_again(topics, sqlite, numbers):
    marked_snapshot(topics, [1, 2, 3], "a")
    topics.apply(sqlite)
    marked_snapshot(topics, numbers, "b")
    topics.apply(sqlite)
    topics.assert_rows(sqlite, [(number, "b") for number in numbers])


@pytest.mark.parametrize(
    ("run", "flags", "left"),
    [
        ("a", [], [(1, "a")]),
        ("b", ["--allow-gaps"], [(1, "a")]),
        ("b", ["--other-rows=delete"], []),
    ],
)
def test_a_second_snapshot_after_changes(topics, sqlite, run, flags, left):
    marked_snapshot(topics, [1, 2], "a")
    topics.change("u", {"id": 2, "v": "changed"}, partition=2, headers={RUN_ID: "a"})
    topics.apply(sqlite)
    marked_snapshot(topics, [2, 3, 4], run)
    if flags:
        assert "second snapshot" in topics.apply(sqlite, code=2).err
    topics.apply(sqlite, *flags)
    topics.assert_rows(sqlite, [*left, (2, run), (3, run), (4, run)])
