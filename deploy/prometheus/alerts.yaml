# Alerts for `cutover verify --every --listen`. List this file under rule_files, and scrape the
# process as the job cutover-verify. docs/pipeline.md describes the metrics.
groups:
  - name: cutover-verify
    rules:
      - alert: CutoverTableDiffers
        expr: cutover_verify_failed == 1 and cutover_verify_inconclusive == 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.table }} differs along the pipeline; the evidence says on which leg."

      # One inconclusive round is normal while a server restarts or a snapshot is loaded. This also
      # covers a round that hangs, which changes no other metric.
      - alert: CutoverTableNotProved
        expr: >
          time() - cutover_verify_last_pass_timestamp_seconds
          > on (job, instance) group_left ()
          3 * (cutover_verify_every_seconds + cutover_verify_round_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} has not passed for several rounds; the log says why."

      # If that was intended, restart cutover verify to clear it.
      - alert: CutoverTableNoLongerVerified
        expr: cutover_verify_removed == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} is no longer verified: it is gone, or is not selected."

      - alert: CutoverLegBehind
        expr: cutover_verify_lag_seconds > 600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.leg }} leg of {{ $labels.table }} is over 10 minutes behind."

      - alert: CutoverVerifyNotRunning
        expr: >
          cutover_up{job="cutover-verify"} == 0
          or up{job="cutover-verify"} == 0
          or absent(up{job="cutover-verify"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "cutover verify is down, or its rounds do not complete."
