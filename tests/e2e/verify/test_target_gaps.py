"""What the target lacks, what its snapshot does not cover, and what compaction hides."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.verify.chain import Chain
from tests.e2e.verify.records import assert_inconclusive, base64_of
from tests.e2e.verify.test_oracle import CONFLUENT, flat
from tests.support.apply import apply
from tests.support.rounds import blames
from tests.support.servers import wait_until


def test_an_empty_table_needs_a_copy_of_its_own(postgres, new_database, new_capture, tmp_path):
    tables = "CREATE SCHEMA s; CREATE TABLE e (id int PRIMARY KEY); CREATE TABLE s.e (LIKE e)"
    postgres.execute(f"{tables}; ALTER TABLE s.e ADD PRIMARY KEY (id)")
    capture, target = new_capture(schemas=True), new_database("postgres")
    capture.catch_up()
    apply(target, "--input", capture.input, *capture.log_flags())
    flags = ("--target", target.endpoint, "--state", tmp_path / "stored")
    capture.assert_verified(*flags)
    target.execute("DROP TABLE s.e")
    outcome = capture.verify(*flags, "--table", "s.e")
    assert_inconclusive(outcome, "no such table yet")
    assert "public.e is no longer verified" in outcome.err
    target.execute("DROP TABLE cutover_state")
    results = {each["table"]: each["result"] for each in capture.verify(*flags).evidence["tables"]}
    assert results == {"public.e": "PASS", "s.e": "INCONCLUSIVE"}


def test_lag_does_not_excuse_a_column_of_nulls(postgres, new_database, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1)")
    capture, target = new_capture(schemas=True), new_database("postgres")
    capture.catch_up()
    apply(target, "--input", capture.input, *capture.log_flags())
    target.execute("ALTER TABLE t DROP v")
    postgres.execute("INSERT INTO t VALUES (2)")
    capture.catch_up()
    assert_inconclusive(capture.verify("--target", target.endpoint), "lacks the column v")


def foreign_copy(log, new_database, tmp_path, columns, program):
    """The target has `apply`'s offsets, and a table that is outside its snapshot."""
    chain = Chain(log, new_database, tmp_path)
    chain.target = new_database("postgres")
    chain.target.create("t", {"id": "integer", "v": "text"}, [], ("id",))
    chain.put(1, "a")
    chain.apply()
    chain.target.execute(
        "DROP TABLE t; CREATE EXTENSION file_fdw; CREATE SERVER s FOREIGN DATA WRAPPER file_fdw;"
        f"CREATE FOREIGN TABLE t ({columns}) SERVER s OPTIONS (program '{program}', format 'csv')"
    )
    return chain


def test_a_table_outside_the_snapshot_is_read_before_the_topic(log, new_database, tmp_path):
    """The sink writes a record while the table's read waits for a lock."""
    chain = foreign_copy(log, new_database, tmp_path, "id int", "echo 1")
    target = chain.target
    view = """CREATE OR REPLACE VIEW t AS
        SELECT id, '{}' || pg_advisory_xact_lock_shared(1)::text AS v FROM f"""
    target.execute(f"ALTER TABLE t RENAME TO f; {view.format('b')}; SELECT pg_advisory_lock(1)")
    waiting = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
    chain.show(chain.scn)
    with ThreadPoolExecutor() as pool:
        verifying = pool.submit(chain.verify, shows=False)
        try:
            wait_until(lambda: verifying.done() or target.execute(waiting), "the table's read")
            chain.put(1, "b")
            with log.path.open("ab") as records:
                records.write(log.lines[-1])
        finally:
            target.execute("SELECT pg_advisory_unlock(1)")
    assert verifying.result().result == "PASS", verifying.result().out
    target.execute(view.format("c"))
    assert blames(chain.verify().table) == {"altered_in_target": 1}


def test_a_table_outside_the_snapshot_may_be_large(log, new_database, tmp_path):
    program = 'seq -f "%.0f,' + "x" * 200 + '" 3000'
    chain = foreign_copy(log, new_database, tmp_path, "id int, v text", program)
    outcome = chain.verify("--max-rows-per-second", 30000, "--pushdown", "target")
    assert outcome.counts == {"extra": 2999, "changed": 1}


def test_a_column_that_comes_within_the_window_is_not_judged(log, new_database, tmp_path):
    chain = foreign_copy(log, new_database, tmp_path, "id int", "echo 1")
    assert chain.verify().result == "FAIL"
    chain.put(1, "b")
    assert_inconclusive(chain.verify(), "lacks the column v")


def compact_away(chain, key):
    """Its delete and all its records go, after the sink has had them."""
    chain.delete(key)
    chain.put(key + 3, "later")
    chain.apply()
    chain.log.lines = [line for line in chain.log.lines if b'\\"id\\":%d}' % key not in line]


@pytest.mark.parametrize("has_start", [True, False])
def test_a_stored_row_does_not_outlive_its_compacted_delete(chain, has_start):
    for key in range(9):
        chain.put(key, "a")
    chain.apply()
    assert chain.verify(stored=True).result == "PASS"
    compact_away(chain, 4)
    if not has_start:
        del chain.log.lines[0]
        assert_inconclusive(chain.verify(stored=True), "before they were read")
        return
    outcomes = [chain.verify(stored=True) for _ in range(2)]
    found = [(each.result, each.table["records"]["read"]) for each in outcomes]
    assert found == [("PASS", 9), ("PASS", 0)]


def test_a_gap_alone_does_not_discard_stored_rows(chain):
    chain.put(1, "a")
    assert chain.verify(stored=True, target=False).result == "PASS"
    chain.log.skip(topic="cdc.APP.T", partition=1)
    chain.put(4, "a")
    outcome = chain.verify(stored=True, target=False)
    assert (outcome.result, outcome.table["records"]["read"]) == ("PASS", 1)


def test_pushdown_with_reduced_values_and_with_a_limit(postgres, new_database, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    postgres.execute("CREATE TABLE u (id int PRIMARY KEY, v text, p point, b bit(3))")
    postgres.execute("INSERT INTO t SELECT i, 'a' FROM generate_series(1, 2000) i")
    postgres.execute("INSERT INTO u SELECT id, v, '(1,2)', '101' FROM t")
    capture, target = new_capture(schemas=True), new_database("postgres")
    target.execute("CREATE TABLE u (id int PRIMARY KEY, v text, p point, b bit(3))")
    capture.catch_up()
    apply(target, "--input", capture.input, *capture.log_flags())
    flags = ("--target", target.endpoint, "--pushdown", "both")
    capture.assert_verified(*flags)
    limit = ("--pushdown", "target", "--max-rows-per-second", 100000, "--table", "public.t")
    outcome = capture.assert_verified("--target", target.endpoint, *limit)
    assert "cannot slow a server" in outcome.out + outcome.err + str(outcome.evidence)


def test_lob_topics_that_apply_reads_again(log, new_database, tmp_path):
    oracle, target = new_database("oracle"), new_database("postgres")
    oracle.execute("CREATE TABLE DOCS (ID NUMBER(9) PRIMARY KEY, C CLOB)")
    scn = oracle.execute("INSERT INTO DOCS VALUES (1, 'new')", "INSERT INTO DOCS VALUES (2, 'new')")
    target.execute("CREATE TABLE docs (id int PRIMARY KEY, c text)")
    config = CONFLUENT | {
        "numeric.mapping": "best_fit",
        "table.topic.name.template": "${schemaName}.${tableName}",
        "lob.topic.name.template": "${schemaName}.${tableName}_${columnName}",
    }
    topic = f"{oracle.user}.DOCS"
    for key in (1, 2):
        flat(log, {"ID": key}, "I", scn, topic=topic)
        for text in (b"old", b"new"):
            place = {"table": "DOCS", "column": "C", "primary_key": key}
            log.add(place, base64_of(text), topic=f"{topic}_C")
    log.path.write_bytes(b"".join(log.lines))
    log.input.write_text(json.dumps(config))
    apply(target, "--input", log.input, "--records", log.path)

    def verify(*flags):
        own = ("--table", topic, "--target", target.endpoint, "--wait-seconds", 1)
        return log.verify(oracle, *own, *flags, config=config)

    stored = ("--state", tmp_path / "stored")
    for outcome in (verify(*stored), verify(*stored)):
        assert (outcome.result, outcome.table["stages"][2]["sink"]) == ("PASS", "apply")
    # As when a LOB came before its row: the offset goes back, past LOBs that are in the target.
    target.execute("""UPDATE cutover_state SET state = replace(state, '"next":4', '"next":3')""")
    assert verify().result == "INCONCLUSIVE"
    target.execute("UPDATE docs SET c = 'tampered' WHERE id = 1")
    assert blames(verify().table) == {"altered_in_target": 1}
