"""Exports as their tools write them: escaped text, JSON Lines, zstd and folders of parts."""

import gzip
import json
import os
import subprocess

import pytest

from tests.support.engines.files import zstd
from tests.support.engines.postgres import postgres_program
from tests.support.program import diff, run

COLUMNS = {"id": "integer", "memo": "text", "raw": "bytes"}
TEXTS = ["C:\\temp", "a\tb,c", "l1\nl2\r\nl3", "", None, '"q" r', '"s"', "\\N", "é\\"]
ROWS = [(n, text, b"\xff\0\n\\" if n % 2 else None) for n, text in enumerate(TEXTS)]


def reason(outcome):
    assert outcome.result == "INCONCLUSIVE", outcome.out
    return outcome.table["reason"]


def check_export(database, path, file_format, *flags):
    flags = ("--table", "t", *flags)
    named = diff(database, path, *flags, "--file-format", file_format)
    assert named.result == "PASS", named.out
    script = path.parent / "repair.sql"
    assert "file-format" in reason(diff(path, database, *flags, "--repair", script))
    assert not script.exists() or "temp" not in script.read_text()
    database.execute("UPDATE t SET memo = 'other' WHERE id = 0")
    assert diff(database, path, *flags, "--target-file-format", file_format).counts == {
        "changed": 1
    }


@pytest.mark.parametrize(("options", "flags"), [("", ["--no-header"]), ("(HEADER)", [])])
def test_copy_text(postgres, tmp_path, options, flags):
    postgres.create("t", COLUMNS, ROWS, ["id"])
    path = tmp_path / "t.txt"
    psql = [postgres_program("psql"), "-qX", "-c", f"COPY t TO STDOUT {options}", postgres.url]
    path.write_bytes(subprocess.check_output(psql))
    check_export(postgres, path, "pg-text", *flags)


@pytest.mark.parametrize(
    "form",
    [
        "mysqldump",
        "batch",
        "FIELDS ENCLOSED BY '\"'",
        "FIELDS TERMINATED BY ','",
        "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' LINES TERMINATED BY '\\r\\n'",
    ],
)
def test_mysql_exports(new_database, tmp_path, form):
    database = new_database("mysql")
    database.create("t", COLUMNS, ROWS, ["id"])
    folder = database.server.folder / database.name
    folder.mkdir()
    folder.chmod(0o777)
    client, path = database.server.client, folder / "t.txt"
    if form == "batch":
        flags = ("--batch", "--default-character-set=utf8mb4", "-e", "SELECT * FROM t")
        path.write_bytes(subprocess.check_output(client(database.name, *flags)))
    elif form == "mysqldump":
        subprocess.run(["mysqldump", *client(database.name, f"--tab={folder}")[1:]], check=True)
    else:
        database.execute(f"SELECT * FROM t INTO OUTFILE '{path}' {form}")
    check_export(database, path, "mysql", *([] if form == "batch" else ["--no-header"]))


def test_quotes_escaped_with_a_backslash(write):
    plain = write("a.csv", 'id,v\n1,"say ""hi"", Al"\n2,x\n')
    escaped = write("b.csv", 'id,v\n1,"say \\"hi\\", Al"\n2,x\n')
    assert "--target-file-format" in reason(diff(plain, escaped))
    assert diff(plain, escaped, "--target-file-format", "mysql").result == "PASS"
    assert diff(plain, escaped, "--file-format", "xml").code == 2


def test_backslashes_in_csv_do_not_hide_a_difference(write):
    source = write("a.csv", "id,v\n1,C:\\temp\n2,x\n")
    target = write("b.csv", "id,v\n1,C:\\tmp\n2,y\n")
    assert diff(source, target, "--key", "id").counts == {"changed": 2}
    folder = write("c.csv", 'id,v\n1,"C:\\"\n')
    assert diff(folder, write("d.csv", "id,v\n")).counts == {"missing": 1}
    tabs = [write(f"{n}.tsv", f"id\tv\n1\tC:\\temp\n2\t{n}\n") for n in "xy"]
    assert diff(*tabs, "--key", "id", "--file-format", "csv").counts == {"changed": 1}


def test_json_lines_from_postgres(postgres, tmp_path):
    postgres.execute(
        """CREATE TABLE t (id int PRIMARY KEY, n numeric, doc jsonb, tags text[], at timestamptz);
        INSERT INTO t VALUES (1, 12345678901234567890.123456789012345, '{"b":[1,2.50],"a":"é"}',
        '{x,"y z",NULL}', now()), (2, 1.234, '"text"', '{}', NULL), (3, NULL, '7', NULL, NULL)"""
    )
    path = tmp_path / "export"
    psql = [postgres_program("psql"), "-qXAt", "-c", "SELECT to_json(t) FROM t", postgres.url]
    path.write_bytes(subprocess.check_output(psql))
    assert diff(postgres, path, "--table", "t").result == "PASS"
    postgres.execute("UPDATE t SET n = n + 1e-15 WHERE id = 1")
    outcome = diff(postgres, path, "--table", "t")
    assert outcome.counts == {"changed": 1}
    assert "1234567890" not in outcome.out + json.dumps(outcome.evidence)


@pytest.mark.parametrize(
    "member",
    ['"late":"x"', '"late" :"x"', '"late"\t: 1', '"a\\"id":2', '"late":{"id":1}', '"did":1'],
)
def test_a_member_that_first_appears_late_is_compared(write, member):
    rows = "".join(f'{{"id":{n}}}\n' for n in range(20000))
    early = write("a.jsonl", rows + '{"id":-1}')
    late = write("b.ndjson", rows + f'{{{member},"id":-1}}')
    for sides in ((early, late), (late, early)):
        assert diff(*sides, "--key", "id").counts == {"changed": 1}


@pytest.mark.parametrize(
    "text", ['{"id":1}\n{"id":"secret', '[{"id":"secret"}]', '{"id":1,"id":"secret"}', '{\n"id":1}']
)
def test_broken_json_is_inconclusive_and_shows_no_value(write, text):
    outcome = diff(write("a.csv", "id\n1\n"), write("b.txt", text))
    assert "line" in reason(outcome)
    assert "secret" not in outcome.out + outcome.err + json.dumps(outcome.evidence)


def test_zstd_is_read_across_frames_and_must_be_whole(write, tmp_path):
    text = b"id,v\n" + b"".join(b"%d,row\n" % n for n in range(30000))
    plain, packed = write("a.csv", text.decode()), tmp_path / "b.csv.zst"
    data = zstd(text[:1000]) + zstd(text[1000:])
    packed.write_bytes(data)
    assert diff(plain, packed).result == "PASS"
    packed.write_bytes(data[:-2])
    assert "cut short" in reason(diff(plain, packed))


@pytest.fixture
def export(tmp_path):
    parts = {
        "town=a%2Fb/part-0.csv": b"id,v\n1,x\n",
        "town=a%2Fb/part-1.csv.gz": gzip.compress(b"v,id\ny,2\n"),
        "town=a%2Fb/.part-0.csv.crc": b"crc\0",
        "town=__HIVE_DEFAULT_PARTITION__/part-0.csv": b"id,v\n3,z\n",
        "town=c/part-0.csv": b"",
        "_SUCCESS": b"{}",
    }
    for name, data in parts.items():
        (tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "export" / name).write_bytes(data)
    (tmp_path / "whole.csv").write_text("id,v,town\n1,x,a/b\n2,y,a/b\n3,z,\n")
    return tmp_path / "whole.csv", tmp_path / "export"


def test_a_folder_or_a_glob_is_one_table(export):
    whole, folder = export
    for endpoint in (folder, f"{folder}/", folder / "*/part-*"):
        outcome = diff(whole, endpoint, "--key", "id")
        assert (outcome.result, outcome.table["narrowed_by"]) == ("PASS", [])
        assert len(outcome.evidence["inputs"]["target"]["parts"]) == 4
    shards = [diff(whole, folder, "--key", "id", "--shard", f"{n}/2") for n in (0, 1)]
    assert sum(shard.table["target"]["rows"] for shard in shards) == 3
    assert diff(whole, folder / "none-*").code == 2


def test_json_parts_may_have_different_members(write, tmp_path):
    (tmp_path / "parts/n=1").mkdir(parents=True)
    write("parts/n=1/a.json", '{"id":1}\n')
    write("parts/n=1/b.json", '{"v":"x","id":2}\n')
    assert diff(write("a.csv", "id,v,n\n1,,1\n2,x,1\n"), tmp_path / "parts").result == "PASS"


@pytest.mark.parametrize("data", [b"id,w\n4,x\n", b"id\n4\n", b"PK\3\4", b"\x1f\x8b\x08", None])
def test_a_bad_part_is_inconclusive(export, data):
    whole, folder = export
    part = folder / "town=c/part-9.csv"
    if data:
        part.write_bytes(data)
    else:
        part.symlink_to("gone")
    assert "part-9.csv" in reason(diff(whole, folder))


def test_a_part_that_appears_during_the_run_is_inconclusive(export, tmp_path):
    """The source is listed before the target's pipe is opened."""
    whole, folder = export
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    script = 'exec >"$1"; printf "id,v\\n4,w\\n" >"$2"; cat "$3"'
    with subprocess.Popen(["sh", "-c", script, "sh", pipe, folder / "town=c/new.csv", whole]):
        assert "new.csv appeared" in reason(diff(folder, pipe))


def test_recheck_notices_a_changed_part(export, write):
    whole, folder = export
    earlier = write("earlier.json", json.dumps(diff(whole, folder, "--key", "id").evidence))
    (folder / "town=a%2Fb/part-0.csv").write_text("id,v\n1,X\n")
    assert diff(whole, folder, "--key", "id", "--recheck", earlier).counts == {"changed": 1}


def test_a_part_is_not_overwritten_by_an_output(export):
    whole, folder = export
    outcome = diff(whole, folder, "--differences", folder / "town=a%2Fb/part-0.csv")
    assert (outcome.code, "is an input" in outcome.err) == (2, True)


def test_a_folder_is_no_copy_of_its_own_parts(export):
    _, folder = export
    assert diff(folder, folder / "*/part-*").code != 0


def test_a_saved_connection_reads_a_folder_of_json(write, tmp_path):
    (tmp_path / "parts").mkdir()
    write("parts/a.json.txt", '{"id":1,"v":"x"}\n')
    write("parts/b.json.txt", '{"id":2,"v":"y"}\n')
    env = {"PSO_DV_CONN_HOME": tmp_path / "saved"}
    for name, path in (("csv", write("a.csv", "id,v\n1,x\n2,z\n")), ("json", tmp_path / "parts")):
        fields = ("--table-name", "t", "--file-path", path, "--file-type", name)
        assert run("connections", "add", "-c", name, "FileSystem", *fields, env=env).code == 0
    command = "validate row -sc csv -tc json -tbls t -pk id --hash v -fmt csv"
    outcome = run(*command.split(), env=env)
    assert (outcome.out.count(",success,"), outcome.out.count(",fail,")) == (1, 1), outcome.err
