# Prometheus rules for one Greenroom deployment. docs/operations.md has each alert's remedy.
# Every process reports the gauges that come from the database, so the rules take their maximum.
groups:
  - name: greenroom
    rules:
      - alert: GreenroomDown
        expr: absent(greenroom_database_up)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: No Greenroom process can be scraped. }

      - alert: GreenroomDatabaseAway
        expr: greenroom_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot read the database." }

      - alert: GreenroomNoWorker
        expr: max(greenroom_live_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: No worker is running. }

      - alert: GreenroomServerErrors
        expr: >
          sum(rate(greenroom_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum(rate(greenroom_http_requests_total{route=~"/v1/.*"}[5m])) > 0.02
        for: 5m
        labels: { severity: critical }
        annotations: { summary: Over 2% of API requests fail. }

      - alert: GreenroomDestinationBlocked
        expr: max by (destination) (greenroom_destination_state{state="blocked"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.destination }} refuses every request." }

      - alert: GreenroomDestinationPaused
        expr: max by (destination) (greenroom_destination_state{state="paused"}) == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.destination }} is still paused." }

      - alert: GreenroomBacklogOld
        expr: >
          max by (destination) (greenroom_oldest_pending_seconds) > 900
            unless on (destination) greenroom_destination_state{state=~"blocked|paused"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Events for {{ $labels.destination }} have waited over 15 minutes." }

      - alert: GreenroomRoutingBehind
        expr: max(greenroom_unrouted_events) > 10000
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Events are published faster than the workers route them. }

      - alert: GreenroomDeadLetters
        expr: max by (destination) (greenroom_dead_letters) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Dead letters of {{ or $labels.destination "no destination" }} wait for a decision.' }

      - alert: GreenroomEventsInDoubt
        expr: max by (destination) (greenroom_in_doubt_events) > 0
        labels: { severity: warning }
        annotations: { summary: "Some events may or may not have reached {{ $labels.destination }}." }

      # A counter appears with its first increment, which `increase` alone would miss.
      - alert: GreenroomEventsDropped
        expr: >
          sum by (destination) (
            increase(greenroom_events_dropped_total[15m]) > 0
              or (greenroom_events_dropped_total unless greenroom_events_dropped_total offset 15m)
          )
        labels: { severity: warning }
        annotations: { summary: "Events for {{ $labels.destination }} were lost." }

      - alert: GreenroomSyncStale
        expr: max(greenroom_sync_stale) == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: A sync run has lost its worker and blocks new runs. }

      - alert: GreenroomSyncFailed
        expr: >
          sum(
            increase(greenroom_sync_runs_total{status="failed"}[1h]) > 0
              or (greenroom_sync_runs_total{status="failed"} unless greenroom_sync_runs_total offset 1h)
          )
        labels: { severity: warning }
        annotations: { summary: A sync run has failed. }

      # For a daily schedule.
      - alert: GreenroomSyncOverdue
        expr: time() - max by (source) (greenroom_sync_last_success_timestamp_seconds) > 26 * 3600
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.source }} has not been synced for over a day." }
