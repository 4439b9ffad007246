"""Runs the program under test: the sanitized build, unless CUTOVER_BUILD names another."""

import json
import os
import pty
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CUTOVER_BUILD", "build-asan")
PROGRAM = BUILD / "cutover"
RELEASE = ROOT / "build" / "cutover"  # for limits on memory, which the sanitizers inflate
SANITIZER_EXIT = 86
DIFFERENCES = ("missing", "extra", "duplicated", "changed")


def environment(extra=None):
    """Nothing of the user's own: no credentials, proxies or metadata server."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": "/nonexistent",
        "LC_ALL": "C.UTF-8",
        "NO_GCE_CHECK": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
        "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
        **{name: str(value) for name, value in (extra or {}).items()},
    }


@dataclass
class Outcome:
    code: int
    out: str
    err: str
    evidence: dict | None = None

    @property
    def table(self):
        assert self.evidence, self.err
        (table,) = self.evidence["tables"]
        return table

    @property
    def result(self):
        assert self.evidence, self.err
        assert self.code == (0 if self.evidence["result"] == "PASS" else 1)
        return self.evidence["result"]

    @property
    def counts(self):
        """The kinds of difference that were found, and how many of each."""
        found = self.table["differences"]
        return {kind: found[kind] for kind in DIFFERENCES if found[kind]}

    @property
    def causes(self):
        rows = {}
        for cause in self.table["causes"]:
            name = (cause["column"], cause["cause"])
            rows[name] = rows.get(name, 0) + cause["rows"]
        return rows

    def finding(self, kind):
        found = [each["detail"] for each in self.table["findings"] if each["kind"] == kind]
        return " ".join(found)


def run(*arguments, env=None, program=PROGRAM, timeout=300, **options):
    done = subprocess.run(
        [program, *map(str, arguments)],
        env=environment(env),
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        **options,
    )
    assert done.returncode in (0, 1, 2), f"exit {done.returncode}\n{done.stderr}"
    return Outcome(done.returncode, done.stdout, done.stderr)


def on_terminal(*arguments, env=None, cwd=None):
    """`out` is all that the terminal was sent."""
    ours, theirs = pty.openpty()
    command, shown = [PROGRAM, *map(str, arguments)], b""
    streams = {"stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, env=environment(env), cwd=cwd, **streams) as process:
        os.close(theirs)
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return Outcome(process.returncode, shown.decode().replace("\r\n", "\n"), "")


def run_with_evidence(*arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "evidence.json"
        outcome = run(*arguments, "--output", path, **options)
        if path.exists():
            outcome.evidence = json.loads(path.read_text("utf-8"))
    return outcome


def diff(source, target, *flags, env=None, **options):
    """Each side is an endpoint, or a database from tests.support.engines."""
    sides = (source, target)
    settings = {name: text for side in sides for name, text in getattr(side, "env", {}).items()}
    endpoints = [getattr(side, "endpoint", side) for side in sides]
    for name, side in zip(("source", "target"), sides, strict=True):
        if hasattr(side, "file_format"):
            flags += (f"--{name}-file-format", side.file_format)
    return run_with_evidence("diff", *endpoints, *flags, env=settings | (env or {}), **options)


def peak_megabytes(*arguments, env=None):
    """The release build's outcome and its peak resident memory."""
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["-f", "%M", "-o", figures.name, RELEASE, *arguments]
        outcome = run_with_evidence(*timed, env=env, program="/usr/bin/time")
        return outcome, int(figures.read().split()[-1]) / 1024
