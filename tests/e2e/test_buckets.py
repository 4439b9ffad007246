"""gs:// and s3://, against servers that others wrote."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.buckets import STORES, Minio
from tests.support.engines.files import zstd
from tests.support.program import diff, peak_megabytes, run, run_with_evidence

SMALL = "id,v\n1,a\n2,b\n"


def rows(numbers):
    return "id,v\n" + "".join(f"{number},{number * 7919:040x}\n" for number in numbers)


def parquet(ids, texts):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": ids, "v": texts}), sink, row_group_size=10_000)
    return sink.getvalue().to_pybytes()


@pytest.fixture(params=STORES)
def bucket(servers, request):
    return servers.get(STORES[request.param]).new_bucket()


def test_an_object_of_many_ranges(bucket, write):
    text = rows(range(40_000))
    url = bucket.put("t.csv", text)
    same = diff(url, write("t.csv", text), "--key", "id", env=bucket.env)
    assert same.result == "PASS"
    assert f"{len(text)} bytes, version " in json.dumps(same.evidence["inputs"])
    changed = write("u.csv", text.replace("\n39999,", "\n39999,x"))
    ids = range(40_000)
    columns = bucket.put("t.parquet", parquet(ids, [f"{number * 7919:040x}" for number in ids]))
    for source in url, columns:
        assert diff(source, changed, "--key", "id", env=bucket.env).counts == {"changed": 1}


@pytest.mark.parametrize(
    ("key", "content", "encoding"),
    [
        ("t.csv.zst", zstd(SMALL.encode()), None),
        ("t.jsonl", '{"id":1,"v":"a"}\n{"id":2,"v":"b"}\n', None),
        ("t.parquet", parquet([1, 2], ["a", "b"]), None),
        ("t.parquet", gzip.compress(parquet([1, 2], ["a", "b"])), "gzip"),
        ("t.csv", gzip.compress(SMALL.encode()), "gzip"),
        ("t.csv.gz", gzip.compress(gzip.compress(SMALL.encode())), "gzip"),
    ],
    ids=["zstd", "jsonl", "parquet", "encoded parquet", "encoded", "packed and encoded"],
)
def test_formats_and_encodings(bucket, write, key, content, encoding):
    for url in bucket.put(f"in/{key}", content, encoding), f"{bucket.url}/in/":
        assert diff(url, write("t.csv", SMALL), "--key", "id", env=bucket.env).result == "PASS"


def test_keys_with_odd_characters(bucket, write):
    names = ["a b+c", "100%25 é서울", "me@x:y", "q?&#;", "[1]*'\"<>", "~!$(,)\\"]
    for number, name in enumerate(names):
        url = bucket.put(f"d [x]+/{name}.csv", rows([number]))
        outcome = diff(url, write("one.csv", rows([number])), env=bucket.env)
        assert (outcome.result, outcome.evidence["inputs"]["source"]["endpoint"]) == ("PASS", url)
    whole = write("t.csv", rows(range(len(names))))
    assert diff(f"{bucket.url}/d [x]+", whole, env=bucket.env).result == "PASS"


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [
        ("out", [0, 1, 2, 3]),
        ("out/", [0, 1, 2, 3]),
        ("out/*.csv", [0, 1]),
        ("out/part-[1-9].csv", [1]),
        ("out/*/", [2, 3]),
        ("out/*/*.csv", [2]),
        ("out/**/*.csv", [0, 1, 2, 3]),
        ("out/a/**.csv", [2, 3]),
    ],
)
def test_a_pattern_names_what_it_does_on_disk(bucket, tmp_path, write, pattern, numbers):
    keys = ["out/part-0.csv", "out/part-1.csv", "out/a/part-2.csv", "out/a/b/part-3.csv", "outer"]
    contents = {key: rows([number]) for number, key in enumerate(keys)} | {"out/_SUCCESS": ""}
    for key, content in contents.items():
        bucket.put(key, content)
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        write(key, content)
    for root in bucket.url, tmp_path:
        outcome = diff(f"{root}/{pattern}", write("t.csv", rows(numbers)), env=bucket.env)
        assert outcome.result == "PASS", outcome.out


def test_folders_are_columns_and_the_evidence_lists_the_parts(bucket, write):
    paths = [bucket.put(f"t/day={day}/part.csv", f"id\n{day}\n") for day in (1, 2)]
    bucket.put("t/_temporary/day=3/part.csv", "id\n3\n")
    outcome = diff(f"{bucket.url}/t", write("t.csv", "id,day\n1,1\n2,2\n"), env=bucket.env)
    assert outcome.result == "PASS"
    assert "t/_temporary" in " ".join(outcome.table["narrowed_by"])
    parts = outcome.evidence["inputs"]["source"]["parts"]
    assert [part["path"] for part in parts if part["version"]] == paths
    assert diff(f"{bucket.url}/t", f"{bucket.url}/t/day=*", env=bucket.env).code != 0


def test_what_is_not_there(bucket, write):
    bucket.put("t.csv", SMALL)
    for url, cause in (f"{bucket.url}/t", "no file of data"), (f"{bucket.url}x/t.csv", "HTTP 404"):
        outcome = diff(url, write("t.csv", SMALL), env=bucket.env)
        assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


def test_ready_shards_and_saved_connections(bucket, postgres, tmp_path):
    postgres.create("t", {"id": "integer", "v": "text"}, [(1, "a"), (2, "b")], ["id"])
    url = bucket.put("t/part.csv", SMALL)
    sides, env = (postgres.endpoint, f"{bucket.url}/t/", "--table", "t"), bucket.env
    assert run_with_evidence("ready", *sides, env=env).table["result"] == "PASS"
    shards = [tmp_path / f"{number}.json" for number in range(2)]
    for number, path in enumerate(shards):
        assert run("diff", *sides, "--shard", f"{number}/2", "--output", path, env=env).code == 0
    assert run("evidence", "merge", *shards, "--output", tmp_path / "all.json").code == 0
    env = env | {"PSO_DV_CONN_HOME": tmp_path / "saved"}
    for name, path in ("old", url), ("new", bucket.put("new.csv", "id,v\n1,a\n2,c\n")):
        fields = ("--table-name", "t", "--file-path", path, "--file-type", "csv")
        assert run("connections", "add", "-c", name, "FileSystem", *fields, env=env).code == 0
    command = "validate row -sc old -tc new -tbls t -pk id --hash v -fmt csv"
    outcome = run(*command.split(), env=env)
    assert (outcome.out.count(",success,"), outcome.out.count(",fail,")) == (1, 1), outcome.err


@pytest.mark.slow
def test_memory_is_bounded(servers, write):
    bucket = servers.get(Minio).new_bucket()
    text = "id,v\n" + "".join(f"{number},{'x' * 1000}\n" for number in range(120_000))
    sides = bucket.put("t.csv", text), write("t.csv", text)
    outcome, peak = peak_megabytes("diff", *sides, "--key", "id", "--memory", "64M", env=bucket.env)
    assert (outcome.result, peak < 64) == ("PASS", True), peak
