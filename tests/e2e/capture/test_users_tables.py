"""Tables that the user made stay equal, and stop the run only where the user must choose."""

from contextlib import closing

import pytest

from tests.support.replica import Replica

pytestmark = pytest.mark.slow
KEYED = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
KEYLESS = """CREATE TABLE u (n int, j json); ALTER TABLE u REPLICA IDENTITY FULL;
    INSERT INTO u VALUES (1, '{}'), (1, '{}'), (NULL, NULL)"""


@pytest.fixture
def replica(new_capture, new_database):
    with closing(Replica(new_capture(schemas=True), new_database("postgres"))) as made:
        yield made


def assert_equal(replica, tables):
    assert not replica.catch_up()
    assert replica.differences(tables) == {}


@pytest.mark.parametrize("mode", ["initial", "no_data"])
def test_a_target_that_was_loaded_from_a_dump(replica, mode):
    replica.capture.configure({"snapshot.mode": mode})
    for database in replica.source, replica.target:
        database.execute(f"{KEYED}; {KEYLESS}")
    assert_equal(replica, "tu")
    replica.source.execute("DELETE FROM t WHERE id = 1; DELETE FROM u WHERE n IS NULL")
    assert_equal(replica, "tu")
    replica.source.execute("TRUNCATE t, u; INSERT INTO t VALUES (3, 'c')")
    assert_equal(replica, "tu")


def test_a_row_of_the_users_in_a_table_with_no_key_is_not_deleted(replica):
    replica.source.execute(KEYLESS)
    replica.target.execute(f"{KEYLESS}, (8, NULL)")
    assert "--other-rows delete" in replica.catch_up()
    assert replica.target.execute("SELECT count(*) FROM u") == [(4,)]


@pytest.mark.parametrize(
    ("kind", "plain", "unusual", "name", "value"),
    [
        ("numeric(9,2)", "1.25", "NaN", "decimal.handling.mode", "string"),
        ("int[]", "{1}", "{{1},{2}}", "cutover.string.types", "array"),
        ("timetz", "10:00+00", "10:00+02", "cutover.string.types", "timetz"),
        ("varbit", "", "001", "cutover.string.types", "varbit"),
        ("interval", "1 hour", "1 mon", "interval.handling.mode", "string"),
    ],
)
def test_a_setting_that_capture_advises_is_no_retype(replica, kind, plain, unusual, name, value):
    replica.source.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})")
    replica.copy_schema()
    replica.source.execute(f"INSERT INTO t VALUES (1, '{plain}')")
    assert_equal(replica, "t")
    replica.source.execute(f"INSERT INTO t VALUES (2, '{unusual}')")
    assert f"{name}={value}" in replica.catch_up()
    replica.capture.configure({name: value})
    replica.capture.catch_up("--resnapshot", "public.t")
    assert_equal(replica, "t")


@pytest.mark.parametrize("column", ["c int", "c int DEFAULT 7"])
@pytest.mark.parametrize("kind", ["partitions", "inheritance"])
def test_a_column_is_added_to_tables_that_inherit_it(replica, kind, column):
    children = {
        "partitions": """CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
            CREATE TABLE u PARTITION OF t FOR VALUES IN (1);
            CREATE TABLE w PARTITION OF t DEFAULT""",
        "inheritance": """CREATE TABLE t (id int PRIMARY KEY);
            CREATE TABLE u (PRIMARY KEY (id)) INHERITS (t);
            CREATE TABLE w (LIKE t INCLUDING ALL)""",
    }
    replica.source.execute(f"{children[kind]}; INSERT INTO u VALUES (1); INSERT INTO w VALUES (2)")
    replica.copy_schema()
    assert_equal(replica, "tuw")
    replica.source.execute(f"ALTER TABLE t ADD {column}; INSERT INTO t VALUES (3, 3)")
    assert_equal(replica, "tuw")


@pytest.mark.parametrize("removal", ["DROP v", "RENAME v TO w"])
@pytest.mark.parametrize("change", ["", "UPDATE t SET v = 'new' WHERE id = 1"])
def test_a_new_column_does_not_take_an_old_ones_values(replica, removal, change):
    replica.source.execute(KEYED)
    replica.copy_schema()
    assert_equal(replica, "t")
    replica.source.execute(f"ALTER TABLE t {removal}")
    assert_equal(replica, "t")
    replica.source.execute(f"ALTER TABLE t ADD v text; {change}")
    for _ in range(2):
        said = replica.catch_up()
        assert "the values of an earlier one" in said
    replica.target.execute(said[said.index("ALTER TABLE") :])
    assert_equal(replica, "t")
