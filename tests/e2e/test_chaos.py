from benchmarks.chaos.run import MODES, Run
from deploy.kafka.cluster import LocalCluster


def test_a_short_run_of_faults_on_three_brokers_loses_nothing(kafka, tmp_path):
    faults = ["add a partition", "KILL trainer", "kill a broker", "STOP scorer"]
    with LocalCluster() as cluster:
        results = Run(cluster, tmp_path, seed=0).go(faults, MODES)
    for found in results.values():
        assert found.failures == [], f"the workers' logs are in {tmp_path}"
        assert found.figures["planted outliers"] > 1000 and found.figures["trainer takeovers"] >= 1
