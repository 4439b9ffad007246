"""Files and folders that several workers read at once."""

import json

from tests.e2e.test_exports import reason
from tests.support.program import diff

LINES = [json.dumps({"id": n, "v": "x" * 500}) for n in range(9000)]


def test_members_that_only_late_rows_have_are_columns_in_their_order(write):
    lines = LINES.copy()
    for at, name in ((5000, "c"), (6000, "b"), (7000, "c"), (8999, "a")):
        lines[at] = json.dumps({"id": at, "v": "x" * 500, name: 1})
    outcome = diff(
        write("a.jsonl", "\n".join(lines)), write("b.jsonl", "\n".join(LINES)), "--key", "id"
    )
    assert outcome.table["compared_columns"] == ["id", "v", "c", "b", "a"]
    assert outcome.counts == {"changed": 4}


def test_the_first_broken_line_is_named(write):
    lines = [*LINES[:6000], '{"id": 01}', *LINES[6000:6300], "{", *LINES[6300:]]
    files = write("a.jsonl", "\n".join(lines)), write("b.jsonl", LINES[0])
    assert "line 6001" in reason(diff(*files))


def test_parts_with_rows_past_a_workers_share_are_read_once(write, tmp_path):
    (tmp_path / "parts").mkdir()
    rows = [f"{n},{'x' * (3_000_000 if n % 1000 == 700 else 300)}\n" for n in range(6000)]
    for part in range(6):
        write(f"parts/{part}.csv", "id,v\n" + "".join(rows[part * 1000 :][:1000]))
    rows[2700] = rows[2701] = ""
    whole = write("whole.csv", "id,v\n" + "".join(rows))
    outcome = diff(tmp_path / "parts", whole, "--key", "id", "--jobs", 4)
    assert (outcome.counts, outcome.table["source"]["rows"]) == ({"missing": 2}, 6000)
