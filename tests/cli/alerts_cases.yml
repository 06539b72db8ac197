# For 'promtool test rules'.
rule_files:
  - ../../deploy/alerts.yml
evaluation_interval: 1m

tests:
  - name: a finding fires at once with its place, and clears
    interval: 1m
    input_series:
      - series: rdmapkt_finding{instance="m",layer="wire",cause="bad-path",link="leaf0 -> spine2"}
        values: _ 1 1 stale
      - series: rdmapkt_finding{instance="m",layer="host",cause="link-down",host="n1",nic="mlx5_0"}
        values: _ _ 1 stale
      - series: rdmapkt_finding{instance="m",layer="wire",cause="loss",switch="spine1"}
        values: _ _ _ _ 1
    alert_rule_test:
      - {eval_time: 0m, alertname: RdmapktFinding}
      - eval_time: 1m
        alertname: RdmapktFinding
        exp_alerts:
          - &link
            exp_labels: {severity: critical, instance: m, layer: wire, cause: bad-path,
                         link: leaf0 -> spine2}
            exp_annotations:
              summary: rdmapkt found wire/bad-path on the link leaf0 -> spine2.
              description: &log The log of the monitor at m has the evidence and the next step.
      - eval_time: 2m
        alertname: RdmapktFinding
        exp_alerts:
          - *link
          - exp_labels: {severity: critical, instance: m, layer: host, cause: link-down, host: n1,
                         nic: mlx5_0}
            exp_annotations:
              summary: rdmapkt found host/link-down at the NIC mlx5_0 on the host n1.
              description: *log
      - {eval_time: 3m, alertname: RdmapktFinding}
      - eval_time: 4m
        alertname: RdmapktFinding
        exp_alerts:
          - exp_labels: {severity: critical, instance: m, layer: wire, cause: loss, switch: spine1}
            exp_annotations:
              summary: rdmapkt found wire/loss at the switch spine1.
              description: *log

  - name: a monitor that is down is not stuck, and a restart raises nothing
    interval: 1m
    input_series:
      - series: up{job="rdmapkt",instance="m"}
        values: 1 0 1 1 0x10
      - series: rdmapkt_turns_total{job="rdmapkt",instance="m"}
        values: 600 stale 30 90 stale
      - series: rdmapkt_probes_sent_total{job="rdmapkt",instance="m"}
        values: 60000 stale 3000 9000 stale
      - series: up{job="node",instance="other"}
        values: 0x14
    alert_rule_test:
      - {eval_time: 1m, alertname: RdmapktMonitorDown}
      - {eval_time: 5m, alertname: RdmapktMonitorDown}
      - eval_time: 6m
        alertname: RdmapktMonitorDown
        exp_alerts:
          - exp_labels: {severity: warning, job: rdmapkt, instance: m}
            exp_annotations:
              summary: Prometheus cannot scrape rdmapkt monitor at m.
              description: >-
                No fault of the fabric raises an alert now. Check that monitor runs, and that
                Prometheus can reach the address of its --listen.
      - {eval_time: 10m, alertname: RdmapktMonitorAbsent}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="RdmapktMonitorStuck",alertstate="firing"}[14m])
        eval_time: 14m

  - name: no job is named for rdmapkt
    interval: 1m
    input_series:
      - series: up{job="node",instance="other"}
        values: 1x6
    alert_rule_test:
      - eval_time: 5m
        alertname: RdmapktMonitorAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus has no target for rdmapkt monitor.
              description: >-
                No fault of the fabric raises an alert now. Add monitor to a scrape job whose name
                contains "rdmapkt".

  - name: the probes stop, or never begin
    interval: 1m
    input_series:
      - series: rdmapkt_turns_total{instance="m"}
        values: 0+60x11
      - series: rdmapkt_probes_sent_total{instance="m",host="n1"}
        values: 0+6000x5 30000x6
      - series: rdmapkt_turns_total{instance="idle"}
        values: _x5 0+60x6
    alert_rule_test:
      - {eval_time: 5m, alertname: RdmapktMonitorStuck}
      - eval_time: 11m
        alertname: RdmapktMonitorStuck
        exp_alerts:
          - exp_labels: {severity: warning, instance: m}
            exp_annotations:
              summary: rdmapkt monitor at m answers, but sends no probes.
              description: Nothing is watched now. Read its log, and restart it if that shows no cause.
          - exp_labels: {severity: warning, instance: idle}
            exp_annotations:
              summary: rdmapkt monitor at idle answers, but sends no probes.
              description: Nothing is watched now. Read its log, and restart it if that shows no cause.

  - name: damaged frames count, but not old ones, a single one, a reset or resends
    interval: 1m
    input_series:
      - series: rdmapkt_nic_errors_total{host="n1",nic="mlx5_0",event="fcs-error"}
        values: 0+5x10
      - series: rdmapkt_nic_errors_total{host="n2",nic="mlx5_0",event="fcs-error"}
        values: 9000x4 9001x5
      - series: rdmapkt_nic_errors_total{host="n3",nic="mlx5_0",event="symbol-error"}
        values: 9000x4 0x5
      - series: rdmapkt_nic_errors_total{host="n4",nic="mlx5_0",event="retry"}
        values: 0+500x10
    alert_rule_test:
      - eval_time: 10m
        alertname: RdmapktNicErrors
        exp_alerts:
          - exp_labels: {severity: warning, host: n1, nic: mlx5_0, event: fcs-error}
            exp_annotations:
              summary: The fcs-error count of mlx5_0 on n1 is rising.
              description: Check the cable and the optics between that NIC and its switch.

  - name: lasting pauses count, but not a few or a burst
    interval: 1m
    input_series:
      - series: rdmapkt_nic_pause_frames_total{host="n1",nic="mlx5_0",event="pfc-sent"}
        values: 0+180000x10
      - series: rdmapkt_nic_pause_frames_total{host="n2",nic="mlx5_0",event="pfc-received"}
        values: 0+6000x10
      - series: rdmapkt_nic_pause_frames_total{host="n3",nic="mlx5_0",event="pfc-received"}
        values: 0x7 9000000x2
    alert_rule_test:
      - eval_time: 10m
        alertname: RdmapktPauseStorm
        exp_alerts:
          - exp_labels: {severity: warning, host: n1, nic: mlx5_0, event: pfc-sent}
            exp_annotations:
              summary: mlx5_0 on n1 counts 3000 pfc-sent frames a second.
              description: >-
                If the NIC sends them, its host cannot keep up. If it receives them, follow the
                switches' pause counters to the port that sends pauses first.
