from contextlib import closing

from stream_svdd_topology.broker import reading
from stream_svdd_topology.settings import Settings


def test_a_partition_added_later_is_followed(kafka, site, monkeypatch):
    monkeypatch.setattr(reading, "_LOOK_EVERY_S", 0.1)
    site.create(site.output)
    site.send([b"before"], topic=site.output)
    with closing(reading.read(Settings(brokers=kafka.brokers), site.output, idle_s=20)) as records:
        assert next(records).value() == b"before"
        site.admin.create_partitions({site.output: 2})
        site.admin.wait_for_topics([site.output])
        site.producer.close()
        del site.producer  # it knows of only one partition
        site.send([b"added"], topic=site.output, partition=1)
        assert next(records).value() == b"added"
        site.send([b"after"], topic=site.output, partition=0)
        assert next(records).value() == b"after"
