# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy deployment raises nothing
    interval: 1m
    input_series:
      - { series: greenroom_database_up, values: 1x60 }
      - { series: greenroom_live_workers, values: 2x60 }
      - { series: greenroom_unrouted_events, values: 40x60 }
      - { series: greenroom_sync_stale, values: 0x60 }
      - { series: 'greenroom_sync_runs_total{status="completed"}', values: 1x60 }
      - { series: 'greenroom_sync_last_success_timestamp_seconds{source="tmdb"}', values: 0x60 }
      - { series: 'greenroom_http_requests_total{route="/v1/programs", status="201"}', values: 0+1000x60 }
      - { series: 'greenroom_http_requests_total{route="/v1/programs", status="503"}', values: 0+1x60 }
      - { series: 'greenroom_destination_state{destination="braze", state="blocked"}', values: 0x60 }
      - { series: 'greenroom_oldest_pending_seconds{destination="braze"}', values: 2x60 }
      - { series: 'greenroom_dead_letters{destination="braze"}', values: 0x60 }
      - { series: 'greenroom_events_dropped_total{destination="braze"}', values: 5x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 45m, exp_samples: [] }

  - name: each trouble raises its own alert, once however many processes report it
    interval: 1m
    input_series:
      - { series: 'greenroom_database_up{instance="a"}', values: 0x60 }
      - { series: 'greenroom_live_workers{instance="a"}', values: 0x60 }
      - { series: 'greenroom_live_workers{instance="b"}', values: 0x60 }
      - { series: greenroom_unrouted_events, values: 20000x60 }
      - { series: greenroom_sync_stale, values: 1x60 }
      - { series: 'greenroom_sync_runs_total{status="failed"}', values: _x39 1x20 }
      - { series: 'greenroom_sync_last_success_timestamp_seconds{source="tmdb"}', values: -100000x60 }
      - { series: 'greenroom_http_requests_total{route="/v1/programs", status="503"}', values: 0+9x60 }
      - { series: 'greenroom_destination_state{destination="braze", state="blocked"}', values: 1x60 }
      - { series: 'greenroom_destination_state{destination="receipts", state="paused"}', values: 1x60 }
      - { series: 'greenroom_oldest_pending_seconds{destination="braze"}', values: 0+60x60 }
      - { series: 'greenroom_oldest_pending_seconds{destination="mixpanel"}', values: 0+60x60 }
      - { series: 'greenroom_dead_letters{destination="receipts"}', values: 3x60 }
      - { series: 'greenroom_in_doubt_events{destination="receipts"}', values: 3x60 }
      - { series: 'greenroom_events_dropped_total{destination="trends"}', values: _x39 1x20 }
    promql_expr_test:
      - expr: count by (alertname, destination) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - { labels: '{alertname="GreenroomDatabaseAway"}', value: 1 }
          - { labels: '{alertname="GreenroomNoWorker"}', value: 1 }
          - { labels: '{alertname="GreenroomServerErrors"}', value: 1 }
          - { labels: '{alertname="GreenroomDestinationBlocked", destination="braze"}', value: 1 }
          - { labels: '{alertname="GreenroomDestinationPaused", destination="receipts"}', value: 1 }
          - { labels: '{alertname="GreenroomBacklogOld", destination="mixpanel"}', value: 1 }
          - { labels: '{alertname="GreenroomRoutingBehind"}', value: 1 }
          - { labels: '{alertname="GreenroomDeadLetters", destination="receipts"}', value: 1 }
          - { labels: '{alertname="GreenroomEventsInDoubt", destination="receipts"}', value: 1 }
          - { labels: '{alertname="GreenroomEventsDropped", destination="trends"}', value: 1 }
          - { labels: '{alertname="GreenroomSyncStale"}', value: 1 }
          - { labels: '{alertname="GreenroomSyncFailed"}', value: 1 }
          - { labels: '{alertname="GreenroomSyncOverdue"}', value: 1 }

  - name: silence is an alert too
    interval: 1m
    alert_rule_test:
      - alertname: GreenroomDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No Greenroom process can be scraped. }
