"""Every metric that the worker serves. docs/operations.md lists them, and a test keeps the two in step."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

READ = Counter("stream_svdd_events_read", "Records handled: scored, rejected or tombstones.")
SCORED = Counter("stream_svdd_events_scored", "Events that got a verdict.")
REJECTED = Counter("stream_svdd_events_rejected", "Records sent to the rejected topic.")
TOMBSTONES = Counter("stream_svdd_tombstones", "Records with no value.")
EXPIRED = Counter("stream_svdd_offsets_expired", "Offsets that retention removed before they were scored.")
ABORTS = Counter("stream_svdd_transactions_aborted", "Failed transactions, whose events were read again.")
ALERTS = Counter("stream_svdd_alerts", "Alerts emitted.")
SUPPRESSED = Counter("stream_svdd_alerts_suppressed", "Alerts that a rule held back.", ["rule"])
ENTITIES = Gauge("stream_svdd_entities", "Entities that this scorer remembers.")
WRONG_TYPES = Counter("stream_svdd_wrong_types", "Values of the wrong type, scored as missing.", ["field"])
BATCH_SECONDS = Histogram(
    "stream_svdd_batch_seconds",
    "Time to decode, score and explain a batch.",
    buckets=(0.001, 0.005, 0.02, 0.1, 1),
)
LAG = Gauge("stream_svdd_lag_events", "Records waiting in this scorer's partitions.")
READY = Gauge("stream_svdd_ready", "1 while /readyz says ready.")

MODEL_VERSION = Gauge("stream_svdd_model_version", "The serving model's version; 0 during the warm-up.")
MODEL_AGE = Gauge("stream_svdd_model_age_seconds", "Time since the serving model was published or loaded.")
BUDGET = Gauge("stream_svdd_false_alarm_budget", "The serving model's false-alarm rate.")
SWAPS = Counter("stream_svdd_model_swaps", "Changes from one model to another.")

OWNER = Gauge("stream_svdd_trainer_owner", "1 on the one trainer that publishes.")
FITS = Counter("stream_svdd_fits", "Fits that finished, with any outcome.")
REFUSALS = Counter("stream_svdd_models_refused", "Fits that crashed or that the gate refused.")
ROLLBACKS = Counter("stream_svdd_rollbacks", "Models withdrawn for flooding.")
FIT_SECONDS = Gauge("stream_svdd_fit_seconds", "How long the last fit took.")
WINDOW_ROWS = Gauge("stream_svdd_window_rows", "Sampled events in the training window.")
INCIDENT_OPEN = Gauge("stream_svdd_incident_open", "1 while an incident is open and held out of training.")
