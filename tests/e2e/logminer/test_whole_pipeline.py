"""`verify --target` from Oracle, through `capture` and `apply`, to the BigQuery emulator."""

import pytest

from tests.e2e.logminer.workload import Workload
from tests.support.apply import apply
from tests.support.kafka.pipeline import converters
from tests.support.program import run_with_evidence
from tests.support.rounds import blames

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("engine", ["bigquery", "postgres"])
def test_both_legs(oracle, new_miner, new_database, tmp_path, engine):
    target, workload = new_database(engine), Workload(oracle, seed=3, rows=40, has_lobs=False)
    oracle.execute("ALTER TABLE ORDERS MODIFY DOC VARCHAR2(9)")
    miner = new_miner({"oracle.date.mapping": "timestamp"} | converters(True))
    records = ["--input", miner.input, *miner.log_flags()]
    table = f"{oracle.user}.ORDERS"

    def verify():
        flags = ["--db-dsn", oracle.endpoint, "--table", table, "--safety-margin-seconds", 0]
        flags += ["--target", target.endpoint, "--state", tmp_path / "stored"]
        return run_with_evidence("verify", *records, *flags, env=oracle.env | target.env)

    def write():
        for _ in range(40):
            workload.step()
        workload.settle()
        miner.catch_up()

    miner.catch_up()
    write()
    apply(target, *records, "--table", table)
    write()
    outcome = verify()
    assert outcome.result == "PASS", outcome.out + outcome.err
    stage = outcome.table["stages"][2]
    assert (stage["sink"], stage["lag_records"] > 0) == ("apply", True)
    apply(target, *records, "--table", table)
    target.execute("UPDATE ORDERS SET NOTE = 'tampered' WHERE TRUE")
    outcome = verify()
    assert outcome.table["records"]["read"] == stage["lag_records"]
    assert blames(outcome.table) == {"altered_in_target": outcome.table["source"]["rows"]}
