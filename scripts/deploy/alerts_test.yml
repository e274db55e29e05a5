# Every alert fires for the node "bad", and none for the node "good".
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="firn", instance="bad"}', values: 0x60}
      - {series: 'firn_ready{job="firn", instance="bad"}', values: 1x40 0x19}
      - {series: 'firn_store_connected{job="firn", instance="bad"}', values: 1x20 0x39}
      - {series: 'firn_lease_seconds{job="firn", instance="bad"}', values: 3600x19 3600-90x40}
      - {series: 'firn_store_errors_total{job="firn", instance="bad"}', values: 0+2x60}
      - {series: 'firn_store_call_duration_seconds_sum{job="firn", instance="bad"}', values: 0+20x60}
      - {series: 'firn_store_call_duration_seconds_count{job="firn", instance="bad"}', values: 0+20x60}
      - {series: 'firn_rollbacks_total{job="firn", instance="bad"}', values: 0x9 1x50}
      - {series: 'firn_clock_skew_seconds{job="firn", instance="bad"}', values: -2x60}
      - {series: 'firn_free_workers{job="firn", instance="bad"}', values: 128x60}
      - {series: 'firn_workers_limit{job="firn", instance="bad"}', values: 1024x60}
      - {series: 'firn_epoch_remaining_seconds{job="firn", instance="bad"}', values: 30000000x60}
      - {series: 'firn_seq_tags_failing{job="firn", instance="bad"}', values: 1x60}
      - {series: 'firn_seq_tags_dry{job="firn", instance="bad"}', values: 1x60}
      - {series: 'firn_code_space_used_ratio{job="firn", instance="bad", space="pin"}', values: 0.75x60}
      - {series: 'firn_http_requests_total{job="firn", instance="bad", route="/id", status="200"}', values: 0+300x60}
      - {series: 'firn_http_requests_total{job="firn", instance="bad", route="/id", status="503"}', values: 0+100x60}
      - {series: 'up{job="firn", instance="good"}', values: 1x60}
      - {series: 'firn_ready{job="firn", instance="good"}', values: 1x60}
      - {series: 'firn_store_connected{job="firn", instance="good"}', values: 1x60}
      - {series: 'firn_lease_seconds{job="firn", instance="good"}', values: 3600x60}
      - {series: 'firn_store_errors_total{job="firn", instance="good"}', values: 0x9 1x50}
      - {series: 'firn_store_call_duration_seconds_sum{job="firn", instance="good"}', values: 0+1x60}
      - {series: 'firn_store_call_duration_seconds_count{job="firn", instance="good"}', values: 0+20x60}
      - {series: 'firn_rollbacks_total{job="firn", instance="good"}', values: 1x60}
      - {series: 'firn_clock_skew_seconds{job="firn", instance="good"}', values: 0.1x60}
      - {series: 'firn_free_workers{job="firn", instance="good"}', values: 1000x60}
      - {series: 'firn_workers_limit{job="firn", instance="good"}', values: 1024x60}
      - {series: 'firn_epoch_remaining_seconds{job="firn", instance="good"}', values: 2000000000x60}
      - {series: 'firn_seq_tags_failing{job="firn", instance="good"}', values: 0x60}
      - {series: 'firn_seq_tags_dry{job="firn", instance="good"}', values: 0x60}
      - {series: 'firn_code_space_used_ratio{job="firn", instance="good", space="pin"}', values: 0.75x60}
      - {series: 'firn_code_space_used_ratio{job="firn", instance="good", space="link"}', values: 0.5x60}
      - {series: 'firn_http_requests_total{job="firn", instance="good", route="/id", status="200"}', values: 0+300x60}
      - {series: 'firn_http_requests_total{job="firn", instance="good", route="/id", status="503"}', values: 0+1x60}
      - {series: 'firn_http_requests_total{job="firn", instance="good", route="/readyz", status="503"}', values: 0+100x60}
    alert_rule_test:
      - alertname: FirnDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: critical}
            exp_annotations: {summary: "bad cannot be scraped."}
      - {alertname: FirnNotReady, eval_time: 42m, exp_alerts: []}
      - alertname: FirnNotReady
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: critical}
            exp_annotations: {summary: "bad cannot issue IDs; /status says why."}
      - alertname: FirnStoreUnreachable
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "bad cannot reach its store, and is living on its lease."}
      - {alertname: FirnLeaseRunningOut, eval_time: 35m, exp_alerts: []}
      - alertname: FirnLeaseRunningOut
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: critical}
            exp_annotations: {summary: "bad stops issuing in 15m 0s unless its store returns."}
      - alertname: FirnStoreErrors
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "The heartbeats of bad keep failing."}
      - alertname: FirnStoreSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "The store takes 1s to answer bad."}
      - alertname: FirnClockRollback
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "The clock of bad went back; check its time service."}
      - {alertname: FirnClockRollback, eval_time: 30m, exp_alerts: []}
      - alertname: FirnClockSkew
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "The clock of bad is 2s from the store's."}
      - alertname: FirnWorkersRunningOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "bad sees only 12.5% of the worker IDs free."}
      - alertname: FirnEpochRunningOut
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "The layout of bad runs out of time within a year."}
      - alertname: FirnCounterFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: warning}
            exp_annotations: {summary: "bad cannot refill some counters; /status names them."}
      - alertname: FirnCounterDry
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: critical}
            exp_annotations: {summary: "bad has a counter with no values left; /status names it."}
      - alertname: FirnCodeSpaceCrowded
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: firn, space: pin, severity: warning}
            exp_annotations: {summary: "Code space pin is 75% used."}
      - alertname: FirnRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: firn, instance: bad, severity: critical}
            exp_annotations: {summary: "bad fails 25% of its requests."}
