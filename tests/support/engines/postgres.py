import itertools
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.errors import ObjectInUse, QueryCanceled

from tests.support.engines import Database, create_statement, quoted
from tests.support.servers import Server

TYPES = {
    "integer": "bigint",
    "decimal": "numeric(38,9)",
    "float": "float8",
    "text": "varchar(200)",
    "long_text": "text",
    "bytes": "bytea",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
}
# The folder that holds bin/postgres, to test against it instead of Debian's.
OTHER_POSTGRES = os.environ.get("CUTOVER_TEST_POSTGRES")
IS_POOLED = os.environ.get("CUTOVER_TEST_PGBOUNCER") == "1"


def postgres_program(name):
    if OTHER_POSTGRES:
        return Path(OTHER_POSTGRES, "bin", name)
    folders = Path("/usr/lib/postgresql").glob("*/bin")
    return max(folders, key=lambda folder: int(folder.parent.name)) / name


class PostgresServer(Server):
    """Trusts the user postgres; any other gives a password."""

    stop_signal = signal.SIGINT
    settings = {
        "listen_addresses": "127.0.0.1",
        "unix_socket_directories": "",
        "fsync": "off",
        "full_page_writes": "off",
        "autovacuum": "off",
        "wal_level": "logical",
        "max_replication_slots": 40,
        "max_wal_senders": 40,
        "timezone": "UTC",
    }

    def __init__(self):
        super().__init__(user_if_root="postgres")
        self.data = self.folder / "data"
        self.numbers = itertools.count()
        initdb = [postgres_program("initdb"), "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8"]
        subprocess.run(
            [*initdb, "--no-sync", self.data],
            user=self.user,
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        (self.data / "pg_hba.conf").write_text(
            "host all,replication postgres 127.0.0.1/32 trust\n"
            "host all,replication all 127.0.0.1/32 scram-sha-256\n"
        )
        self.start()

    def start(self):
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        probe = [postgres_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        self.launch(
            [postgres_program("postgres"), "-D", self.data, "-p", self.port, *flags],
            lambda: subprocess.run(probe).returncode == 0,
        )

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test{next(self.numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return name

    def drop_database(self, name):
        """Saves 7 MB of disk. A database stays if it has a subscription or an active slot, or if
        some session is blocked in a write, which the server would wait out."""
        connection = psycopg.connect(self.url(), autocommit=True, options="-cstatement_timeout=10s")
        with connection, suppress(ObjectInUse, QueryCanceled):
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


class PgBouncer(Server):
    """Pools by transaction, so a client's next transaction may be in another session."""

    stop_signal = signal.SIGKILL

    def __init__(self, postgres):
        super().__init__(user_if_root="postgres")
        (self.folder / "users").write_text('"postgres" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = trust\nauth_file = users\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        self.launch(["/usr/sbin/pgbouncer", "pgbouncer.ini"])


def pooler(servers):
    if PgBouncer not in servers.running:
        servers.running[PgBouncer] = PgBouncer(servers.get(PostgresServer))
    return servers.running[PgBouncer]


class Postgres(Database):
    def __init__(self, servers, folder, options=""):
        super().__init__(servers, folder)
        self.server = servers.get(PostgresServer)
        self.name = self.server.new_database(options)
        self.endpoint = self.url = self.server.url(self.name)
        if IS_POOLED:
            self.endpoint = self.url.replace(f":{self.server.port}/", f":{pooler(servers).port}/")
        self.connect()

    def connect(self):
        self.connection = psycopg.connect(self.url, autocommit=True)

    def execute(self, sql, parameters=None):
        cursor = self.connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None

    def create(self, table, columns, rows, key=()):
        self.execute(create_statement(table, columns, key, TYPES))
        with self.connection.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def run_script(self, path):
        psql = [postgres_program("psql"), "-qX", "-v", "ON_ERROR_STOP=1", "-f", path, self.url]
        subprocess.run(psql, check=True, stdout=subprocess.DEVNULL)

    def close(self):
        self.connection.close()
        self.server.drop_database(self.name)


ENGINES = {"postgres": Postgres}
