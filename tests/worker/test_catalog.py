"""The models topic as any reader finds it, whoever wrote to it and whenever it was compacted."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_svdd.features.table import Table
from stream_svdd.models import RECIPES
from stream_svdd.training import Training, train
from stream_svdd_topology.broker.catalog import KEPT_MODELS, OWNER, Catalog

CHUNK_BYTES = 2000


def read(log):
    catalog = Catalog()
    for offset, (key, value) in log.items():
        catalog.apply(key, value, offset)
    return catalog


def compacted(log):
    latest = {key: offset for offset, (key, _) in log.items()}
    return {offset: (key, value) for offset, (key, value) in log.items() if value and latest[key] == offset}


def test_readers_agree_on_the_newest_model_of_the_latest_owner_and_the_topic_stays_small():
    table = Table({"x": np.random.default_rng(0).normal(size=500)}, 500)
    detector = train(table, Training(recipe=RECIPES["lt"]))

    @settings(max_examples=25)
    @given(st.lists(st.sampled_from(["publish"] * 4 + ["claim", "stale", "die"]), min_size=20, max_size=40))
    def check(steps):
        log, catalog = {}, Catalog()

        def write(records):
            for key, value in list(records):
                log[len(log)] = key, value
                catalog.apply(key, value, len(log) - 1)

        write([(OWNER, b"first")])
        for number, step in enumerate(["publish", *steps, "publish", "publish"]):
            model = replace(detector, version=catalog.last_version + 1, trained_rows=number)
            if step == "claim":
                write([(OWNER, b"next")])
            elif step == "die":  # before the manifest
                write(catalog.publish(model, catalog.epoch, CHUNK_BYTES)[1][:-1])
            elif step == "stale":
                write(catalog.publish(model, catalog.history[0].epoch - 1, CHUNK_BYTES)[1])
            else:
                newest, records = catalog.publish(model, catalog.epoch, CHUNK_BYTES)
                write([*records, *catalog.prune({newest.id})])
            assert catalog.choose(None)[0] == read(compacted(log)).choose(None)[0] == newest
        assert read(compacted(log)).epoch == catalog.epoch
        assert len(compacted(log)) <= 1 + (KEPT_MODELS + 1) * (newest.chunks + 1)

    check()
