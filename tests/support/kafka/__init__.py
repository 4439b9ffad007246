"""A real Kafka broker (KRaft), and a Kafka Connect worker with Debezium's connectors."""

import fcntl
import itertools
import json
import signal
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tests.support.program import ROOT
from tests.support.servers import Server, free_port, is_listening, wait_until

POM = Path(__file__).with_name("pom.xml")
FOLDER = ROOT / "build-kafka"
SASL_USER, SASL_PASSWORD, STORE_PASSWORD = "reader", "s3cret-of-kafka", "store-password"


def jars():
    """The class path, which Maven resolves once for each version of the pom."""
    FOLDER.mkdir(exist_ok=True)
    stamp, folder = FOLDER / "ready", FOLDER / "jars"
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != POM.read_text():
            for old in folder.glob("*.jar"):
                old.unlink()
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
            flags = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
            subprocess.run(["mvn", "-q", "-B", "-f", POM, goal, *flags], check=True)
            stamp.write_text(POM.read_text())
    return f"{folder}/*"


def java(main, *arguments, heap="384m", flags=("-XX:TieredStopAtLevel=1",)):
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    options = [f"-Xmx{heap}", "-XX:+UseSerialGC", *flags, quiet]
    return ["java", *options, "-cp", jars(), main, *map(str, arguments)]


def write_properties(path, settings):
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


class KafkaServer(Server):
    """Plain text on `port`; SASL over TLS on `secure_port`, with the certificate `certificate`."""

    stop_signal = signal.SIGKILL

    def __init__(self, partitions=3, **java_options):
        super().__init__()
        self.java_options = java_options
        self.secure_port, controller = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.numbers = itertools.count()
        self.certificate = self.folder / "certificate.pem"
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://127.0.0.1:{self.secure_port}"
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        self.settings = write_properties(
            self.folder / "server.properties",
            {
                "process.roles": "broker,controller",
                "node.id": 1,
                "controller.quorum.voters": f"1@127.0.0.1:{controller}",
                "controller.listener.names": "CONTROLLER",
                "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
                "advertised.listeners": listeners,
                "listener.security.protocol.map": (
                    "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
                ),
                "log.dirs": self.folder / "data",
                "num.partitions": partitions,
                "offsets.topic.replication.factor": 1,
                "offsets.topic.num.partitions": 1,
                "transaction.state.log.replication.factor": 1,
                "transaction.state.log.min.isr": 1,
                "transaction.state.log.num.partitions": 1,
                "log.cleaner.backoff.ms": 200,
                "log.cleaner.dedupe.buffer.size": 4 << 20,
                "log.index.size.max.bytes": 1 << 20,
                "message.max.bytes": 16 << 20,
                "broker.session.timeout.ms": 4000,
                "broker.heartbeat.interval.ms": 500,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
                "allow.everyone.if.no.acl.found": "true",
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                    f'{login} user_{SASL_USER}="{SASL_PASSWORD}";'
                ),
                "ssl.keystore.type": "PKCS12",
                "ssl.keystore.location": self.make_keystore(),
                "ssl.keystore.password": STORE_PASSWORD,
            },
        )
        storage = ["format", "-t", "cutover-test-cluster0A", "-c", self.settings]
        subprocess.run(java("kafka.tools.StorageTool", *storage), check=True, capture_output=True)
        self.start()

    def make_keystore(self):
        key, store = self.folder / "key.pem", self.folder / "broker.p12"
        subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", key, "-out", self.certificate]
        pair = ["-inkey", key, "-in", self.certificate]
        for command in (
            ["req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files],
            ["pkcs12", "-export", *pair, "-out", store, "-passout", f"pass:{STORE_PASSWORD}"],
        ):
            subprocess.run(["openssl", *command], check=True, capture_output=True)
        return store

    def start(self):
        self.launch(java("kafka.Kafka", self.settings, **self.java_options))
        self.admin = AdminClient(self.client_settings())
        self.admin.list_topics(timeout=120)

    def client_settings(self):
        return {"bootstrap.servers": self.address, "log_level": 0}

    def new_name(self):
        """A topic prefix or connector name that no other test has."""
        return f"cdc{next(self.numbers)}"

    def create_topic(self, name, partitions=3, settings=None):
        self.admin.create_topics([NewTopic(name, partitions, 1, config=settings or {})])[
            name
        ].result()
        wait_until(lambda: name in self.admin.list_topics(timeout=60).topics, "the topic")

    def producer(self, settings=None):
        """Partitions as the Java client does."""
        own = {"partitioner": "murmur2_random", "enable.idempotence": True}
        return Producer(self.client_settings() | own | (settings or {}))

    def record_count(self, topic, partitions=3):
        asked = {TopicPartition(topic, each): OffsetSpec.latest() for each in range(partitions)}
        return sum(end.result().offset for end in self.admin.list_offsets(asked).values())

    def dump(self, topic):
        """The topic's records, as `kcat -J` prints them."""
        command = ["kcat", "-C", "-b", self.address, "-t", topic, "-e", "-q", "-J"]
        return subprocess.run(command, check=True, capture_output=True).stdout


class ConnectServer(Server):
    """A standalone worker; connectors choose their own converters."""

    stop_signal = signal.SIGKILL

    def __init__(self, kafka, **java_options):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = write_properties(
            self.folder / "worker.properties",
            {
                "bootstrap.servers": kafka.address,
                "listeners": self.url,
                "key.converter": "org.apache.kafka.connect.json.JsonConverter",
                "value.converter": "org.apache.kafka.connect.json.JsonConverter",
                "offset.storage.file.filename": self.folder / "offsets",
                "offset.flush.interval.ms": 200,
                "plugin.discovery": "service_load",
                "producer.max.request.size": 16 << 20,
            },
        )
        self.launch(
            java("org.apache.kafka.connect.cli.ConnectStandalone", settings, **java_options),
            lambda: is_listening(self.port) and self.ask("GET", "/connectors") is not None,
        )

    def ask(self, method, path, body=None):
        """The answer, or None if there is no such thing."""
        request = urllib.request.Request(
            self.url + urllib.parse.quote(path, safe="/?=&"),
            json.dumps(body).encode() if body else None,
            {"Content-Type": "application/json"},
            method=method,
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                return json.loads(reply.read() or "{}")
        except urllib.error.HTTPError as error:
            assert error.code == 404, error.read()
            return None

    def offset(self, name):
        """The connector's stored offset; empty if it has none yet."""
        status = self.ask("GET", f"/connectors/{name}/status") or {}
        for task in status.get("tasks", []):
            assert task["state"] != "FAILED", task["trace"]
        offsets = self.ask("GET", f"/connectors/{name}/offsets")["offsets"]
        return offsets[0]["offset"] if offsets else {}


def connect_of(servers):
    """The one worker, beside the one broker."""
    kafka = servers.get(KafkaServer)
    if ConnectServer not in servers.running:
        servers.running[ConnectServer] = ConnectServer(kafka)
    return servers.running[ConnectServer]
