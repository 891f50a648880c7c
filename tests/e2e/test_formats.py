from benchmarks.formats.registry import LocalRegistry
from tests.e2e.harness import SPIKE, baseline
from tests.formats.writers import AVRO, PROTO, Writers, record


def test_enveloped_avro_and_protobuf_through_a_registry_outage(site, tmp_path):
    with LocalRegistry() as registry:
        writers = Writers(registry.url, tmp_path)
        avro = writers.avro(record("Envelope", after=["null", AVRO]))
        protobuf = writers.protobuf(PROTO + "message Envelope { Event after = 1; }", "Envelope")
        late = [protobuf({"after": SPIKE}), b"\0\0\0\0\x63{}", avro({"after": SPIKE})]
        latest = writers.json()({"after": SPIKE})
        site.create(partitions=2)
        worker = site.worker("--schema-registry", registry.url, "--payload", "after", "--warmup", 500)
        site.send([avro({"after": event}) for event in (*baseline(1000), None)])
        (alert,) = site.wait_alerts(site.send([avro({"after": SPIKE})]))
        assert alert["event"] == SPIKE
        site.wait_done()

        registry.stop()
        places = site.send(late, partition=0)
        worker.wait_until(lambda: "Schema Registry" in worker.get("/readyz")[1])
        assert worker.get("/healthz")[0] == 200
        assert (site.rejects(), site.lag()) == ([], 3)

        registry.start()
        assert [alert["event"] for alert in site.wait_alerts(places[::2])] == [SPIKE, SPIKE]
        site.wait_done()
        worker.wait_ready()
        assert [reject["reason"] for reject in site.rejects()] == ["unknown schema id 99"]
        assert worker.metric("tombstones") == 1
        site.run("feedback", "normal", alert["id"])

        registry.failure = 503
        site.send([latest])
        worker.wait_until(lambda: worker.get("/readyz")[0] == 503)
        assert worker.stop() == 0
        assert site.lag() == 1
