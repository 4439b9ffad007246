"""--stall-seconds ends a wait on a silent link, and never a statement that may be working."""

import threading

import pytest

from tests.support.program import diff

MINING = "FROM V.LOGMNR_CONTENTS WHERE .OPERATION_CODE"
QUESTION = r"FROM V\$SESSION WHERE"
FLAGS = ("--stall-seconds", 1)


@pytest.fixture
def hold(oracle):
    """hold(PATTERN, FIELD=VALUE) leaves a statement unanswered while its session is shown so. It
    gives the event that lets the statement go on."""
    released = threading.Event()

    def arrange(pattern, **shown):
        instance = oracle.instance

        def wait():
            (session,) = (each for each in instance.sessions if each.is_active)
            vars(session).update(shown)
            instance.lock.release()
            released.wait(120)
            instance.lock.acquire()

        instance.on_cue(wait, pattern)
        return released

    yield arrange
    released.set()


def let_see_sessions(oracle, user):
    oracle.administer(f"GRANT SELECT ON SYS.V_$SESSION TO {user}")


@pytest.mark.parametrize(
    "shown", [{"is_active": False}, {"event": "SQL*Net more data to client"}], ids=["idle", "sends"]
)
def test_capture_goes_on_after_a_silent_link(oracle, miner, hold, shown):
    let_see_sessions(oracle, miner.user)
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'a')")
    hold(MINING, **shown)
    outcome = miner.attempt(*FLAGS)
    assert (outcome.code, "the read stalled" in outcome.err) == (0, True), outcome.err
    assert miner.changes() == [("I", 1, "a")]


@pytest.mark.parametrize("answer", ["working", "no grant", "no session"])
def test_a_statement_that_may_be_working_is_not_cut(oracle, miner, hold, answer):
    instance = oracle.instance
    if answer != "no grant":
        let_see_sessions(oracle, miner.user)
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'a')")
    if answer == "no session":
        instance.on_cue(lambda: instance.on_cue(2391, "LOGIN", times=4), "START_LOGMNR")
    instance.on_cue(hold(MINING).set, QUESTION, skip=0 if answer == "no session" else 4)
    outcome = miner.attempt(*FLAGS)
    assert (outcome.code, "stalled" in outcome.err) == (0, False), outcome.err
    assert not any(cue.times for cue in instance.cues)
    assert miner.changes() == [("I", 1, "a")]


def test_a_comparison_resumes_after_a_silent_link(oracle, hold, write):
    let_see_sessions(oracle, oracle.user)
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'a')")
    released = hold("ROWNUM <=", is_active=False)
    outcome = diff(oracle, write("t.csv", "ID,NAME\n1,a\n"), "--table", "ITEMS", *FLAGS)
    assert (outcome.result, released.is_set()) == ("PASS", False), outcome.out
    assert sum("ROWNUM <=" in sql for sql, _ in oracle.instance.statements) == 2
