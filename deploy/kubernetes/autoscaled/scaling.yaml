apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: stream-svdd
spec:
  scaleTargetRef:
    name: stream-svdd
  minReplicaCount: 2
  maxReplicaCount: 12 # KEDA also stops at the input's number of partitions
  triggers:
    - type: kafka
      metadata:
        # These three repeat brokers, name and input of ../base/settings.toml.
        # KEDA connects from its own namespace, so give it the brokers' full names.
        bootstrapServers: kafka.default.svc:9092
        consumerGroup: stream-svdd
        topic: events
        offsetResetPolicy: earliest
        # For each worker: about two seconds of its work, since offsets are committed once a second.
        lagThreshold: "400000"
