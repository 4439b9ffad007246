"""Generated logs give `apply`, `verify` and a plain model one table, wherever a batch ends."""

import random

import pytest

from tests.e2e.apply.test_model import History, deliver, may_pause
from tests.e2e.apply.topics import RECORD_ID, RUN_ID
from tests.support.sizes import sized


class LabelledHistory(History):
    """With the ids that `capture` gives, more truncates, and a key that is checked late."""

    def transact(self):
        if self.chance.random() < 0.3:
            self.records, self.place = [], self.lsn + 100
            self.chance.choice([self.shift_keys, self.shift_keys, self.truncate])()
            self.transactions.append(self.records)
            self.previous_commit = self.lsn = self.place + 50
        else:
            super().transact()
        change = part = 0
        for index, (topic, key, value, headers) in enumerate(self.records):
            is_first_part = value and "__debezium.oldkey" not in (headers or {})
            change, part = (index, 0) if is_first_part else (change, part + 1)
            label = {RECORD_ID: f"1:0:{self.lsn}:{change}:{part}"}
            self.records[index] = (topic, key, value, (headers or {}) | label)

    def truncate(self):
        table = self.chance.choice(["items", "events"])
        getattr(self, table).clear()
        self.emit(table, "t", None, None)

    def shift_keys(self):
        """UPDATE items SET id = id + 1, with rows in any order."""
        rows = self.chance.sample(list(self.items.values()), len(self.items))
        self.items = {row["id"] + 1: row | {"id": row["id"] + 1} for row in rows}
        for row in rows:
            old, new = row["id"], row["id"] + 1
            self.emit("items", "d", row, None, old, {"__debezium.newkey": new})
            self.emit("items", "c", None, self.items[new], new, {"__debezium.oldkey": old}, True)


def generate(seed, has_ids, partitions, transactions):
    chance = random.Random(seed)
    history = LabelledHistory(chance)
    for _ in range(transactions):
        history.transact()
    arrived = deliver(chance, history.transactions, partitions, longest=transactions // 2)
    for _, (_, _, headers, _) in arrived:
        del headers[RUN_ID if has_ids else RECORD_ID]
    return history, arrived


def check(topics, target, seed, has_ids, partitions, transactions, cuts):
    history, arrived = generate(seed, has_ids, partitions, transactions)
    for table in ("items", "events"):
        key = "PRIMARY KEY" if table == "items" else ""
        target.execute(f"CREATE TABLE {table} (id int {key}, v text, big text)")
        for partition in range(partitions):
            topics.add(None, None, f"shop.public.{table}", partition)
    for count, ((topic, partition), (key, value, headers, time)) in enumerate(arrived):
        if cuts and may_pause(arrived, count):
            topics.apply_so_far(target)
        topics.add(key, value, topic, partition, headers=headers, time=time)
    topics.apply(target)
    names = tuple(history.fields)
    for table, rows in (("items", history.items.values()), ("events", history.events)):
        topics.assert_rows(target, [[row[name] for name in names] for row in rows], table, names)
    outcome = topics.verify(target, "items", "events")
    assert outcome.result == "PASS", outcome.out


PRODUCERS = pytest.mark.parametrize("has_ids", [True, False], ids=["capture", "debezium"])


@PRODUCERS
@pytest.mark.parametrize("seed", range(sized(1, 9)))
def test_a_batch_ends_after_every_record(topics, sqlite, seed, has_ids):
    check(topics, sqlite, seed, has_ids, 3 - seed % 3, transactions=12, cuts=True)


@PRODUCERS
@pytest.mark.parametrize("seed", range(sized(6, 40)))
def test_one_batch(topics, sqlite, seed, has_ids):
    check(topics, sqlite, seed, has_ids, 1 + seed % 4, transactions=60, cuts=False)
