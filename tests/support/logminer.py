"""`cutover capture` on Oracle or its stand-in, as a user with the fewest grants that will do."""

import json

from tests.support.capture import Capture
from tests.support.kafka.pipeline import converters
from tests.support.program import run, run_with_evidence
from tests.support.servers import free_port

VIEWS = "V_$DATABASE V_$THREAD V_$LOG V_$LOGFILE V_$ARCHIVED_LOG V_$ARCHIVE_DEST_STATUS"
VIEWS += " V_$LOGMNR_CONTENTS GV_$TRANSACTION DBA_XS_APPLIED_POLICIES REDACTION_POLICIES"
GRANTS = ["CREATE SESSION", "EXECUTE ON SYS.DBMS_LOGMNR", "EXECUTE ON SYS.DBMS_LOGMNR_D"]
GRANTS += [f"SELECT ON SYS.{view}" for view in VIEWS.split()]
GRANTS += ["SELECT ANY TABLE", "FLASHBACK ANY TABLE"]
ITEMS = "CREATE TABLE ITEMS (ID NUMBER(9) PRIMARY KEY, NAME VARCHAR2(40))"


def new_session(database, **behaviour):
    """Another of the owner's. See journal.Transaction for the behaviours."""
    return database.new_session(**behaviour)


class Miner(Capture):
    """Confluent's connector, or else Debezium's. `grants` replaces the usual ones. `in_pdb` makes
    a local user, who mines in the PDB."""

    def __init__(
        self, database, folder, settings=None, kafka=None, debezium=False, grants=None, in_pdb=False
    ):
        self.database, self.kafka, self.daemons, self.debezium = database, kafka, [], debezium
        self.name = kafka.new_name() if kafka else "shop"
        self.brokers = kafka and kafka.address
        self.folder, self.port = folder, free_port()
        folder.mkdir()
        self.input, self.file = folder / "connector.json", folder / "records.jsonl"
        self.state = folder / "state"
        self.pdb = database.pdb
        self.is_common = bool(self.pdb) and not in_pdb
        self.service = database.root_service if self.is_common else database.service
        self.user = f"{'C##' * self.is_common}MINER_{database.user[-8:]}_{folder.name.upper()}"
        administer = database.administer_root if self.is_common else database.administer
        administer(f'CREATE USER {self.user} IDENTIFIED BY "{database.password}"')
        for grant in self.usual_grants() if grants is None else grants:
            administer(f"GRANT {grant} TO {self.user}{' CONTAINER=ALL' * self.is_common}")
        self.config = converters(False) | (self.envelopes() if debezium else self.flat_rows())
        self.configure(settings or {})

    def usual_grants(self):
        mining = "LOGMINING" if self.database.version >= 12 else "SELECT ANY TRANSACTION"
        return [*GRANTS, mining, *["SET CONTAINER"] * self.is_common]

    def flat_rows(self):
        return {
            "connector.class": "io.confluent.connect.oracle.cdc.OracleCdcSourceConnector",
            "oracle.server": self.database.host,
            "oracle.port": self.database.port,
            "oracle.service.name"
            if self.pdb and not self.is_common
            else "oracle.sid": self.service,
            "oracle.pdb.name": self.pdb or "",
            "oracle.username": self.user,
            "oracle.password": self.database.password,
            "table.inclusion.regex": f"{self.pdb or self.service}[.]{self.database.user}[.][^_].*",
            "table.topic.name.template": "${connectorName}.${tableName}",
            "numeric.mapping": "precision_only",
            "lob.topic.name.template": "",
        }

    def envelopes(self):
        return {
            "connector.class": "io.debezium.connector.oracle.OracleConnector",
            "topic.prefix": self.name,
            "database.hostname": self.database.host,
            "database.port": self.database.port,
            "database.dbname": self.service,
            "database.pdb.name": self.pdb or "",
            "database.user": self.user,
            "database.password": self.database.password,
            "table.include.list": f"{self.database.user}[.][^_].*",
            "skipped.operations": "none",
            "lob.enabled": "false",
            "log.mining.strategy": "hybrid",
        }

    def unset(self, *names):
        self.config = {name: value for name, value in self.config.items() if name not in names}
        self.configure({})

    def attempt(self, *flags, **options):
        return super().attempt(*flags, env=self.database.env, **options)

    def start(self, *flags, **options):
        return super().start(*flags, env=self.database.env, **options)

    def check(self):
        return run("capture", self.input, "--check", env=self.database.env)

    def topic(self, table):
        owner = f"{self.database.user}." if self.debezium else ""
        return f"{self.name}.{owner}{table}"

    def changes(self, table="ITEMS"):
        """Each record's operation and then its columns, in either format as Confluent's."""
        if self.debezium:
            letters = {"c": "I"}
            rows = super().changes(table)
            return [(letters.get(op, op.upper()), *(row or {}).values()) for op, row in rows]
        rows = self.values(table)
        return [(row["op_type"], *(row[n] for n in row if not n.islower())) for row in rows]

    def headers(self, table="ITEMS"):
        pairs = (record.get("headers", []) for record in self.records(table))
        return [dict(zip(each[::2], each[1::2], strict=True)) for each in pairs]

    def position(self):
        return json.loads((self.state / "capture.json").read_text())["state"]["position"]

    def await_streaming(self):
        """Until all that has been committed is delivered, and the position says so."""
        scn = self.database.scn

        def is_past():
            found = json.loads(self.get(f"/connectors/{self.name}/offsets"))["offsets"]
            return any(
                int(item["offset"]["scn"]) > scn and "snapshot" not in item["offset"]
                for item in found
            )

        self.daemons[-1].await_that(is_past, f"SCN {scn}")

    def verify(self, *flags, tables=("ITEMS",)):
        is_running = self.daemons and self.daemons[-1].process.poll() is None
        proof = ["--connect-url", f"http://127.0.0.1:{self.port}"]
        if "--table" not in flags:
            flags += tuple(f"--table={self.database.user}.{table}" for table in tables)
        return run_with_evidence(
            "verify",
            *["--input", self.input, "--db-dsn", self.database.endpoint, *self.log_flags()],
            *(proof if is_running else ["--no-position-check"]),
            *["--safety-margin-seconds", 0, *flags],
            env=self.database.env,
        )

    def assert_verified(self, *tables, ignored=()):
        flags = [f"--ignore-column={name}" for name in ignored]
        outcome = self.verify("--show-values", *flags, tables=tables or ("ITEMS",))
        assert outcome.evidence and outcome.result == "PASS", outcome.out + outcome.err
        return outcome

    def close(self):
        for daemon in self.daemons:
            daemon.kill()
