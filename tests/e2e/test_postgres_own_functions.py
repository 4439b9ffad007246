"""A database's own function is chosen over a built-in one that fits its arguments less well."""

import pytest

from tests.support.program import diff

SCHEMA = """
CREATE TYPE pair AS (a text, b int);
CREATE FUNCTION format(text, pair) RETURNS text LANGUAGE sql AS $$SELECT (1 / ($2.b * 0))::text$$;
CREATE FUNCTION format(text, name, name) RETURNS text LANGUAGE sql AS $$SELECT 'wrong'$$;
CREATE FUNCTION concat(pair) RETURNS text LANGUAGE sql AS $$SELECT 'same'$$;
CREATE FUNCTION num_nulls(pair) RETURNS int LANGUAGE sql AS $$SELECT 1$$;
CREATE TABLE t (p pair);
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$;
INSERT INTO t SELECT ROW(string_agg(md5(n::text), ''), 0)::pair FROM generate_series(1, 5000) n
"""


@pytest.mark.parametrize("engine", ["postgres", "odbc-postgres"])
def test_they_change_neither_the_verdict_nor_the_repair(engine, new_database, tmp_path):
    source, target = new_database(engine), new_database(engine)
    for database, number in ((source, 1), (target, 2)):
        database.execute(SCHEMA)
        database.execute(f"INSERT INTO t VALUES (ROW('x', {number}))")
        database.execute("CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION skip()")
    outcome = diff(source, target, "--memory", "64M", "--repair", tmp_path / "fix.sql")
    assert outcome.counts == {"missing": 1, "extra": 1}, outcome.out
    target.run_script(tmp_path / "fix.sql")
    assert target.execute("SELECT (p).b FROM t ORDER BY 1") == [(0,), (1,)]
