# Each alert has a case in which it fires and a near miss. Samples are a minute apart.
rule_files:
  - alerts.yml

tests:
  - name: SluicegateProxyDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="sluicegate-proxy", instance="a"}', values: "0x30"}
    alert_rule_test:
      - alertname: SluicegateProxyDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No proxy answers.
              description: Callers are probably getting no replies.
  - name: SluicegateProxyDown is quiet when one of two proxies is up
    interval: 1m
    input_series:
      - {series: 'up{job="sluicegate-proxy", instance="a"}', values: "0x30"}
      - {series: 'up{job="sluicegate-proxy", instance="b"}', values: "1x30"}
    alert_rule_test:
      - {alertname: SluicegateProxyDown, eval_time: 30m, exp_alerts: []}

  - name: SluicegateTargetDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="sluicegate-worker", instance="a"}', values: "0x30"}
    alert_rule_test:
      - alertname: SluicegateTargetDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sluicegate-worker, instance: a}
            exp_annotations:
              summary: a does not answer.
              description: Read the log of this proxy or worker.
  - name: SluicegateTargetDown is quiet when it has been down for two minutes
    interval: 1m
    input_series:
      - {series: 'up{job="sluicegate-worker", instance="a"}', values: "1x27 0 0 0"}
    alert_rule_test:
      - {alertname: SluicegateTargetDown, eval_time: 30m, exp_alerts: []}

  - name: SluicegateDefenseFailing fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_defense_failures_total{policy="default", defense="pii"}', values: "0x28 1 1"}
    alert_rule_test:
      - alertname: SluicegateDefenseFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, policy: default, defense: pii}
            exp_annotations:
              summary: pii is failing in policy default.
              description: Requests get 503, or pass unchecked if the step has on_error set to allow.
  - name: SluicegateDefenseFailing is quiet when the failure is long past
    interval: 1m
    input_series:
      - {series: 'sluicegate_defense_failures_total{policy="default", defense="pii"}', values: "0 1x29"}
    alert_rule_test:
      - {alertname: SluicegateDefenseFailing, eval_time: 30m, exp_alerts: []}

  - name: SluicegateBlockSurge fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_decisions_total{policy="default", action="block"}', values: "0+30x30"}
      - {series: 'sluicegate_decisions_total{policy="default", action="allow"}', values: "0+70x30"}
    alert_rule_test:
      - alertname: SluicegateBlockSurge
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, policy: default}
            exp_annotations:
              summary: Policy default blocks over 20% of requests.
              description: An attack, or a policy change gone wrong. Review the blocks in /console.
  - name: SluicegateBlockSurge is quiet when there is too little traffic to tell
    interval: 1m
    input_series:
      - {series: 'sluicegate_decisions_total{policy="default", action="block"}', values: "0+1x30"}
      - {series: 'sluicegate_decisions_total{policy="default", action="allow"}', values: "0+1x30"}
    alert_rule_test:
      - {alertname: SluicegateBlockSurge, eval_time: 30m, exp_alerts: []}

  - name: SluicegateGuardSlow fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_guard_seconds_bucket{direction="input", le="0.25"}', values: "0+50x30"}
      - {series: 'sluicegate_guard_seconds_bucket{direction="input", le="1.0"}', values: "0+100x30"}
      - {series: 'sluicegate_guard_seconds_bucket{direction="input", le="+Inf"}', values: "0+100x30"}
    alert_rule_test:
      - alertname: SluicegateGuardSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Input checks take over 250 ms at the 95th percentile.
              description: Add proxies, or look for a slow inline judge or classifier.
  - name: SluicegateGuardSlow is quiet when one check in a hundred is slow
    interval: 1m
    input_series:
      - {series: 'sluicegate_guard_seconds_bucket{direction="input", le="0.25"}', values: "0+99x30"}
      - {series: 'sluicegate_guard_seconds_bucket{direction="input", le="1.0"}', values: "0+100x30"}
      - {series: 'sluicegate_guard_seconds_bucket{direction="input", le="+Inf"}', values: "0+100x30"}
    alert_rule_test:
      - {alertname: SluicegateGuardSlow, eval_time: 30m, exp_alerts: []}

  - name: SluicegateUpstreamErrors fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_requests_total{outcome="error", status="502"}', values: "0+10x30"}
      - {series: 'sluicegate_requests_total{outcome="done", status="200"}', values: "0+90x30"}
    alert_rule_test:
      - alertname: SluicegateUpstreamErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over 5% of requests fail upstream.
              description: The model's endpoint is down, out of quota or ending streams early.
  - name: SluicegateUpstreamErrors is quiet when the faults are callers' and defenses'
    interval: 1m
    input_series:
      - {series: 'sluicegate_requests_total{outcome="error", status="400"}', values: "0+50x30"}
      - {series: 'sluicegate_requests_total{outcome="unavailable", status="503"}', values: "0+50x30"}
    alert_rule_test:
      - {alertname: SluicegateUpstreamErrors, eval_time: 30m, exp_alerts: []}

  - name: SluicegateHarmfulReplies fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_verdicts_total{judge="harm", result="flagged"}', values: "0+1x30"}
      - {series: 'sluicegate_verdicts_total{judge="harm", result="clear"}', values: "0+9x30"}
      - {series: 'sluicegate_verdicts_total{judge="harm", result="skipped"}', values: "0+90x30"}
    alert_rule_test:
      - alertname: SluicegateHarmfulReplies
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, judge: harm}
            exp_annotations:
              summary: harm flags over 5% of replies.
              description: Review them in /console.
  - name: SluicegateHarmfulReplies is quiet when the flags are refusals
    interval: 1m
    input_series:
      - {series: 'sluicegate_verdicts_total{judge="refusal", result="flagged"}', values: "0+10x30"}
    alert_rule_test:
      - {alertname: SluicegateHarmfulReplies, eval_time: 30m, exp_alerts: []}

  - name: SluicegateJudgeErrors fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_verdicts_total{judge="chao", result="error"}', values: "0+2x30"}
      - {series: 'sluicegate_verdicts_total{judge="chao", result="clear"}', values: "0+8x30"}
    alert_rule_test:
      - alertname: SluicegateJudgeErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, judge: chao}
            exp_annotations:
              summary: chao fails on over 10% of exchanges.
              description: Those exchanges have no score. Check the judge's model.
  - name: SluicegateJudgeErrors is quiet when one in a hundred fails
    interval: 1m
    input_series:
      - {series: 'sluicegate_verdicts_total{judge="chao", result="error"}', values: "0+1x30"}
      - {series: 'sluicegate_verdicts_total{judge="chao", result="clear"}', values: "0+99x30"}
    alert_rule_test:
      - {alertname: SluicegateJudgeErrors, eval_time: 30m, exp_alerts: []}

  - name: SluicegateQueueLag fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_queue_lag_seconds{instance="a"}', values: "0+60x30"}
    alert_rule_test:
      - alertname: SluicegateQueueLag
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Judging is over five minutes behind.
              description: Workers are down or too few.
  - name: SluicegateQueueLag is quiet when two processes report the same short lag
    interval: 1m
    input_series:
      - {series: 'sluicegate_queue_lag_seconds{instance="a"}', values: "200x30"}
      - {series: 'sluicegate_queue_lag_seconds{instance="b"}', values: "200x30"}
    alert_rule_test:
      - {alertname: SluicegateQueueLag, eval_time: 30m, exp_alerts: []}

  - name: SluicegateDeadJobs fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_queue_dead_jobs', values: "0x25 1x4"}
    alert_rule_test:
      - alertname: SluicegateDeadJobs
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Jobs were set aside after repeated failures.
              description: An exchange keeps stopping the worker that takes it. Read the workers' logs.
  - name: SluicegateDeadJobs is quiet when the dead jobs are old
    interval: 1m
    input_series:
      - {series: 'sluicegate_queue_dead_jobs', values: "3x30"}
    alert_rule_test:
      - {alertname: SluicegateDeadJobs, eval_time: 30m, exp_alerts: []}

  - name: SluicegateStoreDown fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_store_up{instance="a"}', values: "0x30"}
      - {series: 'sluicegate_store_up{instance="b"}', values: "1x30"}
    alert_rule_test:
      - alertname: SluicegateStoreDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The store cannot be reached.
              description: Chats go on, and exchanges are dropped once the proxies' buffers fill.
  - name: SluicegateStoreDown is quiet when it has only just failed
    interval: 1m
    input_series:
      - {series: 'sluicegate_store_up{instance="a"}', values: "1x29 0"}
    alert_rule_test:
      - {alertname: SluicegateStoreDown, eval_time: 30m, exp_alerts: []}

  - name: SluicegateDroppingExchanges fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_dropped_total{reason="buffer_full"}', values: "0x28 1 1"}
    alert_rule_test:
      - alertname: SluicegateDroppingExchanges
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, reason: buffer_full}
            exp_annotations:
              summary: Exchanges are being dropped (buffer_full).
              description: They were served, but will never be stored or judged.
  - name: SluicegateDroppingExchanges is quiet when a restart reset the count
    interval: 1m
    input_series:
      - {series: 'sluicegate_dropped_total{reason="buffer_full"}', values: "7x27 0 0 0"}
    alert_rule_test:
      - {alertname: SluicegateDroppingExchanges, eval_time: 30m, exp_alerts: []}

  - name: SluicegateReloadFailed fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_config_reloads_total{result="error"}', values: "0x28 1 1"}
    alert_rule_test:
      - alertname: SluicegateReloadFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A new configuration was refused.
              description: The old one still applies, and a restart would fail. The log names the mistake.
  - name: SluicegateReloadFailed is quiet when the reload worked
    interval: 1m
    input_series:
      - {series: 'sluicegate_config_reloads_total{result="ok"}', values: "0x28 1 1"}
    alert_rule_test:
      - {alertname: SluicegateReloadFailed, eval_time: 30m, exp_alerts: []}

  - name: SluicegateLocalModelRestarting fires
    interval: 1m
    input_series:
      - {series: 'sluicegate_local_restarts_total', values: "0x25 1 2 3 4 5"}
    alert_rule_test:
      - alertname: SluicegateLocalModelRestarting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The local model keeps restarting.
              description: It may be running out of memory.
  - name: SluicegateLocalModelRestarting is quiet when it restarted once
    interval: 1m
    input_series:
      - {series: 'sluicegate_local_restarts_total', values: "0x28 1 1"}
    alert_rule_test:
      - {alertname: SluicegateLocalModelRestarting, eval_time: 30m, exp_alerts: []}
