import json
import stat

import pytest

PASSWORD = "canary p@ss/w:rd"


@pytest.fixture
def login(postgres):
    """The fields of a user who needs a password."""
    user = f"reader_{postgres.name}"
    postgres.execute(f"CREATE USER {user} PASSWORD '{PASSWORD}'")
    postgres.execute(f"CREATE TABLE t AS SELECT 1 id; GRANT SELECT ON t TO {user}")
    return (
        f"--host 127.0.0.1 --port {postgres.server.port} --user {user} --database {postgres.name}"
    )


def test_life_of_a_connection(desk, login):
    desk.succeed(f"connections add -c db Postgres {login} --password '{PASSWORD}'")
    path = desk.home / "db.connection.json"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text())["password"] == PASSWORD
    assert desk.succeed("connections list").out.split() == (
        ["Connection", "Name:", "db", "Source", "Type:", "Postgres"]
    )
    assert json.loads(desk.succeed("connections describe -c db -f json").out)["password"] == "***"
    assert "canary" not in desk.succeed("connections describe -c db").out
    assert "did you mean db?" in desk.refusal("query -c dbb -q 'SELECT 1'")
    desk.succeed("connections delete -c db")
    assert not path.exists()
    assert "cannot delete" in desk.refusal("connections delete -c db")


def test_the_default_home_is_made(desk, login):
    home = {"PSO_DV_CONN_HOME": "", "HOME": desk.folder}
    desk.succeed(f"connections add -c db Postgres {login} --password '{PASSWORD}'", home)
    assert (desk.folder / ".config/google-pso-data-validator/db.connection.json").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("Postgres {} --password 'canary wrong'", "nothing was saved"),
        ("Postgres {} --project-id p", "has no field project_id"),
        ("Teradata {}", "ODBC --connection-string"),
        ("Teradata --user-name u --logmech LDAP", "ODBC --connection-string"),
        ("FileSystem --file-path a.orc --file-type orc", "--file-type csv"),
        ("Oracle {} --protocol TCPS", "tnsnames.ora"),
        ("Raw -j '[1]'", "source_type"),
    ],
)
def test_what_cannot_connect_is_not_saved(desk, login, fields, message):
    said = desk.refusal(f"connections add -c db {fields.format(login)}")
    assert message in said and "canary" not in said
    assert not list(desk.home.iterdir())


def test_a_name_cannot_leave_the_folder(desk, login):
    assert "hold a /" in desk.refusal(f"connections add -c ../db Postgres {login}")


def test_raw_url_with_a_schema(desk, postgres):
    postgres.execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 7 id")
    url = postgres.url.replace("postgresql:", "postgresql+psycopg2:").replace("@", ":canary@")
    fields = json.dumps({"source_type": "Postgres", "url": url, "schema": "s"})
    desk.succeed(f"connections add -c db Raw --json '{fields}'")
    assert desk.succeed("query -c db -q 'SELECT id FROM t'").out == "[(7,)]\n"
    assert "canary" not in desk.succeed("connections describe -c db").out


def test_secret_manager(desk, cloud, login):
    cloud.secrets["vault", "db-password"] = PASSWORD
    add = f"connections add -sm GCP -sm-prj-id vault -c db Postgres {login} --password db-password"
    desk.succeed(add)
    assert "canary" not in (desk.home / "db.connection.json").read_text()
    assert desk.succeed("query -c db -q 'SELECT id FROM t'").out == "[(1,)]\n"
    cloud.secrets["vault", "db-password"] = 403
    assert "refused to look up password" in desk.refusal("query -c db -q 'SELECT 1'")


def test_a_home_in_cloud_storage(desk, cloud, login):
    desk.env["PSO_DV_CONN_HOME"] = "gs://bucket/dvt"
    for name in "abc":
        desk.succeed(f"connections add -c {name} Postgres {login} --password '{PASSWORD}'")
    desk.succeed("connections delete -c b")
    assert sorted(name for _, name in cloud.objects) == [f"dvt/{n}.connection.json" for n in "ac"]
    assert desk.succeed("connections list").out.count("Postgres") == 2
    assert "PASS" in desk.succeed("diff a c --table t --source-where true").out
    assert "are the same table" in desk.ours("diff a c --table t").out


def test_a_saved_name_is_an_endpoint_unless_a_file_has_it(desk, login):
    desk.succeed(f"connections add -c db Postgres {login} --password '{PASSWORD}'")
    (desk.folder / "t.csv").write_text("id\n1\n")
    desk.succeed("diff db t.csv --table t --output evidence.json")
    assert "canary" not in (desk.folder / "evidence.json").read_text()
    (desk.folder / "db").write_text("id\n2\n")
    assert desk.ours("diff db t.csv").code == 1


def test_query_cannot_write(desk, pg):
    pg.execute("CREATE SEQUENCE s")
    assert "read-only" in desk.refusal("query -c pg -q \"SELECT nextval('s')\"")
