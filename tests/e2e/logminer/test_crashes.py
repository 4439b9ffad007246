"""Through a real broker, and on to the BigQuery emulator."""

import json
import random
import threading
import time

import pytest

from tests.e2e.logminer.workload import Workload
from tests.support.apply import Applier, apply
from tests.support.kafka import SASL_PASSWORD, SASL_USER, KafkaServer
from tests.support.kafka.pipeline import converters
from tests.support.kafka.registry import RegistryServer
from tests.support.program import diff
from tests.support.sizes import sized

pytestmark = pytest.mark.slow
KILLS = sized(8, 30)
PACE = sized(4, 1)  # so that both forms write about as much
TOPICS = {"topic.creation.default.partitions": 3, "topic.creation.default.replication.factor": 1}
EXACT = {"oracle.date.mapping": "timestamp"} | TOPICS | converters(True)


@pytest.fixture
def kafka(servers):
    return servers.get(KafkaServer)


def test_capture_and_apply_are_killed_with_ddl_in_flight(oracle, new_miner, new_database, kafka):
    bigquery, chance = new_database("bigquery"), random.Random(1)
    workload = Workload(oracle, seed=1, rows=0, has_lobs=False)
    oracle.execute("ALTER TABLE ORDERS MODIFY DOC VARCHAR2(9)")
    oracle.execute(*(workload.insert(number % 3) for number in range(1500)))
    miner = new_miner(EXACT, kafka=kafka)
    flags = ["--input", miner.input, *miner.log_flags()]
    in_snapshot = threading.Event()

    def kill_in_snapshot():
        time.sleep(0.5)  # for the first rows to reach the broker
        miner.daemons[-1].kill()
        in_snapshot.set()

    oracle.instance.on_cue(kill_in_snapshot, '"ORDERS" AS OF SCN \\d+ ORDER BY', after_rows=1400)
    miner.start()
    assert in_snapshot.wait(120), miner.daemons[-1].said()
    assert miner.position()["tables"][-1]["snapshot"] == "begun"
    said = ""
    daemon = miner.start()
    with Applier(bigquery, miner.folder / "apply.log", *flags, "--batch-seconds", 1) as applier:
        for kill in range(KILLS - 1):
            if kill % 4 == 0:
                workload.add_column()
            if kill == sized(1, 9):
                miner.await_streaming()
                workload.truncate()
            if kill % 7 == sized(4, 6):
                oracle.instance.on_cue(1089, "LOGMNR")
                oracle.instance.on_cue(1033, "LOGIN", skip=2)
            if kill == sized(5, 15):
                kafka.stop()
                kafka.start()
            for _ in range(chance.randrange(10, 60) * PACE):
                workload.step()
                time.sleep(0.02 / PACE)
            if kill % 3 == 2:
                applier.kill()
                applier.start()
            else:
                assert daemon.process.poll() is None, daemon.said()
                daemon.kill()
                said += daemon.said()
                daemon = miner.start()
        workload.settle()
        miner.await_streaming()
        # Older rows' records lack the added columns; diff compares those.
        outcome = miner.assert_verified("ORDERS", ignored=workload.added)
    apply(bigquery, *flags)
    assert "the dictionary comes from the redo logs" in said + daemon.said()
    assert outcome.table["position_check"] == "proved"
    copied = diff(oracle, bigquery, "--table", "ORDERS")
    assert copied.result == "PASS", copied.out
    assert copied.table["source"]["rows"] > 50
    assert set(workload.added) < set(copied.table["compared_columns"])
    daemon.stop()


@pytest.mark.parametrize("debezium", [False, True])
def test_avro_with_a_schema_that_evolves(servers, oracle, new_miner, kafka, debezium):
    workload, registry = Workload(oracle, seed=2, rows=9), servers.get(RegistryServer)
    settings = {"lob.topic.name.template": "${connectorName}.${tableName}.${columnName}"}
    settings |= {"output.before.state.field": "before", "output.scn.field": "meta.scn"}
    settings |= registry.converters() | TOPICS | {"numeric.mapping": "none"}
    earlier = registry.ask("/subjects")
    miner = new_miner(settings, kafka=kafka, debezium=debezium)
    for change in (workload.settle, workload.add_column):
        miner.catch_up()
        change()
        for _ in range(60):
            workload.step()
    miner.catch_up()
    miner.assert_verified("ORDERS", ignored=workload.added)
    subjects = set(registry.ask("/subjects")) - set(earlier)
    [values] = [registry.versions(each) for each in subjects if each.endswith("ORDERS-value")]
    assert "ADDED_0" not in values[0] and "ADDED_0" in values[-1]


def test_confluents_configuration_for_bigquery_needs_no_flag(
    servers, oracle, new_miner, new_database, kafka
):
    """Its brokers and login, compacted topics, LOB topics, Avro values and keys as text."""
    oracle.execute(
        "CREATE TABLE DOCS (ID NUMBER(9) PRIMARY KEY, COST NUMBER(9,2), DAY DATE, BODY CLOB)",
        "CREATE TABLE LINES (A NUMBER(4), B VARCHAR2(9), BODY CLOB, PRIMARY KEY (A, B))",
        "INSERT INTO DOCS VALUES (1, 0.25, DATE '2031-05-06', 'one')",
        "INSERT INTO LINES VALUES (1, 'x', 'line')",
    )
    login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
    client = {
        "bootstrap.servers": f"127.0.0.1:{kafka.secure_port}",
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": f'{login} username="{SASL_USER}" password="{SASL_PASSWORD}";',
        "ssl.truststore.location": str(kafka.certificate),
    }
    bigquery = new_database("bigquery")
    types = {"ID": "INT64", "COST": "FLOAT64", "DAY": "DATE", "BODY": "STRING"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    bigquery.create_from_fields("DOCS", fields, key=["ID"])
    registry = servers.get(RegistryServer)
    settings = (
        TOPICS
        | registry.converters()
        | {
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "numeric.mapping": "best_fit",
            "lob.topic.name.template": "${connectorName}.${tableName}.${columnName}",
            "redo.log.topic.name": "${connectorName}-redo",
            "topic.creation.default.cleanup.policy": "compact",
            "topic.creation.groups": "redo",
            "topic.creation.redo.include": ".*-redo",
            "topic.creation.redo.partitions": 1,
            "topic.creation.redo.cleanup.policy": "delete",
        }
    )
    for prefix in "redo.log.consumer", "confluent.topic":
        settings |= {f"{prefix}.{name}": value for name, value in client.items()}
    miner = new_miner(settings, kafka=kafka)
    miner.log_flags = list
    assert SASL_PASSWORD not in miner.catch_up().err
    oracle.execute(
        "TRUNCATE TABLE DOCS",
        "INSERT INTO DOCS VALUES (2, 1.5, DATE '2031-05-07', 'two')",
        "UPDATE LINES SET BODY = 'other'",
    )
    miner.catch_up()
    assert "BODY" in miner.assert_verified("DOCS").table["compared_columns"]
    miner.assert_verified("LINES")
    apply(bigquery, "--input", miner.input)
    # The old row, the truncate, the old key's delete and tombstone, and the new row.
    assert kafka.record_count(miner.topic("DOCS")) == 5
    read = {"query": f"SELECT ID, COST, DAY, BODY FROM {bigquery.name}.DOCS", "useLegacySql": False}
    rows = [
        [cell["v"] for cell in row["f"]] for row in bigquery.server.post("queries", read)["rows"]
    ]
    assert rows == [["2", "1.5", "2031-05-07", "two"]]


def test_a_truncate_on_a_compacted_topic(oracle, new_miner, kafka):
    miner = new_miner(TOPICS | {"topic.creation.default.cleanup.policy": "compact"}, kafka=kafka)
    miner.catch_up()
    oracle.execute("INSERT INTO ITEMS VALUES (2, 'old')")
    oracle.execute("TRUNCATE TABLE ITEMS", "INSERT INTO ITEMS VALUES (1, 'x')")
    miner.catch_up()
    miner.assert_verified("ITEMS")
    latest = {each["key"]: each["payload"] for each in miner.records("ITEMS")}
    rows = [value for key, value in latest.items() if "TRUNCATE" not in key]
    assert len(latest) == 3 and [json.loads(row)["NAME"] for row in rows if row] == ["x"]
