"""The second leg, behind `cutover apply`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.e2e.verify.chain import TOPIC
from tests.e2e.verify.records import assert_inconclusive
from tests.support.apply import apply
from tests.support.rounds import blames, origins


def stage(outcome, name):
    (found,) = [each for each in outcome.table["stages"] if each["stage"] == name]
    return found


def test_lag_on_either_side_is_no_difference(chain):
    for key in range(6):
        chain.put(key, "old")
    early = chain.scn
    chain.put(1, "new")
    chain.delete(2)
    chain.apply()
    chain.put(3, "newer")
    chain.put(9, "newer")
    for scn in (early, chain.scn):
        outcome = chain.verify(scn=scn)
        assert outcome.result == "PASS", outcome.out
        assert (stage(outcome, "target")["rows"], stage(outcome, "target")["lag_records"]) == (5, 2)
    assert "2 records before the topic's end" in outcome.table["narrowed_by"][-1]
    assert "Target t: PASS, 5 rows; 2 records and" in outcome.out


def test_each_difference_names_its_leg_and_record(chain, tmp_path):
    for key in range(1, 8):
        chain.put(key, "a")
    offsets = {1: chain.put(1, "b"), 2: chain.delete(2), 9: chain.put(9, "b")}
    chain.rows[5] = "unsent"
    chain.put(6, "b")
    chain.apply(*[word for key, at in offsets.items() for word in chain.skip(key, at)])
    chain.target.execute("UPDATE t SET v = 'tampered' WHERE id = 3")
    chain.target.execute("INSERT INTO t VALUES (70, 'stray')")
    reports = [tmp_path / name for name in ("r.html", "r.md", "r.xml")]
    listed = tmp_path / "keys.csv"
    flags = [word for path in reports for word in ("--report", path)]
    outcome = chain.verify(*flags, "--differences", listed)
    assert (outcome.result, outcome.counts) == ("FAIL", {"missing": 1, "extra": 2, "changed": 3})
    assert blames(outcome.table) == {
        "never_captured": 1,
        "never_applied": 3,
        "altered_in_target": 2,
    }
    found = origins(outcome.table)
    for key, offset in offsets.items():
        origin = found[str(key)]
        wanted = ("never_applied", str(key % 3), str(offset))
        assert (origin["blame"], origin["partition"], origin["offset"]) == wanted
    assert found["5"]["blame"] == "never_captured"
    assert found["3"]["blame"] == found["70"]["blame"] == "altered_in_target"
    assert listed.read_text().count('"APP.T (target)"') == 5
    for text in (outcome.out, *(path.read_text() for path in reports)):
        for words in (
            "Source APP.T",
            f"Topic {TOPIC}: FAIL",
            "Target t: FAIL",
            "3 rows never appl",
        ):
            assert words in text


def test_a_target_that_is_behind_and_not_moving_does_not_pass(chain):
    chain.put(1, "a")
    chain.apply()
    chain.age = 60
    chain.put(1, "b")
    assert chain.verify("--wait-seconds", 600).result == "PASS"
    outcome = chain.verify("--wait-seconds", 1)
    assert_inconclusive(outcome, "is not moving in partition 1")
    assert stage(outcome, "target")["lag_milliseconds"] >= 60_000


def test_a_target_that_is_far_behind_passes_while_it_moves(chain, tmp_path):
    chain.put(1, "first")
    chain.apply()
    chain.age = 3600
    for turn in range(1000):
        chain.put(1, str(turn))
    chain.show(chain.scn)
    part, config = tmp_path / "part.jsonl", tmp_path / "apply.json"
    config.write_text(chain.log.input.read_text())
    with ThreadPoolExecutor() as pool:
        verifying = pool.submit(chain.verify, "--wait-seconds", 60, shows=False)
        for count in range(2, 1000):
            if verifying.done():
                break
            part.write_bytes(b"".join(chain.log.lines[:count]))
            apply(chain.target, "--input", config, "--records", part)
    outcome = verifying.result()
    assert outcome.result == "PASS", outcome.out
    assert stage(outcome, "target")["lag_milliseconds"] >= 3_600_000


def test_records_sent_again_do_not_move_the_target_back(chain):
    for text in "abc":
        chain.put(1, text)
    first = chain.log.lines[0]
    chain.log.lines.append(first.replace(b'"offset":0', b'"offset":3'))
    chain.apply()
    assert stage(chain.verify(), "target")["result"] == "PASS"
    chain.target.execute("UPDATE t SET v = 'b'")
    assert stage(chain.verify(), "target")["result"] == "FAIL"


def test_a_truncate_counts_once_it_is_applied(chain):
    chain.put(1, "a")
    chain.put(2, "a")
    chain.apply()
    chain.truncate()
    chain.put(4, "b")
    assert stage(chain.verify(), "target")["rows"] == 2
    assert chain.verify().result == "PASS"
    chain.apply()
    assert chain.verify(scn=2).result == "PASS"
    chain.target.execute("INSERT INTO t VALUES (2, 'a')")
    assert blames(chain.verify().table) == {"never_applied_or_altered": 1}


def test_a_target_whose_sink_is_unknown(chain, write):
    chain.put(1, "a")
    assert_inconclusive(chain.verify(), "name another sink with --consumer-group")
    chain.target.execute("INSERT INTO t VALUES (1, 'a')")
    assert chain.verify().result == "PASS"
    export = write("t.csv", "id,v\n1,a\n")
    assert chain.verify("--target", export, target=False).result == "PASS"


def test_the_source_is_no_target(chain):
    chain.put(1, "a")
    outcome = chain.verify("--target", chain.source.endpoint, target=False)
    assert_inconclusive(outcome, "the source's own table")


def test_offsets_of_an_earlier_topic_prove_nothing(chain):
    chain.put(1, "a")
    chain.apply()
    chain.log.lines = [line.replace(b"x1", b"y1") for line in chain.log.lines]
    assert_inconclusive(chain.verify(), "must have been made again")


def test_names_and_rules_of_the_target(chain):
    chain.put(1, "a")
    chain.apply()
    chain.target.execute("ALTER TABLE t RENAME TO copied")
    assert "the target lacks this table" in chain.verify().table["reason"]
    named = ("--target-table", "APP.T=copied")
    assert chain.verify(*named).result == "PASS"
    chain.target.execute("ALTER TABLE copied RENAME v TO text_value")
    outcome = chain.verify(*named)
    assert outcome.result == "FAIL"
    assert "--map-column v=text_value" in outcome.table["reason"]
    named += ("--map-column", "v=text_value")
    chain.target.execute("UPDATE copied SET text_value = 'A'")
    assert chain.verify(*named).causes == {("v", "case_changed"): 1}
    assert chain.verify(*named, "--accept", "v=case_changed").result == "PASS"
    assert chain.verify(*named, "--target-expr", "text_value=lower(text_value)").result == "PASS"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--map-column", "v=w"], "--map-column needs --target"),
        (["--target", "t.csv", "--shard", "0/2"], "takes no --shard"),
        (["--target", "t.csv", "--consumer-group", "g"], "needs a broker"),
        (["--target", "t.csv", "--target-table", "APP.U=u"], "must name one of the tables"),
        (["--target", "t.csv", "--map-column", "w=v"], "must name a source column"),
        (["--listen", "0"], "--listen needs --every"),
        (["--every", "1m"], "leave --check-scn out"),
    ],
)
def test_flags_that_cannot_work(chain, flags, words):
    outcome = chain.verify(*flags, target=False)
    assert (outcome.code, words in outcome.err) == (2, True), outcome.err


KINDS = "interval,varbit,timetz,array,unknown"
EXACT = {"cutover.string.types": KINDS}
LOSSY = {"cutover.lossy.types": KINDS, "decimal.handling.mode": "double"}


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
@pytest.mark.parametrize("settings", [EXACT, LOSSY | {"time.precision.mode": "connect"}])
def test_every_type_passes_through_capture_and_apply(
    postgres, new_database, new_capture, engine, settings
):
    postgres.execute(Path(__file__).with_name("postgres_types.sql").read_text() + "; CALL fill(0)")
    capture, target = new_capture(settings, schemas=True), new_database(engine)
    capture.catch_up()
    apply(target, "--input", capture.input, *capture.log_flags())
    outcome = capture.assert_verified("--target", target.endpoint)
    assert all(entry["stages"][2]["sink"] == "apply" for entry in outcome.evidence["tables"])


def test_a_target_that_has_an_older_snapshot_is_not_judged(postgres, new_database, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    capture, target = new_capture(schemas=True), new_database("postgres")
    flags = ("--input", capture.input, *capture.log_flags())
    capture.catch_up()
    assert_inconclusive(capture.verify("--target", target.endpoint), "no such table yet")
    apply(target, *flags)
    postgres.execute("ALTER TABLE t ADD v text; INSERT INTO t VALUES (2, 'x')")
    capture.catch_up()
    capture.assert_verified("--target", target.endpoint)
    capture.catch_up("--resnapshot", "public.t")
    assert_inconclusive(capture.verify("--target", target.endpoint), "another snapshot")
    apply(target, *flags)
    capture.assert_verified("--target", target.endpoint)


def test_the_target_may_hash_its_own_rows(postgres, new_database, new_capture):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    postgres.execute("INSERT INTO t SELECT i, 'a' FROM generate_series(1, 2000) i")
    capture, target = new_capture(schemas=True), new_database("postgres")
    capture.catch_up()
    apply(target, "--input", capture.input, *capture.log_flags())
    flags = ("--target", target.endpoint, "--pushdown", "both")
    capture.assert_verified(*flags)
    target.execute("UPDATE t SET v = 'A' WHERE id = 7")
    outcome = capture.verify(*flags)
    assert blames(outcome.table) == {"altered_in_target": 1}
    assert outcome.table["causes"][0]["detail"].startswith("in the target, v ")
