"""A sink other than `cutover apply`: it upserts envelopes, and commits its offsets later."""

import json
import threading
import time

import psycopg
from confluent_kafka import Consumer, TopicPartition
from psycopg import sql


class Sink:
    """`tables` maps a topic to its table in PostgreSQL. It passes over the records for which
    `skips` is true, and writes for as long as its `with` lasts and `is_paused` is false."""

    def __init__(self, kafka, group, url, tables, commit_seconds=1.0):
        self.url, self.tables, self.commit_seconds = url, tables, commit_seconds
        own = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
        self.consumer = Consumer(kafka.client_settings() | own)
        self.consumer.assign([TopicPartition(topic, n) for topic in tables for n in range(3)])
        self.skips, self.skipped, self.failures = lambda topic, key: False, [], []
        self.written, self.committed, self.is_paused = {}, {}, False
        self.stopping, self.thread = threading.Event(), threading.Thread(target=self.run)

    def write(self, connection, message):
        key = json.loads(message.key()) if message.key() else {}
        if self.skips(message.topic(), key):
            self.skipped.append(message)
            return
        row = json.loads(message.value())["after"] if message.value() else None
        table = sql.Identifier(self.tables[message.topic()])
        for name, value in key.items():
            delete = sql.SQL("DELETE FROM {} WHERE {} = %s").format(table, sql.Identifier(name))
            connection.execute(delete, [value])
        if row:
            insert = "INSERT INTO {0} SELECT * FROM json_populate_record(NULL::{0}, %s)"
            connection.execute(sql.SQL(insert).format(table), [json.dumps(row)])

    def commit(self):
        if self.written != self.committed:
            offsets = [TopicPartition(*place, offset) for place, offset in self.written.items()]
            self.consumer.commit(offsets=offsets, asynchronous=False)
            self.committed = dict(self.written)

    def follow(self, connection):
        last_commit = time.monotonic()
        while not self.stopping.wait(0.01):
            messages = [] if self.is_paused else self.consumer.consume(500, 0.05)
            with connection.transaction(), connection.pipeline():
                for message in messages:
                    assert not message.error(), message.error()
                    self.write(connection, message)
            for message in messages:
                self.written[message.topic(), message.partition()] = message.offset() + 1
            if time.monotonic() - last_commit > self.commit_seconds:
                self.commit()
                last_commit = time.monotonic()

    def run(self):
        try:
            with psycopg.connect(self.url, autocommit=True) as connection:
                self.follow(connection)
        except Exception as failure:
            self.failures.append(failure)

    def has_committed(self, message):
        return self.committed.get((message.topic(), message.partition()), 0) > message.offset()

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
        self.consumer.close()
        assert not self.failures
