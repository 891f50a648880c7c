import pytest

from stream_svdd.features.table import Table
from stream_svdd.training import Training, train
from tests.fuzz.rig import events


@pytest.fixture(scope="session")
def detector():
    return train(Table.of_records(events(300)), Training())
