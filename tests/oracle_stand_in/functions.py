"""Oracle's built-in functions. Each is NULL if any argument is."""

import decimal
import hashlib
import json
import math
import re
import struct
from decimal import Decimal

from . import values as v
from .values import NUMBER, RAW, TEXT, OraError, Type

DATE, TIMESTAMP, CLOB = Type("DATE"), Type("TIMESTAMP"), Type("CLOB")
FLOAT, DOUBLE = Type("BINARY_FLOAT"), Type("BINARY_DOUBLE")
ANY_TEXT, ANY_BYTES = Type("VARCHAR2"), Type("RAW")
SAME = None  # as the first argument
UNITS = {"SECOND": v.SECOND, "MINUTE": 60 * v.SECOND, "HOUR": 3600 * v.SECOND, "DAY": v.DAY}


def unistr(text):
    def unit(found):
        if not found[1]:
            raise OraError(30186, "'\\' must be followed by four hexadecimal characters")
        return "\\" if found[1] == "\\" else chr(int(found[1], 16))

    units = re.sub(r"\\([0-9a-fA-F]{4}|\\)?", unit, text)
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def substring(text, start, length=None):
    first = len(text) + int(start) if start < 0 else max(int(start), 1) - 1
    return text[first:][: None if length is None else max(int(length), 0)] if first >= 0 else ""


def like(text, pattern):
    parts = ({"%": ".*", "_": "."}.get(each, re.escape(each)) for each in pattern)
    return bool(re.fullmatch("".join(parts), text, re.DOTALL))


def standard_hash(text, method="SHA1"):
    return hashlib.new(method.lower(), text.encode()).digest()


def read_json(text):
    return json.loads(text, parse_float=Decimal)


def pad(text, width, filler=" "):
    return (filler * int(width))[: max(int(width) - len(text), 0)]


# Name: the types that the arguments are converted to, the result's type, and the function.
SIMPLE = {
    "ABS": ([SAME], SAME, lambda n: abs(n) if isinstance(n, float) else n.copy_abs()),
    "NEGATE": ([SAME], SAME, lambda n: n.copy_negate() if isinstance(n, Decimal) else -n),
    "CEIL": ([NUMBER], NUMBER, math.ceil),
    "FLOOR": ([NUMBER], NUMBER, math.floor),
    "MOD": ([NUMBER, NUMBER], NUMBER, lambda a, b: v.EXACT.remainder(a, b) if b else a),
    "POWER": ([NUMBER, NUMBER], NUMBER, v.ARITHMETIC.power),
    "SQRT": ([NUMBER], NUMBER, v.ARITHMETIC.sqrt),
    "ROUND": ([NUMBER, NUMBER], NUMBER, lambda n, places=0: v.round_to(n, places)),
    "TRUNC": ([NUMBER, NUMBER], NUMBER, lambda n, to=0: v.round_to(n, to, decimal.ROUND_DOWN)),
    "TO_NUMBER": ([NUMBER], NUMBER, Decimal),
    "TO_BINARY_FLOAT": ([FLOAT], FLOAT, float),
    "TO_BINARY_DOUBLE": ([DOUBLE], DOUBLE, float),
    "UPPER": ([ANY_TEXT], TEXT, str.upper),
    "LOWER": ([ANY_TEXT], TEXT, str.lower),
    "LENGTH": ([ANY_TEXT], NUMBER, len),
    "LENGTHB": ([ANY_TEXT], NUMBER, lambda text: len(text.encode())),
    "TRIM": ([ANY_TEXT], TEXT, lambda text: text.strip(" ")),
    "LTRIM": ([ANY_TEXT, TEXT], TEXT, lambda text, cut=" ": text.lstrip(cut)),
    "RTRIM": ([ANY_TEXT, TEXT], TEXT, lambda text, cut=" ": text.rstrip(cut)),
    "LPAD": ([TEXT, NUMBER, TEXT], TEXT, lambda t, n, *f: pad(t, n, *f) + t[: int(n)]),
    "RPAD": ([TEXT, NUMBER, TEXT], TEXT, lambda t, n, *f: t[: int(n)] + pad(t, n, *f)),
    "SUBSTR": ([ANY_TEXT, NUMBER, NUMBER], TEXT, substring),
    "INSTR": ([ANY_TEXT, TEXT], NUMBER, lambda text, part: text.find(part) + 1),
    "REPLACE": ([ANY_TEXT, TEXT, TEXT], TEXT, lambda text, old, new="": text.replace(old, new)),
    "CHR": ([NUMBER], TEXT, lambda code: chr(int(code))),
    "LIKE": ([ANY_TEXT, TEXT], v.BOOLEAN, like),
    "UNISTR": ([TEXT], Type("NVARCHAR2", 2000), unistr),
    "TO_CLOB": ([ANY_TEXT], CLOB, str),
    "TO_NCLOB": ([ANY_TEXT], Type("NCLOB"), str),
    "TO_BLOB": ([RAW], Type("BLOB"), bytes),
    "EMPTY_CLOB": ([], CLOB, str),
    "EMPTY_BLOB": ([], Type("BLOB"), bytes),
    "DBMS_LOB.GETLENGTH": ([SAME], NUMBER, len),
    "DBMS_LOB.COMPARE": ([SAME, SAME], NUMBER, lambda a, b: int(a != b)),
    "HEXTORAW": ([TEXT], RAW, v.parse_hex),
    "RAWTOHEX": ([ANY_BYTES], TEXT, lambda raw: raw.hex().upper()),
    "STANDARD_HASH": ([TEXT, TEXT], RAW, standard_hash),
    "UTL_RAW.CAST_FROM_BINARY_FLOAT": ([FLOAT], RAW, lambda n: struct.pack(">f", n)),
    "UTL_RAW.CAST_FROM_BINARY_DOUBLE": ([DOUBLE], RAW, lambda n: struct.pack(">d", n)),
    "ROWIDTOCHAR": ([TEXT], TEXT, str),
    "CHARTOROWID": ([TEXT], v.ROWID, v.parse_rowid),
    "SYS_EXTRACT_UTC": ([Type(v.ZONED)], TIMESTAMP, int),
    "NUMTODSINTERVAL": ([NUMBER, TEXT], Type(v.DAYS), lambda n, u: int(n * UNITS[u.upper()])),
    "TO_DSINTERVAL": ([Type(v.DAYS)], Type(v.DAYS), int),
    "TO_YMINTERVAL": ([Type(v.YEARS)], Type(v.YEARS), int),
    "XMLTYPE": ([ANY_TEXT], Type("XMLTYPE"), str),
    "JSON": ([ANY_TEXT], Type("JSON"), str),
    "JSON_EQUAL": ([Type("JSON")] * 2, v.BOOLEAN, lambda a, b: read_json(a) == read_json(b)),
    "XMLSERIALIZE": ([Type("XMLTYPE")], CLOB, str),
    "JSON_SERIALIZE": ([Type("JSON")], CLOB, str),
}
READERS = {"TO_DATE": DATE, "TO_TIMESTAMP": TIMESTAMP, "TO_TIMESTAMP_TZ": Type(v.ZONED)}


def to_char(kind, nls, value, model=None):
    if model is None:
        return v.to_text(value, kind, nls)
    if kind.family == "moment":
        return v.format_moment(value, kind, model, nls)
    if model.upper() not in ("TM", "TM9"):
        raise OraError(1481, "invalid number format model")
    if kind.is_float and not math.isfinite(value):
        return "#" * 64
    return v.format_number(v.parse_number(value, nls) if kind.family == "text" else value, nls, 64)


def read_hex(text, model):
    if set(model.upper()) != {"X"}:
        raise OraError(1481, "invalid number format model")
    if len(text) > len(model) or not re.fullmatch("[0-9A-Fa-f]+", text):
        raise OraError(1722, "invalid number")
    return Decimal(int(text, 16))


def find_function(name, kinds, session):
    """An entry like those of SIMPLE, for these types of argument."""
    nls = session.nls
    if name == "TO_CHAR" and kinds:
        return [SAME, TEXT], TEXT, lambda *given: to_char(kinds[0], nls, *given)
    if name == "TO_NUMBER" and len(kinds) == 2:
        return [TEXT, TEXT], NUMBER, read_hex
    if to := READERS.get(name):
        model = v.default_model(to, nls)
        return [TEXT, TEXT], to, lambda text, model=model: v.parse_moment(text, model, nls, to.name)
    if name == "TRUNC" and kinds[0].family == "moment":
        return [DATE], DATE, lambda moment: moment // v.DAY * v.DAY
    if name == "LENGTH" and kinds[0].name == "BLOB":
        return [SAME], NUMBER, len
    if name == "RAWTOHEX" and kinds[0].family == "text":
        return [TEXT], TEXT, lambda text: text.encode().hex().upper()
    if name == "TIMESTAMP_TO_SCN":
        return [TIMESTAMP], NUMBER, session.instance.scn_at
    if name == "SYS_CONTEXT":
        return [TEXT, TEXT], TEXT, session.context
    if name not in SIMPLE:
        raise OraError(904, f'"{name}": invalid identifier')
    return SIMPLE[name]


def aggregate(name, items):
    """`items` has no NULLs."""
    if name == "COUNT":
        return Decimal(len(items))
    if not items:
        return None
    if name in ("MIN", "MAX"):
        return (min if name == "MIN" else max)(items, key=sort_key)
    with decimal.localcontext(v.EXACT):
        mean = sum(items) / len(items)
        if name in ("SUM", "AVG"):
            return sum(items) if name == "SUM" else mean
        if len(items) == 1:
            return None if name.endswith("_SAMP") else 0 * mean
        variance = sum((item - mean) ** 2 for item in items) / (len(items) - 1)
        return Decimal(variance).sqrt() if name.startswith("STDDEV") else variance


def sort_key(value):
    """NaN is equal to itself, and greater than any number."""
    return (1, 0) if value != value else (0, value)
