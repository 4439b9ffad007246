"""With no setting that says otherwise, a value arrives whole or stops the run."""

import pytest

from tests.support.apply import apply

STRINGS, LOSSY = "cutover.string.types", "cutover.lossy.types"


def copied(database):
    with database.connection.cursor().copy("COPY t TO STDOUT") as copy:
        return sorted(bytes(line) for line in copy)


def assert_copied(capture, target):
    capture.catch_up()
    apply(target, "--input", capture.input, *capture.log_flags())
    assert copied(target) == copied(capture.database)


def test_a_truncate_is_sent_unless_it_is_skipped(postgres, new_database, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    capture, skipping = new_capture(schemas=True), new_capture({"skipped.operations": "t"})
    capture.catch_up()
    skipping.catch_up()
    postgres.execute("TRUNCATE t; INSERT INTO t VALUES (9)")
    assert_copied(capture, new_database("postgres"))
    capture.assert_verified()
    skipping.catch_up()
    assert [operation for operation, _ in skipping.changes("t")] == ["r", "r", "c"]


def test_a_publication_without_truncates_is_refused(postgres, new_capture):
    postgres.execute(
        "CREATE PUBLICATION dbz_publication FOR ALL TABLES WITH (publish = 'insert,update,delete')"
    )
    capture = new_capture()
    assert "skipped.operations=t" in capture.refusal()
    capture.configure({"skipped.operations": "t"})
    capture.catch_up()


def test_a_publication_without_deletes_fails_the_check(postgres, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY)")
    postgres.execute("CREATE PUBLICATION dbz_publication WITH (publish = 'insert,update,truncate')")
    capture = new_capture()
    assert (outcome := capture.check()).code == 1 and "add d to" in outcome.out
    capture.configure({"skipped.operations": "d"})
    assert capture.check().code == 0


@pytest.mark.parametrize(
    "kind, whole, lossy, word",
    [
        ("interval", "36:00:01.5", "1 mon", "interval"),
        ("interval", "00:00:00", "2 days", "interval"),
        ("interval", "-00:00:01", "00:00:00.000249", "interval"),
        ("varbit", "101", "00101", "varbit"),
        ("varbit(5)", "10001", "101", "varbit"),
        ("timetz", "10:00+00", "10:00-03:30", "timetz"),
        ("int[]", "{1,2}", "[0:1]={1,2}", "array"),
    ],
)
def test_a_value_that_would_lose_something_stops_it(
    postgres, new_database, new_capture, kind, whole, lossy, word
):
    postgres.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})")
    postgres.execute("INSERT INTO t VALUES (1, %s)", [whole])
    capture = new_capture(schemas=True)
    assert f"v ({word})" in capture.check().out
    target = new_database("postgres")
    assert_copied(capture, target)
    postgres.execute("INSERT INTO t VALUES (2, %s)", [lossy])
    name, mending, accepting = "interval.handling.mode", "string", "numeric"
    accepting_name = name
    if word != "interval":
        name, accepting_name, mending, accepting = STRINGS, LOSSY, word, word
    assert f"{name}={mending}" in (said := capture.refusal()) and "public.t: v:" in said
    capture.configure({name: mending})
    assert_copied(capture, target)
    assert "after 2 changes" in new_capture({accepting_name: accepting}).catch_up().err


ODD = """CREATE TYPE pair AS (a int, b text);
CREATE TABLE t (id int PRIMARY KEY, i interval, b varbit, b9 varbit(9), z timetz, zs timetz[],
    a int[], square text[], p pair, m int4multirange, l pg_lsn, spans interval[], area box)"""
ODD_ROW = """INSERT INTO t VALUES (%s, '1 mon 2 days 36:00:00.000249', '0010', '', '10:00+09',
    '{10:00-02}', '[0:1]={1,2}', '{{a},{"b c"}}', (1, 'x y'), '{[1,2),[4,5)}', '1/1',
    '{"1 mon"}', '(1,1),(0,0)')"""


@pytest.mark.parametrize("schemas", [True, False])
def test_as_strings_they_arrive_whole(postgres, new_database, new_capture, schemas):
    target = new_database("postgres")
    for database in (postgres, target):
        database.execute(ODD)
    postgres.execute(ODD_ROW, [1])
    capture = new_capture(schemas=schemas)
    listed = capture.check()
    assert listed.code == 1
    for column in ("p", "m", "l", "spans", "area"):
        assert f"public.t.{column}, of type" in listed.out
    assert "cutover.string.types" in capture.refusal()
    capture.configure({STRINGS: "interval, varbit, timetz, array, unknown"})
    capture.catch_up()
    postgres.execute(ODD_ROW, [2])
    assert_copied(capture, target)
    assert capture.assert_verified().out.count("Limit") == 1  # that delivery is not checked
    postgres.execute("DROP PUBLICATION dbz_publication")
    changes = {
        "b": "'10'",
        "p": "(2, 'x y')",
        "l": "'1/2'",
        "spans": "'{}'",
        "area": "box '0,0,2,2'",
    }
    postgres.execute(f"UPDATE t SET ({', '.join(changes)}) = ({', '.join(changes.values())})")
    outcome = capture.verify()
    assert outcome.result == "FAIL"
    assert all(set(each["columns"]) == set(changes) for each in outcome.table["samples"])


def test_a_column_of_an_unknown_type_that_is_added_stops_it(postgres, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY)")
    capture = new_capture()
    running = capture.start()
    running.await_saying("streaming")
    postgres.execute("ALTER TABLE t ADD l pg_lsn; INSERT INTO t VALUES (1, '1/1')")
    assert running.process.wait(60) == 2
    assert "cutover.string.types=unknown" in running.said()
    capture.configure({"include.unknown.datatypes": "false"})
    capture.catch_up()
    assert capture.changes("t")[-1][1] == {"id": 1}


@pytest.mark.parametrize(
    "name, value",
    [
        ("driver.sslmode", "verify-full"),
        ("database.ssl", "true"),
        ("value.converter.ssl.truststore.location", "trusted.jks"),
        ("producer.security.protocol", "SSL"),
    ],
)
def test_a_tls_setting_that_is_not_used_is_refused(new_capture, name, value):
    assert f"does not use {name}" in new_capture({name: value}).refusal()


@pytest.mark.parametrize(
    "old, new, first, second",
    [("jsonb", "json", "{}", '{"b":1,"a":2}'), ("inet", "text", "::1", "10.0.0.1/32")],
)
@pytest.mark.parametrize("is_staged", [False, True])
def test_a_retype_that_the_records_do_not_show(
    postgres, new_database, new_capture, old, new, first, second, is_staged
):
    target = new_database("postgres")
    for database in (postgres, target):
        database.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {old})")
    postgres.execute("INSERT INTO t VALUES (1, %s)", [first])
    capture = new_capture(schemas=True)
    assert_copied(capture, target)
    postgres.execute(f"ALTER TABLE t ALTER v TYPE {new}; UPDATE t SET v = '{second}'")
    capture.catch_up()

    def refusal():
        return apply(target, "--input", capture.input, *capture.log_flags(), code=2).err

    if is_staged:
        whole = capture.file.read_bytes()
        capture.file.write_bytes(whole[: whole.rindex(b"\n", 0, whole.rindex(b"snapshot_end")) + 1])
        assert "not complete" in refusal()
        capture.file.write_bytes(whole)
    said = refusal()
    target.execute(said[said.index("ALTER TABLE") :].split(";")[0])
    if is_staged:
        assert "--resnapshot" in said and "--resnapshot" in refusal()
        capture.catch_up("--resnapshot", "public.t")
    assert_copied(capture, target)
