# The rules take each `job` to be one detector, with all of its scorers and trainers.
groups:
  - name: stream-svdd
    rules:
      - alert: StreamSvddIncidentOpen
        expr: max by (job) (stream_svdd_incident_open) == 1
        labels: {severity: critical}
        annotations:
          summary: Far more events alert than usual. See `stream-svdd alerts --incidents`.

      - alert: StreamSvddDown
        expr: max by (job) (max_over_time(stream_svdd_ready[1d])) unless max by (job) (stream_svdd_ready) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready, so nothing is scored.

      - alert: StreamSvddEventsExpired
        expr: sum by (job) (increase(stream_svdd_offsets_expired_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Retention removed events before they were scored. The log names their offsets.

      - alert: StreamSvddWorkerNotReady
        expr: stream_svdd_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker is not ready. Its /readyz says why.

      - alert: StreamSvddFallingBehind
        expr: >-
          sum by (job) (stream_svdd_lag_events)
          > 1000 + 60 * sum by (job) (rate(stream_svdd_events_read_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The backlog is more than a minute's work. Add scorers.

      - alert: StreamSvddRejects
        expr: >-
          sum by (job) (rate(stream_svdd_events_rejected_total[5m]))
          > 0.01 * sum by (job) (rate(stream_svdd_events_read_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records are rejected. The rejected topic gives the reasons.

      - alert: StreamSvddNoModel
        expr: max by (job) (stream_svdd_model_version) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: There is still no model. See `stream-svdd status`.

      - alert: StreamSvddModelsDiffer
        expr: max by (job) (stream_svdd_model_version) != min by (job) (stream_svdd_model_version)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers serve different models. One may have refused the latest; see its log.

      - alert: StreamSvddNoTrainer
        expr: sum by (job) (stream_svdd_trainer_owner) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No trainer is at work, so no model is fitted and no incident is opened.

      - alert: StreamSvddModelsRefused
        expr: >-
          sum by (job) (increase(stream_svdd_models_refused_total[1h])) >= 3
          and min by (job) (stream_svdd_model_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: Every fit for an hour was refused, and the old model serves on. See `stream-svdd status`.
