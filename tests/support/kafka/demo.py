"""`make demo-cdc`: starts a real pipeline, verifies it under load, and breaks each leg."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.capture import Daemon
from tests.support.engines.postgres import Postgres
from tests.support.kafka.pipeline import ACCOUNTS, Load, Pipeline, messages
from tests.support.program import RELEASE, environment
from tests.support.servers import Servers, wait_until


def verify(pipeline, target, folder):
    own = ["--target", target.url, "--state", "verify-state", "--show-values"]
    command = ["verify", *map(str, pipeline.flags()), *own]
    print("\n$ cutover", *command, "\n", flush=True)
    return subprocess.run([RELEASE, *command], cwd=folder, env=environment()).returncode


def corrupt(pipeline):
    """Sends account 7's last record again, a cent off, as a faulty transform might."""
    topic = pipeline.topic("accounts")
    sent = messages(pipeline.kafka, topic)
    last = [each for each in sent if json.loads(each.key())["payload"] == {"id": 7}][-1]
    value = json.loads(last.value())
    value["payload"]["after"]["balance"] = "8.74"
    producer = pipeline.kafka.producer()
    producer.produce(topic, json.dumps(value), last.key(), partition=last.partition())
    producer.flush()


def start_apply(pipeline, target, folder):
    topics = ["--input", pipeline.input, "--bootstrap-servers", pipeline.kafka.address]
    applier = Daemon(folder / "apply.log", "apply", target.url, *topics, program=RELEASE)
    applier.await_that(lambda: target.execute("SELECT to_regclass('accounts')")[0][0], "the table")
    wait_until(lambda: target.execute("SELECT 1 FROM accounts WHERE id = 8"), "the first rows")
    return applier


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cutover-demo-")))
        servers = stack.enter_context(closing(Servers()))
        print(
            "Starting PostgreSQL, Kafka, and Kafka Connect with Debezium, on loopback.", flush=True
        )
        database = stack.enter_context(closing(Postgres(servers, folder)))
        database.execute(ACCOUNTS)
        settings = {"decimal.handling.mode": "string"}
        pipeline = Pipeline(servers, database, folder, settings).await_streaming()
        print("`cutover apply` copies the topic into a second database.", flush=True)
        target = stack.enter_context(closing(Postgres(servers, folder)))
        stack.callback(start_apply(pipeline, target, folder).kill)
        load = stack.enter_context(Load(database.url))
        print("Three sessions now insert, update, delete and change keys, and do not stop.")
        load.stopping.wait(3)
        healthy = verify(pipeline, target, folder)
        print("\nNow account 7's record is sent again, a cent off, and someone edits account 8")
        print("in the target, while the load goes on. Only the new records are read.")
        corrupt(pipeline)
        target.execute("UPDATE accounts SET balance = '99.99' WHERE id = 8")
        broken = verify(pipeline, target, folder)
    return 0 if (healthy, broken) == (0, 1) else 1


if __name__ == "__main__":
    sys.exit(main())
