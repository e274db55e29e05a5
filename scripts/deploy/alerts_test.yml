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
      - {series: 'firn_errors_total{job="firn", instance="bad", code="no_worker"}', values: 0+100x60}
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
      - {series: 'firn_errors_total{job="firn", instance="good", code="starting"}', values: 0+101x60}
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

  # "bad" is fenced at minute 20, in doubt from 21 to 29, and finds a worker taken at 20. "brief" has a
  # fence between two scrapes. "new" counted both before its first scrape, at 20. "good" did so long ago.
  - interval: 1m
    input_series:
      - {series: 'firn_store_fenced{instance="bad"}', values: 0x19 1x9 0x60}
      - {series: 'firn_store_in_doubt{instance="bad"}', values: 0x20 1x8 0x60}
      - {series: 'firn_store_fences_total{instance="bad"}', values: 0x19 1x70}
      - {series: 'firn_worker_collisions_total{instance="bad"}', values: 0x19 1x70}
      - {series: 'firn_store_unprotected{instance="bad"}', values: 1x90}
      - {series: 'firn_store_clock_lead_seconds{instance="bad"}', values: 0x19 120x70}
      - {series: 'firn_store_fenced{instance="brief"}', values: 0x90}
      - {series: 'firn_store_fences_total{instance="brief"}', values: 0x19 1x70}
      - {series: 'firn_process_start_time_seconds{instance="new"}', values: _x20 1170x70}
      - {series: 'firn_store_fenced{instance="new"}', values: _x20 0x70}
      - {series: 'firn_store_fences_total{instance="new"}', values: _x20 1x70}
      - {series: 'firn_worker_collisions_total{instance="new"}', values: _x20 1x70}
      - {series: 'firn_process_start_time_seconds{instance="good"}', values: -86400x90}
      - {series: 'firn_store_fenced{instance="good"}', values: 0x90}
      - {series: 'firn_store_in_doubt{instance="good"}', values: 0x90}
      - {series: 'firn_store_fences_total{instance="good"}', values: 1x90}
      - {series: 'firn_worker_collisions_total{instance="good"}', values: 1x90}
      - {series: 'firn_store_unprotected{instance="good"}', values: 0x90}
      - {series: 'firn_store_clock_lead_seconds{instance="good"}', values: 0x90}
    alert_rule_test:
      - {alertname: FirnStoreFenced, eval_time: 19m, exp_alerts: []}
      - alertname: FirnStoreFenced
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "The store of bad is fenced and grants nothing; see firn store status."}
      - {alertname: FirnStoreFenced, eval_time: 21m, exp_alerts: []}
      - alertname: FirnStoreInDoubt
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "The store of bad waits for a missing node or for firn store recover."}
      - {alertname: FirnStoreInDoubt, eval_time: 30m, exp_alerts: []}
      - alertname: FirnStoreWasFenced
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: brief, severity: warning}
            exp_annotations: {summary: "The store of brief was fenced; firn store status shows if writes were lost."}
          - exp_labels: {instance: new, severity: warning}
            exp_annotations: {summary: "The store of new was fenced; firn store status shows if writes were lost."}
      - {alertname: FirnStoreWasFenced, eval_time: 40m, exp_alerts: []}
      - alertname: FirnWorkerCollision
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "A worker of bad was given to another, so IDs may have repeated; /status has the span."}
          - exp_labels: {instance: new, severity: critical}
            exp_annotations: {summary: "A worker of new was given to another, so IDs may have repeated; /status has the span."}
      - {alertname: FirnWorkerCollision, eval_time: 85m, exp_alerts: []}
      - alertname: FirnStoreUnprotected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "The store of bad can keep no fence; let its user create tables once."}
      - alertname: FirnStoreClockAhead
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "The store's clock has stepped 2m 0s ahead of bad."}

  # The store fails on "tinyid" and "leaf". The callers of "token" and "tag" are at fault.
  - interval: 1m
    input_series:
      - {series: 'firn_http_requests_total{instance="tinyid", route="/tinyid/id/nextId", status="200"}', values: 0+400x20}
      - {series: 'firn_errors_total{instance="tinyid", code="store_unavailable"}', values: 0+100x20}
      - {series: 'firn_http_requests_total{instance="leaf", route="/api/segment/get/{tag}", status="500"}', values: 0+100x20}
      - {series: 'firn_http_requests_total{instance="leaf", route="/readyz", status="200"}', values: 0+100x20}
      - {series: 'firn_errors_total{instance="leaf", code="store_fenced"}', values: 0+100x20}
      - {series: 'firn_http_requests_total{instance="token", route="/tinyid/id/nextId", status="200"}', values: 0+400x20}
      - {series: 'firn_errors_total{instance="token", code="unauthorized"}', values: 0+100x20}
      - {series: 'firn_http_requests_total{instance="tag", route="/api/segment/get/{tag}", status="500"}', values: 0+100x20}
      - {series: 'firn_errors_total{instance="tag", code="unknown_tag"}', values: 0+100x20}
    alert_rule_test:
      - alertname: FirnRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: tinyid, severity: critical}
            exp_annotations: {summary: "tinyid fails 25% of its requests."}
          - exp_labels: {instance: leaf, severity: critical}
            exp_annotations: {summary: "leaf fails 50% of its requests."}
      - alertname: FirnRequestsRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: token, severity: warning}
            exp_annotations: {summary: "token refuses 25% of its requests for their token or tag."}
          - exp_labels: {instance: tag, severity: warning}
            exp_annotations: {summary: "tag refuses 100% of its requests for their token or tag."}

  # The database of "bad" is beside ZooKeeper, and that of "alone" holds its leases too.
  - interval: 1m
    input_series:
      - {series: 'firn_database_connected{instance="bad"}', values: 0x20}
      - {series: 'firn_store_connected{instance="bad"}', values: 1x20}
      - {series: 'firn_database_connected{instance="alone"}', values: 0x20}
      - {series: 'firn_store_connected{instance="alone"}', values: 0x20}
      - {series: 'firn_database_connected{instance="good"}', values: 1x3 0 1x15}
      - {series: 'firn_store_connected{instance="good"}', values: 1x20}
      - {series: 'firn_store_wait_duration_seconds_bucket{instance="bad", family="keys", le="0.5"}', values: 0+80x20}
      - {series: 'firn_store_wait_duration_seconds_bucket{instance="bad", family="keys", le="1"}', values: 0+100x20}
      - {series: 'firn_store_wait_duration_seconds_bucket{instance="bad", family="keys", le="+Inf"}', values: 0+100x20}
      - {series: 'firn_store_wait_duration_seconds_bucket{instance="good", family="keys", le="0.5"}', values: 0+95x20}
      - {series: 'firn_store_wait_duration_seconds_bucket{instance="good", family="keys", le="1"}', values: 0+100x20}
      - {series: 'firn_store_wait_duration_seconds_bucket{instance="good", family="keys", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: FirnDatabaseUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "bad cannot write to its database; its log says why."}
      - alertname: FirnRequestsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, family: keys, severity: warning}
            exp_annotations: {summary: "On bad, one in ten waits for keys takes 750ms or more."}
