# For `promtool test rules`: each rule is quiet at first, and fires later.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'stream_svdd_incident_open{job="j",instance="a"}', values: 0x10 1x10}
      - {series: 'stream_svdd_incident_open{job="j",instance="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: StreamSvddIncidentOpen, eval_time: 9m}
      - alertname: StreamSvddIncidentOpen
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations:
              summary: Far more events alert than usual. See `stream-svdd alerts --incidents`.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_ready{job="j",instance="a"}', values: 1x10 stale}
      - {series: 'stream_svdd_ready{job="j",instance="b"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: StreamSvddDown, eval_time: 20m}
      - alertname: StreamSvddDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations:
              summary: No worker is ready, so nothing is scored.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_offsets_expired_total{job="j",instance="a"}', values: 0x10 500x10}
    alert_rule_test:
      - {alertname: StreamSvddEventsExpired, eval_time: 9m}
      - alertname: StreamSvddEventsExpired
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations:
              summary: Retention removed events before they were scored. The log names their offsets.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_ready{job="j",instance="a"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: StreamSvddWorkerNotReady, eval_time: 14m}
      - alertname: StreamSvddWorkerNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: j, instance: a, severity: warning}
            exp_annotations:
              summary: A worker is not ready. Its /readyz says why.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_lag_events{job="j",instance="a"}', values: 50000x20 100000x20}
      - {series: 'stream_svdd_events_read_total{job="j",instance="a"}', values: 0+60000x40}
    alert_rule_test:
      - {alertname: StreamSvddFallingBehind, eval_time: 20m}
      - alertname: StreamSvddFallingBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: The backlog is more than a minute's work. Add scorers.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_events_rejected_total{job="j",instance="a"}', values: 0+5x20 200+100x20}
      - {series: 'stream_svdd_events_read_total{job="j",instance="a"}', values: 0+1000x40}
    alert_rule_test:
      - {alertname: StreamSvddRejects, eval_time: 20m}
      - alertname: StreamSvddRejects
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: Over 1% of records are rejected. The rejected topic gives the reasons.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_model_version{job="j",instance="a"}', values: 0x70}
    alert_rule_test:
      - {alertname: StreamSvddNoModel, eval_time: 50m}
      - alertname: StreamSvddNoModel
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: There is still no model. See `stream-svdd status`.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_model_version{job="j",instance="a"}', values: 1x5 2x15 3x20}
      - {series: 'stream_svdd_model_version{job="j",instance="b"}', values: 1x6 2x34}
    alert_rule_test:
      - {alertname: StreamSvddModelsDiffer, eval_time: 20m}
      - alertname: StreamSvddModelsDiffer
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: Workers serve different models. One may have refused the latest; see its log.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_trainer_owner{job="j",instance="a"}', values: 1x20 0x20}
      - {series: 'stream_svdd_trainer_owner{job="j",instance="b"}', values: 0x40}
    alert_rule_test:
      - {alertname: StreamSvddNoTrainer, eval_time: 20m}
      - alertname: StreamSvddNoTrainer
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: No trainer is at work, so no model is fitted and no incident is opened.

  - interval: 1m
    input_series:
      - {series: 'stream_svdd_models_refused_total{job="j",instance="a"}', values: 0+1x70}
      - {series: 'stream_svdd_model_age_seconds{job="j",instance="a"}', values: 0+60x70}
    alert_rule_test:
      - {alertname: StreamSvddModelsRefused, eval_time: 50m}
      - alertname: StreamSvddModelsRefused
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: Every fit for an hour was refused, and the old model serves on. See `stream-svdd status`.
