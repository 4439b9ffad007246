"""A seeded history, sent by a connector that crashes, over partitions that overtake each other, and
applied in several runs. Whatever happens on the way, the target must end as the source did."""

import json
import random
import zlib

import pytest

from tests.e2e.apply.topics import RUN_ID, envelope, with_schema
from tests.e2e.verify.records import PLACEHOLDER
from tests.support.sizes import sized

FIELDS = {"id": "int32", "v": "string", "big": "string"}


class History:
    """PostgreSQL as Debezium shows it. A transaction may begin before the one ahead of it."""

    def __init__(self, chance):
        self.chance, self.items, self.events = chance, {}, []
        self.transactions, self.lsn, self.previous_commit = [], 1000, None
        self.fields = dict(FIELDS)

    def emit(self, table, op, before, after, key=None, headers=None, again=False):
        self.place += not again
        sequence = [self.previous_commit and str(self.previous_commit), str(self.place)]
        source = {"schema": "public", "table": table, "txId": 700 + len(self.transactions)}
        source |= {"lsn": self.place, "sequence": json.dumps(sequence, separators=(",", ":"))}
        source |= {"ts_ms": 1_700_000_000_000 + len(self.transactions) // 3}
        key = key and with_schema({"id": "int32"}, {"id": key})
        value = envelope(op, before, after, source, self.fields)
        self.records.append((f"shop.public.{table}", key, value, headers))
        if op == "d" and key:
            self.records.append((f"shop.public.{table}", key, None, headers))

    def row(self, key):
        row = {name: f"{name}{self.chance.randrange(1000)}" for name in self.fields}
        return row | {"id": key}

    def change_items(self):
        chance, items = self.chance, self.items
        key, other = chance.randint(1, 12), chance.randint(1, 12)
        if key not in items:
            items[key] = self.row(key)
            return self.emit("items", "c", None, items[key], key)
        if chance.random() < 0.15:
            del items[key]
            return self.emit("items", "d", {"id": key, "v": "", "big": None}, None, key)
        new = other if other not in items and chance.random() < 0.7 else key
        old, sent = items.pop(key), self.row(new)
        items[new] = dict(sent)
        if chance.random() < 0.8:
            items[new]["big"], sent["big"] = old["big"], PLACEHOLDER
        if new == key:
            return self.emit("items", "u", None, sent, key)
        self.emit("items", "d", {"id": key}, None, key, {"__debezium.newkey": new})
        return self.emit("items", "c", None, sent, new, {"__debezium.oldkey": key}, again=True)

    def change_events(self):
        chance, events = self.chance, self.events
        row = dict.fromkeys(self.fields) | {"id": chance.randint(1, 3), "v": chance.choice("ab")}
        if not events or chance.random() < 0.4:
            for copy in range(chance.choice([1, 1, 3])):  # a COPY's rows share their position
                events.append(row)
                self.emit("events", "c", None, row, again=copy > 0)
            return
        old = dict.fromkeys(self.fields) | events.pop(chance.randrange(len(events)))
        if chance.random() < 0.5:
            self.emit("events", "d", old, None)
        else:
            events.append(row)
            self.emit("events", "u", old, row)

    def transact(self):
        self.records, self.place = [], self.lsn + 100
        if self.chance.random() < 0.04:
            table = self.chance.choice(["items", "events"])
            getattr(self, table).clear()
            self.emit(table, "t", None, None)
        for _ in range(self.chance.randint(1, 4)):
            (self.change_items if self.chance.random() < 0.65 else self.change_events)()
        self.transactions.append(self.records)
        self.previous_commit = self.lsn = self.place + 50


def deliver(chance, transactions, partitions, longest=40):
    """The order in which records reach the log. A crash loses the tail of some partitions."""
    arrived, time, start = [], 1_700_000_000_000, 0
    while start < len(transactions):
        end = min(len(transactions), start + chance.randint(5, longest))
        crashes = end < len(transactions)
        queues = {}
        for topic, key, value, headers in (
            each for part in transactions[start:end] for each in part
        ):
            time += chance.random() < 0.3
            place = zlib.crc32(json.dumps(key).encode()) if key else chance.randrange(99)
            headers = (headers or {}) | {RUN_ID: f"run{len(arrived)}"}
            queues.setdefault((topic, place % partitions), []).append((key, value, headers, time))
        acknowledged = max(start, end - chance.randint(1, 4)) if crashes else end
        resent = {
            id(each[2]) for part in transactions[acknowledged:end] for each in part if each[2]
        }
        for queue in queues.values():
            first = next((i for i, each in enumerate(queue) if id(each[1]) in resent), len(queue))
            del queue[chance.randint(first, len(queue) + 1) :]
        while waiting := [place for place, queue in queues.items() if queue]:
            place = chance.choice(waiting)
            arrived += [
                (place, queues[place].pop(0)) for _ in queues[place][: chance.randint(1, 9)]
            ]
        start, time = acknowledged, time + 5000
    return arrived


def may_pause(arrived, count):
    """A run that is to catch up stops at the create of a key change whose delete has not come."""
    halves = [
        each[1][1]["payload"] for each in arrived[:count] if len(each[1][2]) > 1 and each[1][1]
    ]
    deletes = {each["source"]["lsn"] for each in halves if each["op"] == "d"}
    return all(each["source"]["lsn"] in deletes for each in halves)


def check(topics, target, seed, partitions, transactions=120, pauses=8):
    chance = random.Random(seed)
    history = History(chance)
    for number in range(transactions):
        if number == transactions // 2:
            history.fields["added"] = "string"
        history.transact()
    arrived = deliver(chance, history.transactions, partitions)
    for table in ("items", "events"):  # Kafka shows a partition before it has records
        for partition in range(partitions):
            topics.add(None, None, f"shop.public.{table}", partition)
    candidates = [count for count in range(len(arrived)) if may_pause(arrived, count)]
    # The hardest moment is between the halves of a key change.
    halfway = [
        count for count in candidates if "__debezium.newkey" in (arrived[count - 1][1][2] or {})
    ]
    stops = {*chance.sample(candidates, pauses // 2), *chance.sample(halfway, pauses // 2)}
    for count, ((topic, partition), (key, value, headers, time)) in enumerate(arrived):
        if count in stops:
            topics.apply_so_far(target)
        topics.add(key, value, topic, partition, headers=headers, time=time)
    topics.apply(target)
    names = tuple(history.fields)
    for table, rows in (("items", history.items.values()), ("events", history.events)):
        topics.assert_rows(
            target, [[row.get(name) for name in names] for row in rows], table, names
        )


@pytest.mark.parametrize(
    ("seed", "partitions"), [(seed, 1 + seed % 4) for seed in range(sized(4, 12))]
)
def test_sqlite_ends_as_the_source(topics, sqlite, seed, partitions):
    check(topics, sqlite, seed, partitions)


@pytest.mark.parametrize("seed", range(100, sized(102, 104)))
def test_postgres_ends_as_the_source(topics, postgres, seed):
    check(topics, postgres, seed, 3)
