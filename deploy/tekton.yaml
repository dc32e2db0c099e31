# The same sidecar in a Tekton Task. It takes the ServiceAccount and ConfigMap
# of job.yaml. See docs/guides/sidecar.md.
#
# Give the backend and each provider `config_context = "prod"`,
# so that the module fails under any other target.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: terraform-apply
spec:
  workspaces:
    - name: source
      description: The Terraform files, writable by uid 1000.
  sidecars:
    - name: kube-credd
      image: YOUR-REGISTRY/kube-cred
      # No command: Tekton stops a sidecar by swapping its image.
      args: [--sidecar, --config, /etc/kube-cred/targets.yaml, --metrics-address, ":9477", --audit-log, "-", --revoke-on-exit]
      env:
        - {name: KUBE_CRED_SOCKET, value: /run/kube-cred/agent.sock}
      ports:
        - {name: metrics, containerPort: 9477}
      startupProbe: # holds the job back until the socket answers
        exec:
          command: [kube-credd, daemon, wait]
        periodSeconds: 1
        timeoutSeconds: 35 # daemon wait gives up after 30
      readinessProbe:
        httpGet: {path: /readyz, port: 9477}
        periodSeconds: 2
      livenessProbe: # a source's outage never fails it
        httpGet: {path: /healthz, port: 9477}
        timeoutSeconds: 5
      computeResources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 256Mi}
      securityContext:
        runAsUser: 65532
        runAsGroup: 65532
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: socket, mountPath: /run/kube-cred}
        - {name: config, mountPath: /etc/kube-cred, readOnly: true}
        - {name: vault-token, mountPath: /var/run/secrets/vault, readOnly: true}
  steps:
    - name: install
      image: YOUR-REGISTRY/kube-cred
      command: [kube-credd]
      args: [install, /opt/kube-cred]
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: programs, mountPath: /opt/kube-cred}
    - name: terraform
      image: hashicorp/terraform:1.15.5
      workingDir: $(workspaces.source.path)
      script: |
        #!/bin/sh -e
        /opt/kube-cred/kube-cred run prod -- terraform init -input=false
        exec /opt/kube-cred/kube-cred run prod -- terraform apply -input=false -auto-approve
      env:
        - {name: KUBE_CRED_SOCKET, value: /run/kube-cred/agent.sock}
        - {name: KUBE_CRED_JOB, value: $(context.taskRun.name)} # for the audit log
        - {name: HOME, value: /tmp}
      securityContext:
        runAsUser: 1000 # in allow-uids, and not the sidecar's
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: socket, mountPath: /run/kube-cred, readOnly: true}
        - {name: programs, mountPath: /opt/kube-cred, readOnly: true}
  volumes:
    - name: socket
      emptyDir: {medium: Memory, sizeLimit: 1Mi}
    - name: programs
      emptyDir: {}
    - name: config
      configMap: {name: kube-cred}
    - name: vault-token
      projected:
        sources:
          - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}
---
# A Task cannot turn off the automounted token, so every run of it has to.
apiVersion: tekton.dev/v1
kind: TaskRun
metadata:
  name: terraform-apply
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9477"} # its pod gets these
spec:
  taskRef: {name: terraform-apply}
  serviceAccountName: terraform
  podTemplate:
    automountServiceAccountToken: false
    securityContext:
      runAsNonRoot: true
      fsGroup: 1000
      seccompProfile: {type: RuntimeDefault}
  workspaces:
    - name: source
      persistentVolumeClaim: {claimName: terraform-source}
