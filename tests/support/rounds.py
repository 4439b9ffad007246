"""`cutover verify --every` in the background."""

import json
import re
import urllib.request

from tests.support.capture import Daemon
from tests.support.servers import free_port, is_listening


class Rounds(Daemon):
    """Each round's evidence goes to `folder`/evidence."""

    def __init__(self, folder, *flags, every="100ms", **options):
        self.port, self.evidence = free_port(), folder / "evidence"
        own = ["--every", every, "--listen", self.port, "--evidence-dir", self.evidence]
        outputs = ["--output", folder / "latest.json", "--state", folder / "verify-state"]
        self.earlier = set(self.evidence.glob("*.json"))
        super().__init__(folder / "verify.log", "verify", *flags, *own, *outputs, **options)

    def paths(self):
        return sorted(set(self.evidence.glob("[0-9]*.json")) - self.earlier)

    def metrics(self):
        """By each series as it is served, with its labels."""
        self.await_that(lambda: is_listening(self.port), "the listener")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics") as reply:
            series = re.findall(r"^(\w.*) (\S+)$", reply.read().decode(), re.MULTILINE)
        return {name: float(value) for name, value in series}

    def gauge(self, name, table):
        return self.metrics().get(f'cutover_verify_{name}{{table="{table}"}}')

    def count(self):
        return int(self.metrics().get('cutover_verify_rounds_total{connector="verify"}', 0))

    def await_round(self, number):
        while (done := self.count()) < number:
            self.await_that(lambda done=done: self.count() > done, f"round {done + 1}")

    def next_round(self):
        """Each table's entry in the first round that begins after this call."""
        number = self.count() + 2
        self.await_round(number)
        (path,) = [path for path in self.paths() if f"-{number:06}-" in path.name]
        return {entry["table"]: entry for entry in json.loads(path.read_text())["tables"]}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def blames(entry):
    """How many rows went wrong in each way."""
    found = [stage.get("blame", {}) for stage in entry["stages"]]
    return {name: rows for blame in found for name, rows in blame.items() if rows}


def origins(entry):
    """Each sample's origin, by its key."""
    return {"/".join(each["key"].values()): each.get("origin") for each in entry["samples"]}
