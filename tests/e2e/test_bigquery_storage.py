"""The Storage Read API: against the scripted server, and the emulator."""

import json
import random
import threading
from contextlib import closing
from decimal import Context, Decimal

import pytest

from tests.e2e.test_bigquery import BIG, ON_THE_WIRE, cells, range_of, record, repeated, struct
from tests.support.bigquery import scripted
from tests.support.bigquery.scripted import NOW_MICROS, ScriptedGoogle
from tests.support.bigquery.storage import Answer, ScriptedStorage, cut, refusal, rows_reply
from tests.support.program import diff, peak_megabytes, run
from tests.support.servers import free_port

FIELDS = {"id": "INTEGER", "v": "STRING"}
ROW_COUNT = 6000
IMPATIENT = {"CUTOVER_RETRY_SECONDS": 0.3}
UNCHANGED = {"numRows": str(ROW_COUNT), "lastModifiedTime": "1000"}
FALLBACK = "slower REST API"


@pytest.fixture
def google():
    with closing(ScriptedGoogle()) as server:
        yield server


@pytest.fixture
def storage(google):
    with closing(ScriptedStorage(google)) as server:
        yield server


@pytest.fixture
def compare(google, storage, write):
    """Fills the table t, and compares it with a file of the same rows."""
    rows = [[str(number), f"text {number}"] for number in range(ROW_COUNT)]
    google.add_table("t", FIELDS, rows)
    copy = write("t.csv", "id,v\n" + "".join(f"{number},{text}\n" for number, text in rows))

    def run_diff(*flags, parameters="", endpoint=storage.endpoint, **options):
        return diff(endpoint + parameters, copy, "--table", "t", "--key", "id", *flags, **options)

    return run_diff


def assert_read_whole(outcome):
    assert outcome.result == "PASS", outcome.out
    assert outcome.table["source"]["rows"] == ROW_COUNT


def assert_inconclusive(outcome, words):
    assert outcome.result == "INCONCLUSIVE", outcome.out
    assert words in outcome.table["reason"]


def tables_read(storage):
    return {request.read_session.table.split("/")[3] for request in storage.sessions}


def test_a_plain_table_is_read_on_parallel_streams_with_no_job(google, storage, compare):
    together = threading.Barrier(2, timeout=100)
    storage.cue("ReadRows", None, *[lambda answer: (together.wait(), answer)[1]] * 2)
    outcome = compare("--jobs", 3, parameters="&billing_project=payer")
    assert_read_whole(outcome)
    assert FALLBACK not in outcome.err
    assert not google.queries()
    assert storage.sessions[-1].parent == "projects/payer"
    assert storage.sessions[-1].read_session.table == "projects/p/datasets/d/tables/t"


def test_suspects_are_fetched_at_the_same_snapshot(google, storage, compare):
    google.tables["t"].rows[4321][1] = "changed"
    assert compare().counts == {"changed": 1}
    times = [each.read_session.table_modifiers.snapshot_time for each in storage.sessions]
    assert len(times) > 1 and not google.queries()
    assert {time.timestamp_pb().ToMicroseconds() for time in times} == {int(NOW_MICROS)}
    compare("--source-snapshot", "2025-03-05T07:00:00.25+09:00")
    time = storage.sessions[-1].read_session.table_modifiers.snapshot_time
    assert time.rfc3339() == "2025-03-04T22:00:00.25Z"


def test_only_the_compared_columns_are_asked_for(google, storage, compare):
    assert_read_whole(compare("--ignore-column", "v"))
    assert storage.sessions[-1].read_session.read_options.selected_fields == ["id"]


def test_an_empty_table_has_no_streams(google, storage):
    google.add_table("t", FIELDS, [])
    assert diff(storage.endpoint, storage.copy, "--table", "t").result == "PASS"
    assert storage.sessions and not storage.reads and not google.queries()


@pytest.mark.parametrize(
    ("resource", "flags", "parameters"),
    [
        ({"type": "VIEW"}, [], ""),
        ({"type": "EXTERNAL"}, [], ""),
        ({"streamingBuffer": {}}, [], ""),
        ({"maxStaleness": "0-0 0 0:15:0"}, [], ""),
        ({}, ["--source-where", "id >= 0"], ""),
        ({}, [], "&time_travel=false"),
    ],
    ids=str,
)
def test_all_else_is_one_job_whose_result_is_streamed(
    google, storage, compare, resource, flags, parameters
):
    google.tables["t"].resource = resource
    google.tables["t"].rows[5][1] = "changed"
    assert compare(*flags, parameters=parameters).counts == {"changed": 1}
    assert len(google.queries()) == 1 and not google.seen("page")
    assert tables_read(storage) == {"_results"}
    assert not any("table_modifiers" in request.read_session for request in storage.sessions)


def test_a_column_that_may_be_masked_needs_the_word_of_a_job(google, storage, compare):
    google.tables["t"].fields[1]["policyTags"] = {"names": ["tag"]}
    google.outcomes.append({"statistics": {"dataMaskingStatistics": {"dataMaskingApplied": True}}})
    assert_inconclusive(compare(), "masking")
    assert not storage.sessions


@pytest.mark.parametrize("policies", [[{"filterPredicate": "id > 5"}], "forbidden"])
def test_row_access_policies_need_the_word_of_a_job(google, storage, compare, policies):
    google.policies = policies
    google.tables["t"].resource = UNCHANGED | {"lastModifiedTime": NOW_MICROS}
    applied = {"rowLevelSecurityStatistics": {"rowLevelSecurityApplied": True}}
    google.outcomes.append({"statistics": applied})
    assert_inconclusive(compare(), "row-level security")
    assert not storage.sessions


def test_where_policies_cannot_be_listed_the_count_shows_hidden_rows(google, storage, compare):
    google.policies, google.tables["t"].resource = "forbidden", UNCHANGED
    assert_read_whole(compare())
    for visible in (ROW_COUNT - 1, 0):
        del google.tables["t"].rows[visible:]
        outcome = diff(storage.endpoint, storage.copy, "--table", "t")
        assert_inconclusive(outcome, f"gave {visible} rows where BigQuery counts {ROW_COUNT}")
    assert not google.queries()


def test_the_cap_on_bytes_holds_without_a_job(google, storage, compare):
    google.outcomes.append(scripted.failed("bytesBilledLimitExceeded"))
    assert_inconclusive(compare(parameters="&max_bytes_billed=1000"), "--max-bytes-billed")
    assert not storage.reads


def test_a_dry_run_reads_nothing(google, storage, compare):
    outcome = run("diff", storage.endpoint, storage.copy, "--table", "t", "--dry-run")
    assert "only if the Storage Read API cannot" in outcome.out and not storage.sessions


ENDINGS = ["UNAVAILABLE", "INTERNAL", "RESOURCE_EXHAUSTED", "no status", "reset", "hang up", "OK"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_broken_stream_is_resumed_by_its_offset(google, storage, compare, ending):
    storage.cue("ReadRows", cut(0.41, ending), cut(0.77, ending))
    assert_read_whole(compare("--jobs", 1))
    offsets = [request.offset for request in storage.reads[:3]]
    assert offsets[0] == 0 and 0 < offsets[2] < ROW_COUNT
    assert len({request.read_stream for request in storage.reads[:3]}) == 1
    assert not google.queries()


@pytest.mark.parametrize("ending", ["no status", "hang up", "DATA_LOSS", "FAILED_PRECONDITION"])
def test_a_stream_that_never_ends_well_is_not_a_whole_read(storage, compare, ending):
    storage.cue("ReadRows", *[cut(1, ending)] * 100)
    assert_inconclusive(compare("--jobs", 1, env=IMPATIENT), "ReadRows")


def test_a_proxys_page_is_not_taken_for_rows(storage, compare):
    storage.cue("ReadRows", cut(0.5, "UNAVAILABLE"), lambda _: Answer([b"<html>"], "not gRPC"))
    assert_read_whole(compare("--jobs", 1))


ROW = b"\x02\x02\x02\x02a"
WRONG = {
    "fewer than claimed": (rows_reply([ROW], 2), "number of rows that it claims"),
    "more than claimed": (rows_reply([ROW, ROW], 1), "number of rows that it claims"),
    "part of a row": (rows_reply([ROW[:-1]]), "does not match its schema"),
    "no such branch": (rows_reply([b"\x04" + ROW]), "does not match its schema"),
    "compressed": (b"\x01" + rows_reply([ROW])[1:], "does not match its schema"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_reply_at_odds_with_itself_is_not_a_whole_read(storage, compare, fault):
    reply, words = WRONG[fault]
    storage.cue("ReadRows", lambda answer: Answer([*answer.pieces, reply]))
    assert_inconclusive(compare("--jobs", 1), words)


@pytest.mark.parametrize(
    "change", [lambda pieces: pieces[:-1], lambda pieces: pieces * 2], ids=["fewer", "more"]
)
def test_a_result_must_give_the_rows_that_its_job_counted(google, storage, compare, change):
    google.tables["t"].resource = {"type": "VIEW"}
    storage.cue("ReadRows", lambda answer: Answer(change(answer.pieces)))
    assert_inconclusive(compare("--jobs", 1), f"where BigQuery counts {ROW_COUNT}")


def test_quota_replies_are_waited_out(google, storage, compare):
    storage.cue("CreateReadSession", *[refusal("RESOURCE_EXHAUSTED")] * 2)
    storage.cue("ReadRows", refusal("RESOURCE_EXHAUSTED"))
    assert_read_whole(compare())
    assert not google.queries()


def test_a_stall_is_reported(storage, compare):
    storage.cue("ReadRows", cut(0.5, "silence"))
    assert_inconclusive(compare("--jobs", 1, "--stall-seconds", 3), "--stall-seconds")


@pytest.mark.parametrize(
    ("method", "status"),
    [
        ("CreateReadSession", "PERMISSION_DENIED"),
        ("ReadRows", "PERMISSION_DENIED"),
        ("CreateReadSession", "UNIMPLEMENTED"),
    ],
)
def test_a_refusal_falls_back_on_rest_and_says_so_once(google, storage, compare, method, status):
    storage.cue(method, *[refusal(status, "the user lacks bigquery.readsessions.é")] * 20)
    google.tables["t"].rows[5][1] = "changed"
    outcome = compare()
    assert outcome.counts == {"changed": 1}
    assert outcome.err.count(FALLBACK) == 1 and "bigquery.readsessions.é" in outcome.err
    assert ("readSessionUser" in outcome.err) == (status == "PERMISSION_DENIED")
    (job,) = google.queries()
    assert "SYSTEM_TIME" in job["query"]


def test_a_host_that_cannot_be_reached_falls_back_on_rest(google, compare):
    closed = f"&storage_api_endpoint=http://127.0.0.1:{free_port()}"
    outcome = compare(endpoint=google.endpoint, parameters=closed)
    assert_read_whole(outcome)
    assert FALLBACK in outcome.err


@pytest.mark.parametrize("kind", ["double", {"type": "long", "logicalType": "timestamp-millis"}])
def test_an_unknown_encoding_falls_back_on_rest(google, storage, compare, kind):
    members = [{"name": "id", "type": kind}, {"name": "v", "type": "string"}]
    schema = json.dumps({"type": "record", "name": "r", "fields": members})
    storage.session_members = {"avro_schema": {"schema": schema}}
    assert_read_whole(compare())
    assert not storage.reads


def test_a_moved_rest_api_never_implies_googles_storage_host(google, compare):
    """Any call to Google's host would come to the proxy, which is the scripted server."""
    proxy = {"https_proxy": google.url}
    emulated = compare(
        endpoint="bigquery://p/d", env=proxy | {"BIGQUERY_EMULATOR_HOST": google.host}
    )
    for outcome in emulated, compare(endpoint=google.endpoint, env=proxy):
        assert_read_whole(outcome)
        assert "add storage_api_endpoint=HOST" in outcome.err and "CreateRead" not in outcome.err
    assert not google.seen("policies")


def test_it_can_be_switched_off(storage, compare):
    outcome = compare(parameters="&storage_api=false")
    assert_read_whole(outcome)
    assert not storage.sessions and FALLBACK not in outcome.err


def test_a_revoked_token_is_replaced_and_never_shown(google, storage, compare, write):
    def revoke(answer):
        google.tokens = dict.fromkeys(google.tokens, 0)
        return cut(0.5, "UNAVAILABLE")(answer)

    google.tokens = {}
    google.handlers["/token"] = lambda _: {"access_token": google.new_token(), "expires_in": 3600}
    user = dict.fromkeys(("client_id", "client_secret", "refresh_token"), "the-secret")
    user |= {"type": "authorized_user", "token_uri": f"{google.url}/token", "quota_project_id": "q"}
    env = {"GOOGLE_APPLICATION_CREDENTIALS": write("user.json", json.dumps(user))}
    storage.cue("ReadRows", revoke)
    assert_read_whole(compare("--jobs", 1, env=env))
    assert len(google.tokens) == 2 and storage.headers[0]["x-goog-user-project"] == "q"

    google.handlers["/token"] = lambda _: {"access_token": next(iter(google.tokens))}
    google.tokens = {"ya29.canary-token": float("inf")}
    storage.cue("ReadRows", revoke)
    outcome = compare("--jobs", 1, env=env)
    assert_inconclusive(outcome, "UNAUTHENTICATED")
    assert "canary" not in outcome.out + outcome.err + json.dumps(outcome.evidence)


def test_a_saved_connection_names_the_storage_host(google, storage, compare, tmp_path):
    env = {"PSO_DV_CONN_HOME": tmp_path}
    hosts = ["--api-endpoint", google.url, "--storage-api-endpoint", storage.url]
    run("connections", "add", "-c", "bq", "BigQuery", "--project-id", "p", *hosts, env=env)
    flags = ["-sc", "bq", "-tc", "bq", "-tbls", "d.t", "--primary-keys", "id", "--hash", "*"]
    outcome = run("validate", "row", *flags, "--filter-status", "fail", env=env)
    assert outcome.code == 0, outcome.err
    assert storage.reads and not google.seen("page")


def decimals(chance, digits, scale):
    """The edges of 64 and 128 bits, and numbers of every length."""
    edges = [sign * (2**bits + step) for bits in (63, 64) for step in (-1, 0) for sign in (1, -1)]
    sizes = [chance.randint(1, digits) for _ in range(60)]
    units = [0, *edges, *(chance.randint(1 - 10**size, 10**size - 1) for size in sizes)]
    units += [10**power for power in range(digits)]
    exact = Context(prec=99)
    return [f"{Decimal(each).scaleb(-scale, exact).normalize(exact):f}" for each in units]


def columns_of_every_type():
    """Each with its cells. Every scalar also comes in an array, and in a struct."""
    chance = random.Random(1)
    columns = [(kind, [cell, other]) for kind, _, cell, _, other in ON_THE_WIRE.values()]
    scalars = [
        ("INTEGER", ["0", str(2**63 - 1), str(-(2**63))]),
        ("NUMERIC", decimals(chance, 38, 9)),
        ("BIGNUMERIC", [*decimals(chance, 76, 38), BIG, f"-{BIG[:-1]}8"]),
        ({"type": "NUMERIC", "precision": "12", "scale": "2"}, ["1.5", "-0.01", "100"]),
        ("FLOAT", ["-0.0", "NaN", "0.1", "1.7976931348623157E308"]),
        ("BOOLEAN", ["true", "false"]),
        ("STRING", ["", 'é"\n\\', "null"]),
        ("BYTES", ["", "AP8="]),
        ("DATE", ["0001-01-01", "1969-12-31", "2024-02-29", "9999-12-31"]),
        ("TIME", ["00:00:00", "01:02:03.500000", "23:59:59.999999"]),
        ("DATETIME", ["0001-01-01T00:00:00", "9999-12-31T23:59:59.999990"]),
        ("TIMESTAMP", ["-62135596800000000", "-1", "253402300799999999"]),
        ("INTERVAL", ["0-0 0 0:0:0", "10000-0 -3660000 87840000:0:0", "-0-1 2 -0:0:1.500"]),
        ("JSON", ['{"a":67.17411800000001}', '"text"', "null"]),
        ("GEOGRAPHY", ["POINT(1 2)"]),
        (range_of("DATE"), ["[2024-01-01, UNBOUNDED)", "[UNBOUNDED, UNBOUNDED)"]),
        (range_of("TIMESTAMP"), ["[-1, 1)"]),
    ]
    for kind, values in scalars:
        members = {"type": kind} if isinstance(kind, str) else kind
        columns.append((kind, [*values, None]))
        columns.append((members | {"mode": "REPEATED"}, [cells(*values), []]))
        nested = record(**{"one #": kind, "more": repeated("INTEGER")})
        columns.append((nested, [struct(value, []) for value in [*values, None]]))
    return columns


def test_every_type_gives_the_same_values_as_rest(google, storage):
    columns = columns_of_every_type()
    fields = {f"c#{number} é": kind for number, (kind, _) in enumerate(columns)}
    count = max(len(values) for _, values in columns)
    rows = [[str(n), *(values[n % len(values)] for _, values in columns)] for n in range(count)]
    google.add_table("t", {"id": "INTEGER"} | fields, rows)
    outcome = diff(storage.endpoint, google.copy, "--table", "t", "--key", "id", "--show-values")
    assert outcome.result == "PASS", outcome.out
    assert outcome.table["compared_columns"] == ["id", *fields]
    assert len(google.queries()) == 1 and storage.reads

    # Against text, even the spelling counts.
    google.add_table("words", dict.fromkeys(["id", *fields], "STRING"), [])
    flags = ["--table", "t=words", "--key", "id", "--show-values", "--samples", 999]
    sides = (storage.endpoint, google.endpoint)
    streamed, paged = (diff(side, google.copy, *flags).table for side in sides)
    assert streamed["source"] == paged["source"] and streamed["source"]["rows"] == count


def test_large_rows_are_read_by_one_worker_and_larger_ones_refused(google, storage):
    rows = [[str(number), "x" * (2**21 if number % 7 == 3 else 9)] for number in range(40)]
    google.add_table("t", FIELDS, rows)
    storage.stream_rows = 4
    flags = ["--table", "t", "--key", "id", "--memory", "64M", "--jobs", 4]
    outcome = diff(storage.endpoint, storage.copy, *flags)
    assert (outcome.result, outcome.table["source"]["rows"]) == ("PASS", 40)
    rows[9][1] = "x" * 5 * 2**20
    assert_inconclusive(diff(storage.endpoint, storage.copy, *flags), "raise --memory")


@pytest.mark.slow
def test_memory_does_not_grow_with_replies_or_streams(google, storage):
    google.add_table("t", {"v": "STRING"}, [])
    reply = rows_reply([b"\x02\x80\x10" + b"x" * 1024] * 100_000)
    storage.prepared["t"] = [Answer([reply])] * 4
    flags = ["--table", "t", "--memory", "64M", "--jobs", 4]
    outcome, megabytes = peak_megabytes("diff", storage.endpoint, storage.copy, *flags)
    assert (outcome.result, outcome.table["source"]["rows"]) == ("PASS", 400_000)
    assert megabytes < 64


def test_the_emulator_gives_the_same_values_as_its_rest_api(new_database):
    bigquery = new_database("bigquery")
    values = {
        "INTEGER": -(2**63),
        "NUMERIC": "-12345678901234567890123456789.123456789",
        "FLOAT": 0.1,
        "BOOLEAN": True,
        "STRING": "é",
        "BYTES": b"\x00\xff",
        "DATE": "2024-02-29",
        "TIME": "01:02:03.5",
        "DATETIME": "1969-12-31T23:59:59.999999",
        "TIMESTAMP": "2024-01-01T10:00:00.25Z",
    }
    fields = {"id": "INTEGER"} | {f"a_{kind}": kind for kind in values}
    fields |= {"list": repeated("INTEGER"), "pair": record(n="NUMERIC", s="STRING")}
    rows = [
        [number, *values.values(), [number, 1], {"n": "1.5", "s": None}] for number in range(50)
    ]
    rows.append([50, *[None] * len(values), [], None])
    for name in "t", "u":
        bigquery.create_from_fields(name, scripted.schema_fields(fields), rows, ["id"])
    streamed = f"{bigquery.endpoint}?storage_api_endpoint={bigquery.server.storage_url}"
    paged = f"{bigquery.endpoint}?storage_api=false"
    flags = ["--table", "t=u", "--show-values"]
    outcome = diff(streamed, paged, *flags, env=bigquery.env)
    assert (outcome.result, outcome.table["source"]["rows"]) == ("PASS", 51), outcome.out
    assert FALLBACK not in outcome.err
    assert "only if the Storage" in diff(streamed, paged, *flags, "--dry-run", env=bigquery.env).out
    bigquery.execute("UPDATE u SET a_STRING = 'e' WHERE id = 7")
    assert diff(streamed, paged, *flags, env=bigquery.env).counts == {"changed": 1}
