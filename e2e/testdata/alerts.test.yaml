# For `promtool test rules`. Instance "well" must raise nothing.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'kube_cred_source_up{instance="ill",target="prod"}', values: 0x20}
      - {series: 'kube_cred_credential_expiry_seconds{instance="ill",target="prod"}', values: 900-60x14}
      - {series: 'kube_cred_requests_total{instance="ill",target="prod",op="get",outcome="ok"}', values: 0+10x20}
      - {series: 'kube_cred_requests_total{instance="ill",target="prod",op="get",outcome="unavailable"}', values: 0+5x20}
      - {series: 'kube_cred_ready{instance="ill"}', values: 1x14 0x5}
      - {series: 'kube_cred_config_accepted{instance="ill"}', values: 0x20}
      - {series: 'kube_cred_audit_log_up{instance="ill"}', values: 0x20}
      - {series: 'kube_cred_audit_lines_lost_total{instance="ill"}', values: 0x9 7x10}
      - {series: 'kube_cred_source_up{instance="well",target="prod"}', values: 1x20}
      - {series: 'kube_cred_credential_expiry_seconds{instance="well",target="prod"}', values: 900-60x14}
      - {series: 'kube_cred_requests_total{instance="well",target="prod",op="get",outcome="ok"}', values: 0+10x20}
      - {series: 'kube_cred_requests_total{instance="well",target="prod",op="get",outcome="refused"}', values: 0+50x20}
      - {series: 'kube_cred_ready{instance="well"}', values: 0 1x19}
      - {series: 'kube_cred_config_accepted{instance="well"}', values: 1x20}
      - {series: 'kube_cred_audit_log_up{instance="well"}', values: 1x20}
      - {series: 'kube_cred_audit_lines_lost_total{instance="well"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="KubeCredAuditLogDown",instance="ill"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="KubeCredSourceDown",instance="ill"}', value: 1}
          - {labels: '{alertname="KubeCredCredentialExpiring",instance="ill"}', value: 1}
          - {labels: '{alertname="KubeCredRequestsFailing",instance="ill"}', value: 1}
          - {labels: '{alertname="KubeCredConfigRefused",instance="ill"}', value: 1}
          - {labels: '{alertname="KubeCredAuditLogDown",instance="ill"}', value: 1}
          - {labels: '{alertname="KubeCredAuditLinesLost",instance="ill"}', value: 1}
      - expr: count by (instance) (ALERTS{alertstate="firing",alertname="KubeCredNotReady"})
        eval_time: 17m
        exp_samples:
          - {labels: '{instance="ill"}', value: 1}
