from contextlib import ExitStack, closing

import pytest

from tests.e2e.capture.conftest import new_capture  # noqa: F401
from tests.e2e.verify.chain import Chain
from tests.e2e.verify.records import Log, Service
from tests.support.kafka import KafkaServer
from tests.support.kafka.pipeline import Pipeline


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path)


@pytest.fixture
def chain(log, new_database, tmp_path):
    return Chain(log, new_database, tmp_path)


@pytest.fixture
def service():
    with closing(Service()) as running:
        yield running


@pytest.fixture
def kafka(servers):
    return servers.get(KafkaServer)


@pytest.fixture
def copy(new_database):
    """copy(ROWS) holds APP.T (id, v) as of whichever SCN a test names."""

    def make(rows, key=("id",)):
        database = new_database("sqlite")
        database.create("t", {"id": "integer", "v": "text"}, rows, key)
        return database

    return make


@pytest.fixture
def new_pipeline(servers, new_database, tmp_path):
    """new_pipeline(DATABASE, SETTINGS, schemas=...) is a running connector."""
    with ExitStack() as stack:

        def make(database, settings=None, **options):
            pipeline = Pipeline(servers, database, tmp_path, settings, **options)
            return stack.enter_context(closing(pipeline))

        yield make
