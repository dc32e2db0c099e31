# Prometheus alert rules for kube-credd --metrics-address. See docs/guides/monitoring.md.
groups:
  - name: kube-cred
    rules:
      - alert: KubeCredSourceDown
        expr: kube_cred_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Target {{ $labels.target }} gets nothing from its source. The sidecar's log says why."
      - alert: KubeCredCredentialExpiring
        expr: kube_cred_credential_expiry_seconds < 120 and kube_cred_source_up == 0
        labels: {severity: critical}
        annotations:
          summary: "The credential of {{ $labels.target }} expires within two minutes, and cannot be replaced."
      # The alert above ends with the credential. With --prefetch, this one takes over.
      - alert: KubeCredNotReady
        expr: kube_cred_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The sidecar lacks a credential for a target, or cannot write a required audit log.
      # Refusals and mistyped names are left out, since any caller can cause those.
      - alert: KubeCredRequestsFailing
        expr: |
          sum without (op, outcome) (rate(kube_cred_requests_total{op=~"get|access", outcome=~"unavailable|login-required|not-found"}[5m]))
            / sum without (op, outcome) (rate(kube_cred_requests_total{op=~"get|access"}[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over a tenth of the requests for {{ $labels.target }} fail."
      - alert: KubeCredConfigRefused
        expr: kube_cred_config_accepted == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An edit of the config is refused. The old one is in force, and a restart would fail.
      - alert: KubeCredAuditLogDown
        expr: kube_cred_audit_log_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The audit log blocks or fails.
      - alert: KubeCredAuditLinesLost
        expr: increase(kube_cred_audit_lines_lost_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Requests are missing from the audit log.
