# Thresholds are starting points. Test changes with: promtool test rules alerts.test.yml
groups:
  - name: sluicegate
    rules:
      - alert: SluicegateProxyDown
        expr: absent(up{job="sluicegate-proxy"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No proxy answers.
          description: Callers are probably getting no replies.

      - alert: SluicegateTargetDown
        expr: up{job=~"sluicegate-(proxy|worker)"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} does not answer.'
          description: Read the log of this proxy or worker.

      - alert: SluicegateDefenseFailing
        expr: sum by (policy, defense) (increase(sluicegate_defense_failures_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.defense }} is failing in policy {{ $labels.policy }}.'
          description: Requests get 503, or pass unchecked if the step has on_error set to allow.

      - alert: SluicegateBlockSurge
        expr: |
          sum by (policy) (rate(sluicegate_decisions_total{action="block"}[10m]))
            / sum by (policy) (rate(sluicegate_decisions_total[10m])) > 0.2
          and sum by (policy) (increase(sluicegate_decisions_total[10m])) > 50
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} blocks over 20% of requests.
          description: An attack, or a policy change gone wrong. Review the blocks in /console.

      - alert: SluicegateGuardSlow
        expr: |
          histogram_quantile(0.95,
            sum by (le) (rate(sluicegate_guard_seconds_bucket{direction="input"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Input checks take over 250 ms at the 95th percentile.
          description: Add proxies, or look for a slow inline judge or classifier.

      - alert: SluicegateUpstreamErrors
        expr: |
          sum(rate(sluicegate_requests_total{outcome="error", status!~"40[0-7]|41.|422"}[5m]))
            / sum(rate(sluicegate_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests fail upstream.
          description: The model's endpoint is down, out of quota or ending streams early.

      - alert: SluicegateHarmfulReplies
        expr: |
          sum by (judge) (rate(sluicegate_verdicts_total{result="flagged", judge!="refusal"}[15m]))
            / sum by (judge) (rate(sluicegate_verdicts_total{result=~"flagged|clear"}[15m])) > 0.05
          and sum by (judge) (increase(sluicegate_verdicts_total{result="flagged"}[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.judge }} flags over 5% of replies.'
          description: Review them in /console.

      - alert: SluicegateJudgeErrors
        expr: |
          sum by (judge) (rate(sluicegate_verdicts_total{result="error"}[10m]))
            / sum by (judge) (rate(sluicegate_verdicts_total{result!="skipped"}[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.judge }} fails on over 10% of exchanges.'
          description: Those exchanges have no score. Check the judge's model.

      - alert: SluicegateQueueLag
        expr: max(sluicegate_queue_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Judging is over five minutes behind.
          description: Workers are down or too few.

      - alert: SluicegateDeadJobs
        expr: delta(max(sluicegate_queue_dead_jobs)[15m:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Jobs were set aside after repeated failures.
          description: An exchange keeps stopping the worker that takes it. Read the workers' logs.

      - alert: SluicegateStoreDown
        expr: min(sluicegate_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store cannot be reached.
          description: Chats go on, and exchanges are dropped once the proxies' buffers fill.

      - alert: SluicegateDroppingExchanges
        expr: sum by (reason) (increase(sluicegate_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Exchanges are being dropped ({{ $labels.reason }}).
          description: They were served, but will never be stored or judged.

      - alert: SluicegateReloadFailed
        expr: sum(increase(sluicegate_config_reloads_total{result="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A new configuration was refused.
          description: The old one still applies, and a restart would fail. The log names the mistake.

      - alert: SluicegateLocalModelRestarting
        expr: sum(increase(sluicegate_local_restarts_total[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: The local model keeps restarting.
          description: It may be running out of memory.
