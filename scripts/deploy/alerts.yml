# Prometheus alert rules for firn, explained in docs/reference/metrics.md. They expect the scrape job to be
# named firn. Check a change with: promtool test rules alerts_test.yml
groups:
  - name: firn
    rules:
      - alert: FirnDown
        expr: up{job="firn"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: FirnNotReady
        expr: firn_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot issue IDs; /status says why."

      - alert: FirnStoreUnreachable
        expr: firn_store_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, and is living on its lease."

      # A database that holds the leases is FirnStoreUnreachable's.
      - alert: FirnDatabaseUnreachable
        expr: firn_database_connected == 0 and firn_store_connected == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database; its log says why."

      # Measured against the node's own lease, so that it suits any --lease.
      - alert: FirnLeaseRunningOut
        expr: firn_lease_seconds < max_over_time(firn_lease_seconds[1d]) / 2 and firn_store_connected == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stops issuing in {{ $value | humanizeDuration }} unless its store returns."

      - alert: FirnStoreFenced
        expr: firn_store_fenced == 1 unless firn_store_in_doubt == 1
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} is fenced and grants nothing; see firn store status."

      - alert: FirnStoreInDoubt
        expr: firn_store_in_doubt == 1
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} waits for a missing node or for firn store recover."

      # For a fence that no scrape saw. increase() misses what a process counted before its first
      # scrape, hence the second test, here and in the next rule.
      - alert: FirnStoreWasFenced
        expr: >
          (increase(firn_store_fences_total[15m]) > 0
          or firn_store_fences_total > 0 and time() - firn_process_start_time_seconds < 900)
          unless firn_store_fenced == 1
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.instance }} was fenced; firn store status shows if writes were lost."

      - alert: FirnWorkerCollision
        expr: >
          increase(firn_worker_collisions_total[1h]) > 0
          or firn_worker_collisions_total > 0 and time() - firn_process_start_time_seconds < 3600
        labels: {severity: critical}
        annotations:
          summary: "A worker of {{ $labels.instance }} was given to another, so IDs may have repeated; /status has the span."

      - alert: FirnStoreUnprotected
        expr: firn_store_unprotected == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.instance }} can keep no fence; let its user create tables once."

      - alert: FirnStoreClockAhead
        expr: firn_store_clock_lead_seconds > 1
        labels: {severity: warning}
        annotations:
          summary: "The store's clock has stepped {{ $value | humanizeDuration }} ahead of {{ $labels.instance }}."

      - alert: FirnStoreErrors
        expr: increase(firn_store_errors_total[5m]) > 3 and firn_store_connected == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The heartbeats of {{ $labels.instance }} keep failing."

      - alert: FirnStoreSlow
        expr: rate(firn_store_call_duration_seconds_sum[5m]) / rate(firn_store_call_duration_seconds_count[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The store takes {{ $value | humanizeDuration }} to answer {{ $labels.instance }}."

      - alert: FirnRequestsSlow
        expr: histogram_quantile(0.9, rate(firn_store_wait_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, one in ten waits for {{ $labels.family }} takes {{ $value | humanizeDuration }} or more."

      - alert: FirnClockRollback
        expr: increase(firn_rollbacks_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} went back; check its time service."

      - alert: FirnClockSkew
        expr: abs(firn_clock_skew_seconds) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from the store's."

      - alert: FirnWorkersRunningOut
        expr: firn_free_workers / firn_workers_limit < 0.25 and firn_ready == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees only {{ $value | humanizePercentage }} of the worker IDs free."

      - alert: FirnEpochRunningOut
        expr: firn_epoch_remaining_seconds < 365 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The layout of {{ $labels.instance }} runs out of time within a year."

      - alert: FirnCounterFailing
        expr: firn_seq_tags_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot refill some counters; /status names them."

      - alert: FirnCounterDry
        expr: firn_seq_tags_dry > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a counter with no values left; /status names it."

      # Every node reports the same figure, hence one alert per space.
      - alert: FirnCodeSpaceCrowded
        expr: max without (instance) (firn_code_space_used_ratio) >= 0.7
        labels: {severity: warning}
        annotations:
          summary: "Code space {{ $labels.space }} is {{ $value | humanizePercentage }} used."

      # By code, because a failure has status 200 on Tinyid's routes, and 500 on Leaf's even if it is the
      # caller's. These are the codes of status 5xx. Failed readiness probes, if any, are taken off.
      - alert: FirnRequestsFailing
        expr: >
          (sum without (code) (rate(firn_errors_total{code=~"internal|not_supported|starting|stopping|clock_rollback|clock_ahead|lease_expired|store_unavailable|store_fenced|counter_moved_back|no_worker|cluster_lost|time_exhausted|overloaded"}[5m]))
          - sum without (route, status) (rate(firn_http_requests_total{route="/readyz", status=~"5.."}[5m]) or 0 * rate(firn_http_requests_total[5m])))
          / sum without (route, status) (rate(firn_http_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."

      # What callers meet when a tag or a token was left behind in a move from Leaf or Tinyid.
      - alert: FirnRequestsRefused
        expr: >
          sum without (code) (rate(firn_errors_total{code=~"unauthorized|forbidden|unknown_tag|counter_exhausted"}[5m]))
          / sum without (route, status) (rate(firn_http_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanizePercentage }} of its requests for their token or tag."
