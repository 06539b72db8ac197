# Prometheus alert rules for rdmapkt monitor. docs/metrics.md explains them.
# The name of the scrape job must contain "rdmapkt".
groups:
  - name: rdmapkt
    rules:
      # It has no "for", because monitor already waits for proof, and holds a link that flaps.
      - alert: RdmapktFinding
        expr: rdmapkt_finding == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            rdmapkt found {{ $labels.layer }}{{ with $labels.cause }}/{{ . }}{{ end }}
            {{- with $labels.link }} on the link {{ . }}{{ end }}
            {{- with $labels.switch }} at the switch {{ . }}{{ end }}
            {{- with $labels.nic }} at the NIC {{ . }}{{ end }}
            {{- with $labels.host }} on the host {{ . }}{{ end }}.
          description: >-
            The log of the monitor at {{ $labels.instance }} has the evidence and the next step.

      - alert: RdmapktMonitorDown
        expr: up{job=~".*rdmapkt.*"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape rdmapkt monitor at {{ $labels.instance }}.
          description: >-
            No fault of the fabric raises an alert now. Check that monitor runs, and that Prometheus
            can reach the address of its --listen.

      # Service discovery removes a target that has gone, and its "up" with it.
      - alert: RdmapktMonitorAbsent
        expr: absent(up{job=~".*rdmapkt.*"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no target for rdmapkt monitor.
          description: >-
            No fault of the fabric raises an alert now. Add monitor to a scrape job whose name
            contains "rdmapkt".

      # A monitor that is down has no count of turns.
      - alert: RdmapktMonitorStuck
        expr: >-
          rdmapkt_turns_total unless on (job, instance)
          sum by (job, instance) (changes(rdmapkt_probes_sent_total[3m])) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: rdmapkt monitor at {{ $labels.instance }} answers, but sends no probes.
          description: Nothing is watched now. Read its log, and restart it if that shows no cause.

      - alert: RdmapktNicErrors
        expr: increase(rdmapkt_nic_errors_total{event=~"fcs-error|symbol-error"}[10m]) >= 10
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.event }} count of {{ $labels.nic }} on {{ $labels.host }} is rising.
          description: Check the cable and the optics between that NIC and its switch.

      # One frame pauses 100 Gb/s for up to 335 us, so this many can stop it a third of the time.
      - alert: RdmapktPauseStorm
        expr: rate(rdmapkt_nic_pause_frames_total[3m]) > 1000
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.nic }} on {{ $labels.host }} counts {{ $value | printf "%.0f" }}
            {{ $labels.event }} frames a second.
          description: >-
            If the NIC sends them, its host cannot keep up. If it receives them, follow the
            switches' pause counters to the port that sends pauses first.
