"""Holds a run with --pushdown against the same run without it."""

import tempfile
from pathlib import Path

from tests.support.program import diff

SIDES = {"source": ["source"], "target": ["target"], "both": ["source", "target"]}
APART = 16  # integer keys this far apart are in different buckets


def findings_of(entry):
    """All of a table's entry but what depends on how the rows were hashed."""
    kept = {name: value for name, value in entry.items() if name not in ("pushdown", "fingerprint")}
    return kept | {side: entry[side]["rows"] for side in ("source", "target")}


def run_and_repair(source, target, flags, repairs):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "repair.sql"
        outcome = diff(source, target, *flags, *(["--repair", script] if repairs else []))
        lines = script.read_text("utf-8").splitlines() if script.exists() else []
        return outcome, [line for line in lines if not line.startswith("--")]


def pushed_down(source, target, *flags, sides="both", hashed=None, repairs=False):
    """The outcome with the flag, which must be that without it. `hashed` lists the sides whose
    servers must have hashed their rows; by default, those that `sides` names."""
    flags = ("--show-values", *flags)
    plain, plain_script = run_and_repair(source, target, flags, repairs)
    pushed, script = run_and_repair(source, target, (*flags, "--pushdown", sides), repairs)
    figures = pushed.table["pushdown"]
    assert figures["hashed_by_server"] == (SIDES[sides] if hashed is None else hashed), figures
    assert findings_of(pushed.table) == findings_of(plain.table)
    assert (pushed.code, script) == (plain.code, plain_script)
    return pushed


def near_misses(values_by_column):
    """Two lists of rows, of an id and SQL literals. Each value meets the next one of its column,
    and the last one meets NULL, in a row and a bucket of their own."""
    sides = [], []
    for place, values in enumerate(values_by_column):
        for pair in zip(values, [*values[1:], "NULL"], strict=True):
            for rows, value in zip(sides, pair, strict=True):
                cells = ["NULL"] * len(values_by_column)
                cells[place] = value
                rows.append([str(len(rows) * APART), *cells])
    return sides


def fill(database, types, rows, key="PRIMARY KEY"):
    """Makes the table t (id, c0, c1, ...)."""
    columns = "".join(f", c{place} {name}" for place, name in enumerate(types))
    values = ", ".join(f"({', '.join(row)})" for row in rows)
    database.execute(f"CREATE TABLE t (id bigint {key}{columns})")
    if rows:
        database.execute(f"INSERT INTO t VALUES {values}")
