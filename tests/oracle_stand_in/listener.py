"""Serves driver.c on loopback. A message, either way, is a count and then that many fields, each
a length (-1 for NULL) and its bytes. A reply starts with an ORA number, 0 for success."""

import contextlib
import itertools
import re
import socketserver
import struct
import threading
import traceback

from . import values as v
from .instance import Instance
from .session import Session
from .values import OraError

# SQL data types of ODBC.
SQL_TYPES = {"CHAR": 1, "NCHAR": -8, "VARCHAR2": 12, "NVARCHAR2": -9, "CLOB": -1, "NCLOB": -10}
SQL_TYPES |= {"LONG": -1, "RAW": -3, "BLOB": -4, "LONG RAW": -4, "BINARY_FLOAT": 7, "NULL": 12}
SQL_TYPES |= {"BINARY_DOUBLE": 8, "FLOAT": 6, "NUMBER": 3, "ROWID": 12}
SQL_TYPES |= dict.fromkeys(v.FAMILIES["moment"], 93)
ENDS_THE_SESSION = (28, 1012, 1089, 1092, 2396, 3113, 3114, 3135)


def description(name, kind):
    if kind.name not in SQL_TYPES:
        raise OraError(932, f"inconsistent datatypes: the driver cannot fetch {kind.name}")
    sql_type = 6 if kind == v.NUMBER else SQL_TYPES[kind.name]
    size = 2**31 - 1 if kind.name in v.LARGE else kind.length or kind.precision or 4000
    type_name = "VARCHAR2" if kind == v.NULL else kind.name
    return [name, type_name, sql_type, size, kind.scale or 0]


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    session, is_lost, encoding = None, False, "ascii"

    def handle(self):
        self.cursors = {}
        with contextlib.suppress(ConnectionError):  # the program may be killed
            self.serve()

    def serve(self):
        while head := self.rfile.read(4):
            action, *fields = [self.field() for _ in range(struct.unpack("i", head)[0])]
            try:
                if self.is_lost:
                    raise OraError(3114, "not connected to ORACLE")
                with self.working() if self.session else contextlib.nullcontext():
                    reply = [0, *getattr(self, action)(*fields)]
            except OraError as error:
                self.is_lost |= error.code in ENDS_THE_SESSION
                reply = [error.code, str(error)]
            except Exception:
                reply = [600, "ORA-00600: internal error: " + traceback.format_exc()[-900:]]
            self.wfile.write(self.message(reply))

    @contextlib.contextmanager
    def working(self):
        with self.session.instance.lock:
            self.session.is_active = True
            try:
                yield
            finally:
                self.session.is_active = False

    def message(self, reply):
        return struct.pack("i", len(reply)) + b"".join(map(self.packed, reply))

    def field(self):
        (length,) = struct.unpack("i", self.rfile.read(4))
        return None if length < 0 else self.rfile.read(length).decode(errors="replace")

    def packed(self, field):
        if field is None:
            return struct.pack("i", -1)
        if not isinstance(field, bytes):
            field = str(field).encode(self.encoding, "replace")
        return struct.pack("i", len(field)) + field

    def login(self, text, nls_lang):
        """Braces quote nothing, as in Oracle's driver."""
        pairs = (part.partition("=") for part in text.split(";") if part)
        settings = {name.upper(): setting for name, _, setting in pairs}
        instance = self.server.resolve(settings.get("DBQ", ""))
        instance.logins.append(settings)
        if cue := instance.take_cue("LOGIN"):
            raise OraError(cue.action)
        user, password = settings.get("UID", ""), settings.get("PWD")
        if user == "/":
            user, password = self.server.wallet.get(settings["DBQ"], ("", ""))
        user = user.strip('"') if user.startswith('"') else user.upper()
        if instance.passwords.get(user) != password:
            raise OraError(1017, "invalid username/password; logon denied")
        if not instance.has(user, "CREATE SESSION"):
            raise OraError(1045, f"user {user} lacks CREATE SESSION privilege; logon denied")
        if (nls_lang or "").endswith(".AL32UTF8") and not instance.ignores_nls_lang:
            self.encoding = "utf-8"
        self.session = Session(instance, user)
        with instance.lock:
            instance.sessions.append(self.session)
            self.session.sid = len(instance.sessions)
        return [f"{instance.version}.00.0000"]

    def act(self, cue):
        if not callable(cue.action):
            raise OraError(cue.action)
        cue.action()

    def execute(self, cursor, sql, *parameters):
        self.session.instance.statements.append((sql, parameters))
        cue = self.session.instance.take_cue(sql)
        if cue and cue.after_rows is None:
            self.act(cue)
            cue = None
        columns, run = self.session.prepare(sql, parameters)
        reply = [field for column in columns or [] for field in description(*column)]
        result = run()
        if columns:
            self.cursors[cursor] = (columns, self.cued(result, cue))
        return reply

    def cued(self, rows, cue):
        """Gives None before the cue, so that the rows so far are delivered first."""
        if cue:
            yield from rows[: cue.after_rows]
            yield from [None] if cue.after_rows else []
            self.act(cue)
        yield from rows[cue.after_rows if cue else 0 :]

    def fetch(self, cursor, count):
        columns, rows = self.cursors[cursor]
        found = list(itertools.takewhile(bool, itertools.islice(rows, int(count))))
        if not found:
            found = list(itertools.islice(rows, 1))
        return [self.cell(*pair) for row in found for pair in zip(row, columns, strict=True)]

    def cell(self, value, column):
        """A value that the statement did not turn into text loses what Oracle's driver loses."""
        kind, nls = column[1], self.session.nls
        if value and kind.name == "NVARCHAR2" and self.session.instance.narrows_national_text:
            return value.encode("cp1252", "replace").decode("cp1252")
        if value is None or kind.family in ("text", "bytes"):
            return value
        if kind.family == "moment":
            plain = v.Type("TIMESTAMP")
            local = value + (kind.name in (v.ZONED, v.LOCAL)) * nls["offset"] * 60 * v.SECOND
            return v.format_moment(local, plain, "YYYY-MM-DD HH24:MI:SS.FF6", nls)
        if kind.is_float or kind == v.NUMBER:
            return f"{float(value):.15g}"
        return v.to_text(value, kind, nls)

    def close(self, cursor):
        self.cursors.pop(cursor, None)
        return []


class Listener(socketserver.ThreadingTCPServer):
    """Each instance is a service, and a SID of the same name."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.port = self.server_address[1]
        self.services = {}
        self.aliases, self.wallet = {}, {}  # alias: service; alias: (user, password)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def new_instance(self):
        service = f"PDB{len(self.services)}"
        self.services[service] = Instance()
        return service, self.services[service]

    def resolve(self, address):
        descriptor = (
            r"\(DESCRIPTION=\(ENABLE=broken\)\(ADDRESS=\(PROTOCOL=TCP\)\(HOST=(.*)\)"
            r"\(PORT=(\d+)\)\)\(CONNECT_DATA=\(SID=(.*)\)\)\)"
        )
        if address in self.aliases:
            return self.services[self.aliases[address]]
        found = re.fullmatch(r"//(.*):(\d+)/(.*)", address) or re.fullmatch(descriptor, address)
        if not found:
            raise OraError(12154, "TNS:could not resolve the connect identifier specified")
        if found[1] not in ("127.0.0.1", "localhost") or int(found[2]) != self.port:
            raise OraError(12541, "TNS:no listener")
        if found[3].upper() not in self.services:
            code = 12514 if address.startswith("//") else 12505
            raise OraError(code, "TNS:listener does not currently know of the service or SID")
        return self.services[found[3].upper()]

    def close(self):
        self.shutdown()
        self.server_close()
