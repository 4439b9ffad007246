"""A file of many megabytes is indexed by several threads, each with a range of its bytes."""

import pytest

COUNT, PADDING = 1200, "x" * 15_000


def fill(topics, start, end):
    for key in range(start, end):
        source = topics.source("items" if key % 7 else "lines")
        row = {"id": key, "v": f"{key}{PADDING}"}
        topics.change("c", row, source=source, partition=key % 3)


def add_bytes(topics, data):
    with topics.path.open("ab") as file:
        file.write(data)


def test_every_line_is_applied_once(topics, sqlite):
    fill(topics, 0, 200)
    add_bytes(topics, b"\n" * 10 + b" \r\n")
    fill(topics, 200, 800)
    topics.change("c", {"id": -1, "v": "long" * 100_000})
    fill(topics, 800, COUNT)
    assert f"after {COUNT + 1:,} records" in topics.apply(sqlite).out
    rows = [(key, f"{key}{PADDING}") for key in range(COUNT)]
    topics.assert_rows(sqlite, [(-1, "long" * 100_000), *(row for row in rows if row[0] % 7)])
    topics.assert_rows(sqlite, rows[::7], "lines")


@pytest.mark.parametrize("place", [100, 400])
def test_a_damaged_line_is_named(topics, sqlite, place):
    fill(topics, 0, place)
    start = topics.path.stat().st_size
    add_bytes(topics, b'{"topic":"shop.public.items","partition":0,"off\n')
    fill(topics, place, COUNT)
    assert f"the line at byte {start:,} of" in topics.apply(sqlite, code=2).err
