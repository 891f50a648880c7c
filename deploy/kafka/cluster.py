"""Several Apache Kafka nodes on loopback, each a broker and a controller, with every topic replicated."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self

from deploy.kafka.local import HOST, LocalKafka, classpath, free_port


class LocalCluster:
    """Lives for a ``with`` block. It goes on serving while a minority of its ``nodes`` is down."""

    def __init__(self, size: int = 3, *, heap_mb: int = 384) -> None:
        controllers = [f"{HOST}:{free_port()}" for _ in range(size)]
        majority = size // 2 + 1
        shared = {
            "controller.quorum.voters": ",".join(f"{n}@{address}" for n, address in enumerate(controllers)),
            "default.replication.factor": size,
            "min.insync.replicas": majority,
            "offsets.topic.num.partitions": size,
            "offsets.topic.replication.factor": size,
            "transaction.state.log.num.partitions": size,
            "transaction.state.log.replication.factor": size,
            "transaction.state.log.min.isr": majority,
            "leader.imbalance.check.interval.seconds": 10,  # a node that comes back gets its share again
        }
        self.nodes = []
        for number, controller in enumerate(controllers):
            port = free_port()
            own = {"node.id": number, "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{controller}"}
            self.nodes.append(LocalKafka(shared | own, port=port, heap_mb=heap_mb))
        self.brokers = ",".join(node.brokers for node in self.nodes)

    def __enter__(self) -> Self:
        classpath()  # fetched once, not by each node
        with ExitStack() as stack:
            self._together(stack.enter_context)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self) -> None:
        """Start the nodes that are down, and return once all serve."""
        self._together(LocalKafka.start)

    def kill(self) -> None:
        self._together(LocalKafka.kill)

    def _together(self, action: Callable[[LocalKafka], object]) -> None:
        """No node serves before a majority of them is up."""
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            list(pool.map(action, self.nodes))
