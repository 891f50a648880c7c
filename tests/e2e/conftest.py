import csv

import pytest

from stream_svdd import model_file
from stream_svdd.files import read_tables
from stream_svdd.training import Training, train
from tests.e2e.harness import baseline


@pytest.fixture(scope="session")
def baseline_model(tmp_path_factory):
    """The path of a model trained on the baseline, for ``--model-file``."""
    folder, events = tmp_path_factory.mktemp("baseline"), baseline()
    with (folder / "events.csv").open("w", newline="") as file:
        csv.writer(file).writerows([events[0].keys(), *(event.values() for event in events)])
    (table,) = read_tables(folder / "events.csv")
    model_file.save(train(table, Training()), folder / "model.svdd")
    return folder / "model.svdd"
