"""Side by side with Debezium: one database, one workload, and every record compared."""

import json
import re
from contextlib import closing

import pytest

from tests.e2e.capture.test_postgres import AS_DEBEZIUM, EVERYTHING, MODES, TYPES
from tests.support.kafka.pipeline import ACCOUNTS, Load, Pipeline
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow
STRING = "org.apache.kafka.connect.storage.StringConverter"
TABLES = ("accounts", "events", "kinds", "pairs", "required", "unusual", "zz_end")
SETUP = f"""{TYPES}; CALL fill(0); {ACCOUNTS};
CREATE TABLE events (kind text, notes text); ALTER TABLE events REPLICA IDENTITY FULL;
INSERT INTO events VALUES ('a', NULL),
    ('b', (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i));
CREATE TABLE pairs (a text, b numeric(5,1), v int, PRIMARY KEY (b, a));
INSERT INTO pairs SELECT i, i, i FROM generate_series(1, 9) i;
CREATE TABLE required (id int PRIMARY KEY, n int NOT NULL, d numeric(5,2) NOT NULL, t text NOT NULL,
    yes bool NOT NULL, day date NOT NULL, f float8 NOT NULL);
INSERT INTO required VALUES (1, 1, 1, 't', true, '2026-03-01', 1);
CREATE TABLE unusual (id int PRIMARY KEY, vb varbit, tz0 timestamptz(0), tz3 timestamptz(3),
    early timestamptz, bc date, times time[], zoned timetz[], free numeric[], ips inet[],
    place pg_lsn);
CREATE PROCEDURE add_unusual(id int) LANGUAGE sql AS $$
INSERT INTO unusual VALUES (id, B'101', '2026-01-01 10:00', '2026-01-01 10:00:00.1',
    '0044-03-15 10:00 BC', '0044-03-15 BC', '{{10:00:01.5}}', '{{10:00+02}}', '{{1.50,-128,128}}',
    '{{10.0.0.1}}', '1/1') $$;
CALL add_unusual(1);
CREATE TABLE zz_end (id int PRIMARY KEY); INSERT INTO zz_end VALUES (1), (2)"""
WORKLOAD = (
    "CALL fill(10); CALL add_unusual(2)",
    "UPDATE kinds SET i2 = 5 WHERE id < 3; DELETE FROM kinds WHERE id = 11",
    "UPDATE events SET kind = 'c'; DELETE FROM events WHERE notes IS NULL",
    "UPDATE pairs SET b = -b WHERE v < 5; DELETE FROM pairs WHERE v = 9",
    "DELETE FROM required",
    "ALTER TABLE pairs ADD later date; UPDATE pairs SET later = '2026-03-01'",
    "TRUNCATE events, required",
    "INSERT INTO zz_end VALUES (99)",
)


def comparable(record, name):
    """Without what tells two connectors, or two runs of one, apart."""
    record = json.loads(re.sub(rf"\b{name}\b", "NAME", json.dumps(record)))
    headers = dict(zip(*[iter(record.get("headers", []))] * 2, strict=True))
    value = record["payload"] and json.loads(record["payload"])
    if value:
        body, source = value["payload"], value["payload"]["source"]
        moments = ["ts_ms", "ts_us", "ts_ns"]
        own = ["version", *([*moments, "lsn", "txId", "sequence"] if body["op"] == "r" else [])]
        for holder, fields in ((body, moments), (source, own)):
            holder |= {field: type(holder[field]) for field in fields}
        if body["op"] != "r":  # The commit before may be one that only one of them saw.
            source["sequence"] = json.loads(source["sequence"])[1]
        for row in (body["before"], body["after"]):
            if row and row.get("h"):  # An hstore has no order.
                row["h"] = json.loads(row["h"])
        for image in value["schema"]["fields"][:2]:
            for field in image["fields"]:
                if field["field"] == "ae":  # Debezium forbids a NULL in an array of enums.
                    field["items"]["optional"] = True
    kept = {
        name: text
        for name, text in headers.items()
        if "context" not in name and name not in ("__cutover.id", "__cutover.zeros")
    }
    return {"key": record["key"], "headers": kept, "value": value}


def in_order(records, name):
    """A key's records stay as they came. Those with no key went to any partition."""
    found = [comparable(each, name) for each in records]
    return sorted(found, key=lambda each: each["key"] or str(each["value"]))


def dumped(pipeline, table):
    return [json.loads(line) for line in pipeline.kafka.dump(pipeline.topic(table)).splitlines()]


@pytest.mark.parametrize("decimals, times, more", MODES)
def test_every_field_of_every_record(
    servers, postgres, new_capture, kafka, tmp_path, decimals, times, more
):
    postgres.execute(SETUP)
    settings = {"decimal.handling.mode": decimals, "time.precision.mode": times} | more | EVERYTHING
    capture = new_capture(settings | AS_DEBEZIUM, kafka=kafka, schemas=True)
    capture.catch_up()
    with closing(Pipeline(servers, postgres, tmp_path, settings)) as debezium:
        debezium.await_streaming()
        with Load(postgres.url) as load:
            wait_until(lambda: load.commits > 20, "commits")
        for statement in WORKLOAD:
            postgres.execute(statement)
        capture.catch_up()
        last, offset = debezium.topic("zz_end"), debezium.connect.offset
        wait_until(lambda: offset(debezium.name) and kafka.record_count(last) == 3, "Debezium")
    found = set()
    for table in TABLES:
        ours = in_order(capture.records(table), capture.name)
        theirs = in_order(dumped(debezium, table), debezium.name)
        assert len(ours) == len(theirs) > 1
        for own, other in zip(ours, theirs, strict=True):
            found |= set(differences(own, other, table))
    assert not found, "\n".join(sorted(found))


def differences(ours, theirs, path):
    if isinstance(ours, dict) and isinstance(theirs, dict) and list(ours) == list(theirs):
        for name in ours:
            yield from differences(ours[name], theirs[name], f"{path}.{name}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif ours != theirs or type(ours) is not type(theirs):
        yield f"{path}: ours {ours!r}, Debezium's {theirs!r}"


@pytest.mark.parametrize("keys", [{}, {"key.converter": STRING}])
def test_it_takes_over_debeziums_slot_and_topics(
    servers, postgres, new_capture, kafka, tmp_path, keys
):
    postgres.execute(ACCOUNTS)
    with closing(Pipeline(servers, postgres, tmp_path, keys)) as debezium:
        debezium.await_streaming()
        capture = new_capture(kafka=kafka)
        capture.name = debezium.name
        capture.configure(debezium.config | {"snapshot.mode": "no_data"})
        with Load(postgres.url) as load:
            assert "is in use" in capture.refusal()
            debezium.order("stop")
            later = load.commits + 20
            wait_until(lambda: load.commits > later, "commits")
        assert "after 0 changes" not in capture.catch_up().err
        places = {(each["key"], each["partition"]) for each in capture.records("accounts")}
        assert len(places) == len(dict(places))
        rows = {int(re.findall(r"\d+", key)[-1]) for key, _ in places}
        assert len(rows) == len(places), "the two spell each key alike"
        capture.assert_verified()
