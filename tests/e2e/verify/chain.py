"""Records made by hand, a copy of the source's table as of any SCN, and a target behind `apply`."""

import json
import time

from tests.e2e.verify.records import DEBEZIUM_ORACLE, committed
from tests.support.apply import apply

TOPIC = "cdc.APP.T"
CONFIG = DEBEZIUM_ORACLE | {"topic.prefix": "cdc", "skipped.operations": "none"}


class Chain:
    """APP.T (id, v). Each change commits at an SCN of its own."""

    def __init__(self, log, new_database, folder, key=("id",)):
        self.log, self.key, self.state = log, key, folder / "state"
        self.source, self.target = new_database("sqlite"), new_database("sqlite")
        for database in (self.source, self.target):
            database.create("t", {"id": "integer", "v": "text"}, [], key)
        self.scn, self.rows, self.history, self.age = 0, {}, {0: {}}, 0

    def send(self, op, row, before=None, partition=None):
        self.scn += 1
        self.history[self.scn] = dict(self.rows)
        made = int((time.time() - self.age) * 1000)
        source = committed(self.scn, schema="APP", table="T", ts_ms=made, event_index=0)
        partition = partition if partition is not None else row["id"] % 3 if row else 0
        key = "id" if self.key else None
        return self.log.change(op, row, source, key, before, topic=TOPIC, partition=partition)

    def put(self, key, text, **place):
        before = {"id": key, "v": self.rows[key]} if key in self.rows else None
        self.rows[key] = text
        return self.send("u" if before else "c", {"id": key, "v": text}, before, **place)

    def delete(self, key, **place):
        return self.send("d", {"id": key, "v": self.rows.pop(key)}, **place)

    def truncate(self):
        self.rows.clear()
        return self.send("t", None)

    def apply(self, *flags):
        self.log.path.write_bytes(b"".join(self.log.lines))
        self.log.input.write_text(json.dumps(CONFIG))
        apply(self.target, "--input", self.log.input, "--records", self.log.path, *flags)

    def skip(self, key, offset):
        """The flag that has `apply` pass over that record of the key."""
        return "--skip", f"{TOPIC}:{key % 3}:{offset}"

    def show(self, scn):
        self.source.execute("DELETE FROM t")
        rows = ", ".join(f"({key}, '{text}')" for key, text in self.history[scn].items())
        if rows:
            self.source.execute(f"INSERT INTO t (id, v) VALUES {rows}")

    def verify(self, *flags, scn=None, target=True, stored=False, config=None, shows=True):
        scn = self.scn if scn is None else scn
        if shows:
            self.show(scn)
        flags += ("--target", self.target.endpoint) if target else ()
        flags += ("--state", self.state) if stored else ()
        own = ("--table", "APP.T", "--check-scn", scn)
        return self.log.verify(self.source, *own, *flags, config=CONFIG | (config or {}))

    def expire(self):
        """Drops every record so far, as retention does."""
        self.log.lines.clear()
