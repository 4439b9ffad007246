"""Rows that are matched by a local time in the hour that occurs twice."""

import pytest

from tests.support.program import diff

LOCAL, FIRST, SECOND = "2025-10-26 02:30:00", "2025-10-26 00:30:00Z", "2025-10-26 01:30:00Z"
ZONE = ("--source-zone", "Europe/Berlin")


def times(write, name, *cells):
    return write(name, "at,v\n" + "".join(f"{cell},a\n" for cell in cells))


@pytest.mark.parametrize("key", [("--key", "at"), ("--no-key",)])
def test_a_local_time_matches_either_instant_and_no_other(key, write):
    source = times(write, "a.csv", LOCAL)
    for cell in (FIRST, SECOND, SECOND.rstrip("Z")):
        target = times(write, "b.csv", cell)
        assert diff(source, target, *key, *ZONE).result == "PASS"
        assert diff(target, source, *key, "--target-zone", ZONE[1]).result == "PASS"
    for cells in (["2025-10-26 02:30:00Z"], ["2025-10-25 23:30:00Z"], [FIRST, SECOND]):
        assert diff(source, times(write, "b.csv", *cells), *key, *ZONE).result == "FAIL"


def test_both_instants_need_two_rows(write):
    files = times(write, "a.csv", LOCAL, LOCAL), times(write, "b.csv", FIRST, SECOND)
    assert diff(*files, "--no-key", *ZONE).result == "PASS"


@pytest.mark.parametrize("offset", ["00:30:00Z", "00:30:00+00", "02:30:00+02:00"])
def test_an_offset_far_down_the_file_names_one_instant(offset, write):
    earlier = [f"{year}-01-01 00:00:00" for year in range(2030, 5030)]
    source = times(write, "a.csv", *earlier, f"2025-10-26 {offset}")
    target = times(write, "b.csv", *(f"{cell}+01:00" for cell in earlier), SECOND)
    assert diff(source, target, "--key", "at", *ZONE).counts == {"missing": 1, "extra": 1}


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_postgresql_stores_the_second_instant(engine, new_database, tmp_path):
    source, target = new_database(engine), new_database("postgres")
    for database, kind in ((source, "timestamp"), (target, "timestamptz")):
        database.execute(f"CREATE TABLE t (at {kind} PRIMARY KEY, v text)")
    source.execute(f"INSERT INTO t VALUES ('{LOCAL}', 'a')")
    target.execute(f"INSERT INTO t VALUES ('{LOCAL} Europe/Berlin', 'b')")
    assert diff(source, target, *ZONE, "--repair", tmp_path / "fix.sql").counts == {"changed": 1}
    target.run_script(tmp_path / "fix.sql")
    assert target.execute(f"SELECT at = '{SECOND}', v FROM t") == [(True, "a")]
    for flags in ((), ("--pushdown", "target")):
        assert diff(source, target, *ZONE, *flags).result == "PASS"
