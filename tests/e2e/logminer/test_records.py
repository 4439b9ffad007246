"""What the records hold, under each connector's settings."""

import json
import time

import pytest

from tests.e2e.verify.records import precise
from tests.support.kafka.pipeline import converters

EVERY_TYPE = """CREATE TABLE T (ID NUMBER(9) PRIMARY KEY, TINY NUMBER(2), HUGE NUMBER(19),
    ROUND NUMBER(3,-2), COST NUMBER(12,2), FREE NUMBER, LOOSE FLOAT, F BINARY_FLOAT,
    D BINARY_DOUBLE, DAY DATE, T0 TIMESTAMP(0), T9 TIMESTAMP(9), TZ TIMESTAMP WITH TIME ZONE,
    LTZ TIMESTAMP WITH LOCAL TIME ZONE, YM INTERVAL YEAR TO MONTH, DS INTERVAL DAY TO SECOND,
    CODE CHAR(4), "odd, 'name'" VARCHAR2(99), NAT NVARCHAR2(99), BYTES RAW(9))"""
VALUES = [
    """-99, 9999999999999999999, 99900, -0.25, 0.000001, 1.5, 0.1f, 1e300d,
    TIMESTAMP '2031-05-06 07:08:09', TIMESTAMP '2031-05-06 07:08:09',
    TIMESTAMP '1969-12-31 23:59:59.123456789', TIMESTAMP '2031-05-06 01:00:00.0 +05:30',
    TIMESTAMP '2031-05-06 01:00:00.5 -03:00', TO_YMINTERVAL('-2-3'), TO_DSINTERVAL('-1 02:00:00.5'),
    'ab', 'Jo''s, "x" and || (\\ \n where', N'café \\ '' 😀😀😀', HEXTORAW('00FF')""",
    """0, -1, 0, 0.5, 1e100, -0.125, BINARY_FLOAT_NAN, -BINARY_DOUBLE_INFINITY, DATE '-0044-03-15',
    TIMESTAMP '9999-12-31 23:59:59', TIMESTAMP '2000-02-29 00:00:00', NULL, NULL,
    TO_YMINTERVAL('0-0'), TO_DSINTERVAL('0 00:00:00'), ' ', 'NULL', N'a', HEXTORAW('00')""",
    ", ".join(["NULL"] * 19),
]
PRODUCT = "CREATE TABLE LINES (B VARCHAR2(9), A NUMBER(4), N NUMBER(4), PRIMARY KEY (A, B))"
ANY_LOSS = {"cutover.lossy.columns": ".*"}
MAPPINGS = ["none", "precision_only", "best_fit", "best_fit_or_double", "best_fit_or_string"]


@pytest.mark.parametrize(
    "settings",
    [{"numeric.mapping": mapping} for mapping in MAPPINGS]
    + [{"oracle.date.mapping": "timestamp"} | converters(True)]
    + [
        {"decimal.handling.mode": mode, "interval.handling.mode": "numeric"}
        for mode in ("precise", "string")
    ]
    + [{"decimal.handling.mode": "double", "interval.handling.mode": "string"} | converters(True)],
    ids=lambda settings: next(iter(settings.values())),
)
def test_the_stream_and_the_snapshot_agree_on_every_type(oracle, new_miner, settings):
    """One connector sees the table made and filled; the other finds it there."""
    debezium = "decimal.handling.mode" in settings
    settings = settings | ANY_LOSS
    streaming = new_miner(settings, debezium=debezium)
    streaming.catch_up()
    oracle.execute(EVERY_TYPE, *(f"INSERT INTO T VALUES ({k}, {v})" for k, v in enumerate(VALUES)))
    oracle.execute("UPDATE T SET TINY = TINY")
    reading = new_miner(settings, debezium=debezium)

    def rows(miner):
        miner.catch_up()
        miner.assert_verified("T")
        values = miner.values("T")
        schemas = [each.get("schema") for each in values]
        values = [each.get("payload", each) for each in values]
        images = [each.get("after", each) for each in values]
        return schemas, [
            {n: row[n] for n in row if n == "odd, 'name'" or n.isupper()} for row in images
        ]

    (streamed_schemas, streamed), (read_schemas, read) = rows(streaming), rows(reading)
    assert streamed == read * 2 and streamed_schemas == read_schemas * 2


@pytest.mark.parametrize(
    "mapping, types",
    [
        ("none", "bytes bytes bytes bytes bytes bytes double"),
        ("precision_only", "int32 int8 bytes bytes bytes bytes double"),
        ("best_fit_or_decimal", "int32 int8 bytes int32 double double double"),
        ("best_fit_or_double", "int32 int8 double int32 double double double"),
        ("best_fit_or_string", "int32 int8 string int32 double double double"),
    ],
)
def test_numeric_mappings(oracle, new_miner, mapping, types):
    oracle.execute(EVERY_TYPE, f"INSERT INTO T VALUES (1, {VALUES[0]})")
    miner = new_miner({"numeric.mapping": mapping} | ANY_LOSS | converters(True))
    miner.catch_up()
    (value,) = miner.values("T")
    fields, row = value["schema"]["fields"], value["payload"]
    assert [field["type"] for field in fields[:7]] == types.split()
    assert [field["optional"] for field in fields[:2]] == [False, True]
    assert not {"F", "D", "YM", "DS"} & set(row)
    assert (row["DAY"], row["T9"], row["TZ"]) == (22405, -877, 1935775800000)
    if mapping == "none":
        assert row["COST"] == precise("-0.25", 2)
        assert fields[5]["parameters"] == {"scale": "127", "connect.decimal.precision": "38"}


def test_confluents_default_record(oracle, miner):
    oracle.session.execute("INSERT INTO ITEMS VALUES (7, 'x')")
    made, committed = oracle.instance.scn, oracle.execute()
    miner.catch_up()
    ((record,), (row,)) = miner.records("ITEMS"), miner.values("ITEMS")
    assert list(row) == [
        "ID",
        "NAME",
        "table",
        "scn",
        "op_type",
        "op_ts",
        "current_ts",
        "row_id",
        "username",
    ]
    assert (record["key"], row["scn"], row["username"]) == ("7", str(made), oracle.user)
    assert row["row_id"] == oracle.query("SELECT ROWIDTOCHAR(ROWID) FROM ITEMS")[0][0]
    assert abs(int(row["op_ts"]) / 1000 - time.time()) < 600
    assert miner.headers()[0]["cdc.commit_scn"] == str(committed)


def test_verify_is_exact_at_a_past_scn(oracle, miner):
    """The second change was made before the point, and committed after it."""
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'x')")
    oracle.session.execute("DELETE FROM ITEMS")
    point = oracle.instance.commit()
    oracle.execute()
    miner.catch_up()
    outcome = miner.verify("--check-scn", point)
    assert (outcome.result, outcome.table["target"]["rows"]) == ("PASS", 1)


def test_the_output_fields(oracle, new_miner):
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'old')")
    miner = new_miner(
        {
            "output.table.name.field": "",
            "output.scn.field": "meta.scn",
            "output.commit.scn.field": "meta.commit.scn",
            "output.op.type.field": "header:op",
            "output.op.type.update.value": "changed",
            "output.op.ts.field": "",
            "output.current.ts.field": "",
            "output.row.id.field": "header:rowid",
            "output.username.field": "",
            "output.redo.field": "redo",
            "output.undo.field": "undo",
            "output.before.state.field": "before",
        }
    )
    miner.catch_up()
    committed = oracle.execute("UPDATE ITEMS SET NAME = 'new'")
    miner.catch_up()
    (read, updated), headers = miner.values("ITEMS"), miner.headers()
    assert list(read) == ["ID", "NAME", "meta", "redo", "undo"] and read["redo"] is None
    assert updated["before"] == {"ID": 1, "NAME": "old"}
    assert updated["meta"]["commit"] == {"scn": str(committed)}
    assert updated["redo"].endswith(f"""'old' and ROWID = '{headers[1]["rowid"]}';""")
    assert """set "NAME" = 'old'""" in updated["undo"]
    assert [(each["op"], "rowid" in each) for each in headers] == [("R", False), ("changed", True)]
    miner.assert_verified()


@pytest.mark.parametrize(
    "template, single, double",
    [
        ("${primaryKeyStructOrValue}", 1, {"A": 2, "B": "x"}),
        ("${primaryKeyStruct}", {"ID": 1}, {"A": 2, "B": "x"}),
        ("${primaryKey}", "1", "2_x"),
    ],
)
def test_key_templates(oracle, new_miner, template, single, double):
    oracle.execute(
        PRODUCT, "INSERT INTO LINES VALUES ('x', 2, 3)", "INSERT INTO ITEMS VALUES (1, 'x')"
    )
    miner = new_miner({"key.template": template})
    miner.catch_up()
    assert [json.loads(miner.records(t)[0]["key"]) for t in ("ITEMS", "LINES")] == [single, double]


def test_two_rows_never_get_one_joined_key(oracle, new_miner):
    oracle.execute(
        "CREATE TABLE PAIRS (A VARCHAR2(9), B VARCHAR2(9), PRIMARY KEY (A, B))",
        PRODUCT,
        "INSERT INTO LINES VALUES ('x_y', 2, 3)",
    )
    miner = new_miner({"key.template": "${primaryKey}"})
    miner.catch_up()
    assert json.loads(miner.records("LINES")[0]["key"]) == "2_x_y"
    oracle.execute("INSERT INTO PAIRS VALUES ('a_b', 'c')", "INSERT INTO PAIRS VALUES ('a', 'b_c')")
    outcome = miner.attempt()
    assert (outcome.code, "${primaryKeyStruct}" in outcome.err) == (2, True), outcome.err
    assert not miner.records("PAIRS")


def test_the_string_converter(oracle, new_miner):
    oracle.execute(PRODUCT, "INSERT INTO LINES VALUES ('x', 2, 3)")
    miner = new_miner({"key.converter": "org.apache.kafka.connect.storage.StringConverter"})
    miner.catch_up()
    assert miner.records("LINES")[0]["key"] == "Struct{A=2,B=x}"


@pytest.mark.parametrize(
    "tombstones, expected", [("false", "I1 D1 -1 I2 D2"), ("true", "I1 -1 -1 I2 -2")]
)
def test_deletes_and_key_changes(oracle, new_miner, tombstones, expected):
    miner = new_miner({"emit.tombstone.on.delete": tombstones})
    miner.catch_up()
    oracle.execute(
        "INSERT INTO ITEMS VALUES (1, 'x')", "UPDATE ITEMS SET ID = 2", "DELETE FROM ITEMS"
    )
    miner.catch_up()
    records = miner.records("ITEMS")
    operations = [json.loads(r["payload"])["op_type"] if r["payload"] else "-" for r in records]
    assert [op + r["key"] for op, r in zip(operations, records, strict=True)] == expected.split()
    assert all("cdc.commit_scn" in each for each in miner.headers())
    miner.assert_verified()


@pytest.mark.parametrize("debezium", [False, True])
def test_a_table_with_no_key(oracle, new_miner, debezium):
    oracle.execute("CREATE TABLE T (N NUMBER(3))", *["INSERT INTO T VALUES (1)"] * 2)
    miner = new_miner({"output.before.state.field": "before"}, debezium=debezium)
    miner.catch_up()
    oracle.execute(*["INSERT INTO T VALUES (2)"] * 2, "DELETE FROM T WHERE N = 1 AND ROWNUM = 1")
    oracle.execute("UPDATE T SET N = 3 WHERE N = 2 AND ROWNUM = 1")
    miner.catch_up()
    assert miner.assert_verified("T").table["target"]["rows"] == 3


def test_debeziums_source(oracle, new_miner):
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'x')", "INSERT INTO ITEMS VALUES (2, 'x')")
    miner = new_miner({"column.exclude.list": ".*[.]NAME"}, debezium=True)
    miner.catch_up()
    oracle.session.execute("DELETE FROM ITEMS WHERE ID = 1")
    made, committed = oracle.instance.scn, oracle.execute()
    miner.catch_up()
    first, last, deleted = (each["source"] for each in miner.values("ITEMS"))
    assert miner.changes() == [("R", 1), ("R", 2), ("D", 1)]
    assert [first["snapshot"][:5], last["snapshot"][:4]] == ["first", "last"]
    assert (deleted["scn"], deleted["commit_scn"]) == (str(made), str(committed))
    assert (deleted["db"], deleted["schema"]) == (oracle.service, oracle.user)
    assert (deleted["txId"], deleted["redo_sql"]) == ("0100000003000000", None)
    assert miner.records("ITEMS")[-1]["payload"] is None


@pytest.mark.parametrize("version", [11, 23])
def test_the_redo_topic(oracle, new_miner, version):
    oracle.instance.version = version
    oracle.execute('CREATE TABLE "_OTHER" (N NUMBER)')
    miner = new_miner({"redo.log.topic.name": "${connectorName}.redo", "start.from": "current"})
    miner.catch_up()
    slow = oracle.session
    oracle.execute('INSERT INTO "_OTHER" VALUES (1)')
    slow.execute("INSERT INTO ITEMS VALUES (1, 'x')")
    miner.catch_up()
    committed = oracle.execute()
    miner.catch_up()
    inserted, commit = miner.values("redo")
    assert [inserted["OPERATION"], commit["OPERATION"], commit["SCN"]] == [
        "INSERT",
        "COMMIT",
        committed,
    ]
    assert inserted["SQL_REDO"].endswith("""("ID","NAME") values ('1','x');""")
    assert (inserted["CSF"], inserted["THREAD_NUM"], inserted["XID"]) == (False, 1, commit["XID"])
    assert list(inserted)[::33] == ["SCN", "SEQUENCE_NUM", "CON_ID"]
    assert miner.changes() == [("I", 1, "x")]


def test_only_the_redo_topic(oracle, new_miner):
    oracle.execute("INSERT INTO ITEMS VALUES (1, 'x')")
    miner = new_miner({"table.topic.name.template": ""})
    miner.catch_up()
    oracle.execute("DELETE FROM ITEMS", "TRUNCATE TABLE ITEMS")
    miner.catch_up()
    topics = {json.loads(line)["topic"] for line in miner.file.read_text().splitlines()}
    assert topics == {f"shop-{oracle.service}-redo-log"}


@pytest.mark.parametrize("debezium", [False, True])
def test_heartbeats(oracle, new_miner, debezium):
    miner = new_miner({"heartbeat.interval.ms": 10}, debezium=debezium)
    daemon = miner.start()
    topic = "__debezium-heartbeat.shop" if debezium else f"shop-{oracle.service}-heartbeat-topic"
    daemon.await_that(
        lambda: miner.file.exists() and miner.file.read_text().count(topic) > 1, topic
    )
