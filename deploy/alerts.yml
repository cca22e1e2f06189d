# Prometheus alert rules. They expect the scrape job to be named "concilium": see docs/operation.md.
# What comes from the database is the same on every host, so `max` makes one alert of it.
groups:
  - name: concilium
    rules:
      - alert: ConciliumDown
        expr: up{job="concilium"} == 0 or absent(up{job="concilium"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Concilium or its database does not answer, or Prometheus's key is refused.

      - alert: ConciliumAnswersFail
        expr: |
          sum(rate(concilium_request_seconds_count{route=~".*/predict.*|/cds-services.*", status=~"5.."}[5m]))
          / sum(rate(concilium_request_seconds_count{route=~".*/predict.*|/cds-services.*"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of requests for answers fail. The log has the cause.

      - alert: ConciliumAnswersSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (
            rate(concilium_request_seconds_bucket{route=~".*/predict|/cds-services/[^/]+"}[5m])
          )) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One answer in twenty takes over half a second.

      - alert: ConciliumCardsRefused
        expr: |
          sum(rate(concilium_request_seconds_count{route=~"/cds-services/[^/]+", status=~"4.."}[30m]))
          / sum(rate(concilium_request_seconds_count{route=~"/cds-services/[^/]+"}[30m])) > 0.1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Over 10% of CDS Hooks calls are refused. Check the record system's prefetch and token.

      - alert: ConciliumNoWorker
        expr: max(changes(concilium_worker_beats[5m])) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No worker is alive, so training, retention and wiping stand still.

      - alert: ConciliumJobsWaiting
        expr: max(concilium_jobs{status="queued"}) > 0
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: The queue of jobs has not been empty for three hours.

      - alert: ConciliumModelWithdrawn
        expr: |
          max by (model) (concilium_served_version) == 0
          and max by (model) (max_over_time(concilium_served_version[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} no longer serves any version."

      - alert: ConciliumModelAlarm
        expr: max by (model) (concilium_alarms) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} has drifted or does worse than expected. See its monitoring."

      - alert: ConciliumErasureNotWiped
        expr: max(concilium_unwiped_erasures) > 0
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: Erased records are still in the database's files after three hours.
