apiVersion: v1
kind: Config
clusters:
- name: amazon
  cluster:
    server: https://amazon.example.com
    certificate-authority-data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnVENDQVNlZ0F3SUJBZ0lVV1dBRURTRStaR2pOb1FVS05rQWdiMU4vUTJvd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S1pYaGhiWEJzWlMxallUQWdGdzB5TmpFeU1qVXhOakkxTWpsYUdBOHlNVEE1TURJeApNekUyTWpVeU9Wb3dGVEVUTUJFR0ExVUVBd3dLWlhoaGJYQnNaUzFqWVRCWk1CTUdCeXFHU000OUFnRUdDQ3FHClNNNDlBd0VIQTBJQUJHTWlxQmIxZXg4d20xUHlIcGV0QWo3eTk4OGJocExEcVV5TGZFU0JxaHNrTkRSeXNjd04KdkhSN0dBeWNZY2ZIUDR5cWY2c0lQQlNpTndUU25qOFZHYmlqVXpCUk1CMEdBMVVkRGdRV0JCUzZYanFucjlURQpvbzBVeWdsMExQVVpEYU9sSXpBZkJnTlZIU01FR0RBV2dCUzZYanFucjlURW9vMFV5Z2wwTFBVWkRhT2xJekFQCkJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSUdDOEl5S080aTJQZGhVN1dubDIKdE51MUxlMTN5QzVGTzk1dU81ekUyQmkxQWlFQTNTRzlpWE1HdzkzOExlNE5jcGhqTDJ0TlU5czE5SjdDK2Q1dgpmeVgyb2dBPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
- name: issued
  cluster:
    server: https://issued.example.com:6443
    certificate-authority-data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnVENDQVNlZ0F3SUJBZ0lVV1dBRURTRStaR2pOb1FVS05rQWdiMU4vUTJvd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S1pYaGhiWEJzWlMxallUQWdGdzB5TmpFeU1qVXhOakkxTWpsYUdBOHlNVEE1TURJeApNekUyTWpVeU9Wb3dGVEVUTUJFR0ExVUVBd3dLWlhoaGJYQnNaUzFqWVRCWk1CTUdCeXFHU000OUFnRUdDQ3FHClNNNDlBd0VIQTBJQUJHTWlxQmIxZXg4d20xUHlIcGV0QWo3eTk4OGJocExEcVV5TGZFU0JxaHNrTkRSeXNjd04KdkhSN0dBeWNZY2ZIUDR5cWY2c0lQQlNpTndUU25qOFZHYmlqVXpCUk1CMEdBMVVkRGdRV0JCUzZYanFucjlURQpvbzBVeWdsMExQVVpEYU9sSXpBZkJnTlZIU01FR0RBV2dCUzZYanFucjlURW9vMFV5Z2wwTFBVWkRhT2xJekFQCkJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSUdDOEl5S080aTJQZGhVN1dubDIKdE51MUxlMTN5QzVGTzk1dU81ekUyQmkxQWlFQTNTRzlpWE1HdzkzOExlNE5jcGhqTDJ0TlU5czE5SjdDK2Q1dgpmeVgyb2dBPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
users:
- name: amazon
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      command: kube-cred
      args:
      - get
      - amazon
      interactiveMode: IfAvailable
      provideClusterInfo: true
      installHint: kube-cred and kube-credd must be on PATH.
- name: issued
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      command: kube-cred
      args:
      - get
      - issued
      interactiveMode: IfAvailable
      provideClusterInfo: true
      installHint: kube-cred and kube-credd must be on PATH.
contexts:
- name: amazon
  context:
    cluster: amazon
    user: amazon
- name: issued
  context:
    cluster: issued
    user: issued
