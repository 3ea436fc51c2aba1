# Prometheus rules. docs/runbook.md has a section for each.
groups:
  - name: millrace
    rules:
      - alert: MillraceTopologyFailed
        expr: max by (topology) (millrace_topology_state{state="FAILED"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has stopped; `millrace status {{ $labels.topology }}` gives the cause."
      - alert: MillraceTopologyNotRunning
        expr: max by (topology) (millrace_topology_state{state=~"STALLED|UNASSIGNED|RESTARTING|RESTORING|DELETING"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} has been held up for 15 minutes."
      - alert: MillraceLagGrowing
        expr: >-
          sum by (topology) (millrace_lag_records) > 10000
          and sum by (topology) (deriv(millrace_lag_records[10m])) > 0
          and on (topology) millrace_topology_state{state="RUNNING"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} falls further behind its input."
      - alert: MillraceDroppingRecords
        expr: sum by (topology, node, reason) (increase(millrace_records_dropped_total{reason=~"late|skipped|dead_letter"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} drops records at {{ $labels.node }} ({{ $labels.reason }})."
      - alert: MillraceCommitsAborting
        expr: sum by (topology) (increase(millrace_aborts_total[10m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.topology }} keep being aborted and done again."
      - alert: MillraceKafkaUnreachable
        expr: millrace_kafka_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no Kafka broker."
      - alert: MillraceNoLeader
        expr: millrace_cluster_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows of no leader, so no task can fail over."
