"""Kafka's topics and connections, where they could lose a record or hide a fault."""

import json
import signal

import pytest

from tests.e2e.capture.test_postgres import ITEMS
from tests.support.apply import Applier, apply

ROWS = "SELECT * FROM items ORDER BY id"


def test_a_truncate_has_a_key_only_on_a_compacted_topic(postgres, new_database, new_capture, kafka):
    postgres.execute(ITEMS + "; CREATE TABLE plain (id int PRIMARY KEY)")
    capture = new_capture(kafka=kafka, schemas=True)
    kafka.create_topic(capture.topic("items"), 3, {"cleanup.policy": "compact"})
    capture.catch_up()
    postgres.execute("TRUNCATE items, plain; INSERT INTO items VALUES (9, 'n')")
    capture.catch_up()
    assert sum('"TRUNCATE public.items"' in each["key"] for each in capture.records("items")) == 1
    assert [each["key"] for each in capture.records("plain")] == [None]
    latest = {each["key"]: each["payload"] for each in capture.records("items")}
    kept = [key for key, value in latest.items() if value and "TRUNCATE" not in key]
    assert len(latest) > 2 and [json.loads(key)["payload"] for key in kept] == [{"id": 9}]
    target = new_database("postgres")
    apply(target, "--input", capture.input, *capture.log_flags())
    assert target.execute(ROWS) == [(9, "n")]
    capture.assert_verified("--table", "public.items")


@pytest.mark.parametrize(
    "client, words",
    [
        ({"ssl.ca.location": "ca.pem"}, "would have no TLS"),
        ({"security.protocol": "SSL", "ssl.enabled.protocols": "TLSv1.3"}, "cannot keep to"),
        ({"enable.idempotence": False, "max.in.flight.requests.per.connection": 5}, "change order"),
    ],
)
def test_a_client_setting_that_would_not_hold_is_refused(new_capture, kafka, client, words):
    settings = {f"producer.override.{name}": value for name, value in client.items()}
    assert words in new_capture(settings, kafka=kafka).refusal()


def test_a_silent_broker_shows_though_nothing_is_sent(
    postgres, new_database, new_capture, kafka, tmp_path
):
    postgres.execute(ITEMS)
    capture, target = new_capture(kafka=kafka, schemas=True), new_database("postgres")
    capture.catch_up()
    running = capture.start("--stall-seconds", 4)
    flags = ["--input", capture.input, *capture.log_flags(), "--listen", 0, "--stall-seconds", 4]
    with Applier(target, tmp_path / "apply.log", *flags) as applier:

        def await_up(up):
            running.await_that(lambda: capture.metric("cutover_up") == up, "capture's metric")
            applier.until(lambda: applier.ask("/metrics").get("cutover_up") == up, "apply's metric")

        def await_rows():
            applier.until(lambda: target.execute("SELECT to_regclass('items')")[0][0], "the table")
            applier.until(lambda: target.execute(ROWS) == postgres.execute(ROWS), "the rows")

        running.await_saying("streaming")
        await_rows()
        kafka.process.send_signal(signal.SIGSTOP)
        try:
            await_up(0)
        finally:
            kafka.process.send_signal(signal.SIGCONT)
        postgres.execute("INSERT INTO items VALUES (3)")
        await_rows()
        await_up(1)
        kafka.process.send_signal(signal.SIGSTOP)
        try:
            await_up(0)
            running.stop()
            applier.stop()
        finally:
            kafka.process.send_signal(signal.SIGCONT)
