"""Into a real broker, in each format."""

import signal

import pytest
from confluent_kafka.admin import ConfigResource

from tests.e2e.capture.test_postgres import ITEMS
from tests.support.kafka import SASL_PASSWORD, SASL_USER

pytestmark = pytest.mark.slow


def test_topics_are_created_by_their_groups(postgres, new_capture, kafka):
    postgres.execute(
        ITEMS + "; CREATE TABLE others AS SELECT 1 id; ALTER TABLE others ADD PRIMARY KEY (id)"
    )
    groups = {
        "topic.creation.default.partitions": 5,
        "topic.creation.default.replication.factor": 1,
        "topic.creation.groups": "kept",
        "topic.creation.kept.include": r".*\.items",
        "topic.creation.kept.partitions": 2,
        "topic.creation.kept.cleanup.policy": "compact",
    }
    capture = new_capture(groups, kafka=kafka)
    capture.catch_up()
    topics = kafka.admin.list_topics(timeout=60).topics
    assert [len(topics[capture.topic(name)].partitions) for name in ("items", "others")] == [2, 5]
    [settings] = kafka.admin.describe_configs(
        [ConfigResource("topic", capture.topic("items"))]
    ).values()
    assert settings.result()["cleanup.policy"].value == "compact"
    capture.assert_verified()
    assert (
        "cannot be reached"
        in new_capture(
            groups | {"topic.creation.default.replication.factor": 3}, kafka=kafka
        ).refusal()
    )


def test_sasl_over_tls_from_the_connectors_overrides(postgres, new_capture, kafka):
    postgres.execute(ITEMS)

    def overrides(password):
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        client = {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "PLAIN",
            "sasl.jaas.config": f'{login} username="{SASL_USER}" password="{password}";',
            "ssl.truststore.location": str(kafka.certificate),
            "compression.type": "zstd",
        }
        return {f"producer.override.{name}": value for name, value in client.items()}

    capture = new_capture(overrides("not-the-password"), kafka=kafka)
    capture.brokers = f"127.0.0.1:{kafka.secure_port}"
    assert "SASL authentication" in (said := capture.refusal()) and "not-the-password" not in said
    capture.configure(overrides(SASL_PASSWORD))
    capture.catch_up()
    assert len(capture.changes("items")) == 2


def test_a_record_that_the_broker_refuses_stops_it_and_is_not_lost(postgres, new_capture, kafka):
    postgres.execute(ITEMS)
    capture = new_capture({"producer.override.compression.type": "none"}, kafka=kafka)
    kafka.create_topic(capture.topic("items"), 1, {"max.message.bytes": "5000"})
    capture.catch_up()
    postgres.execute("INSERT INTO items VALUES (3, repeat('x', 9000))")
    postgres.execute("UPDATE items SET v = 'small' WHERE id = 3")
    for _ in range(2):
        assert "raise the topic's max.message.bytes" in capture.refusal()
    capture.configure({"producer.override.compression.type": "gzip"})
    capture.catch_up()
    assert [len(row["v"]) for _, row in capture.changes("items")][-2:] == [9000, 5]


def test_the_slot_waits_for_a_broker_that_has_stalled(postgres, new_capture, kafka):
    postgres.execute(ITEMS)
    capture = new_capture(kafka=kafka)
    running = capture.start()
    running.await_saying("streaming")
    slot = """FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
        WHERE slot_name = %(slot)s AND sent_lsn >= %(lsn)s"""
    kafka.process.send_signal(signal.SIGSTOP)
    try:
        postgres.execute("INSERT INTO items VALUES (3)")
        place = {"slot": capture.name, "lsn": postgres.execute("SELECT pg_current_wal_lsn()")[0][0]}
        running.await_that(lambda: postgres.execute(f"SELECT 1 {slot}", place), "the change")
        running.stop()
        behind = """SELECT confirmed_flush_lsn < %(lsn)s FROM pg_replication_slots
            WHERE slot_name = %(slot)s"""
        assert postgres.execute(behind, place) == [(True,)]
    finally:
        kafka.process.send_signal(signal.SIGCONT)
    assert "Kafka is not acknowledging" in running.said()
    capture.catch_up()
    capture.assert_verified()
