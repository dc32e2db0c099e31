# A Terraform job that never holds the Vault login. See docs/guides/sidecar.md.
#
# Before applying it: build the image from the Dockerfile and name it below,
# edit targets.yaml, add the cluster's CA, and supply the Terraform files:
#
#   kubectl create configmap terraform-source --from-file=./infra
#
# Give the backend and each provider `config_context = "prod"`,
# so that the module fails under any other target.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: terraform
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-cred
data:
  targets.yaml: |
    targets:
      prod:
        source: vault-kubernetes
        role: deployer
        namespace: default
        vault-addr: https://vault.example.com:8200
        auth: kubernetes
        auth-role: terraform
        jwt-file: /var/run/secrets/vault/token
        server: https://prod.example.com:6443
        certificate-authority: prod-ca.crt
        allow-uids: [1000]
  prod-ca.crt: |
    PUT THE CLUSTER'S CA HERE, AS PEM
---
apiVersion: batch/v1
kind: Job
metadata:
  name: terraform
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9477"}
    spec:
      restartPolicy: Never
      serviceAccountName: terraform
      # With a token of its own, the job could log in to Vault by itself.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Only for a job image that lacks the two programs.
        - name: install
          image: YOUR-REGISTRY/kube-cred
          args: [install, /opt/kube-cred]
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: programs, mountPath: /opt/kube-cred}
        - name: kube-credd
          image: YOUR-REGISTRY/kube-cred
          restartPolicy: Always # makes it a sidecar, which stops when the job ends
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
          resources:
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
      containers:
        - name: terraform
          image: hashicorp/terraform:1.15.5
          workingDir: /workspace
          command:
            - sh
            - -ec
            - |
              cp /source/* .
              /opt/kube-cred/kube-cred run prod -- terraform init -input=false
              exec /opt/kube-cred/kube-cred run prod -- terraform apply -input=false -auto-approve
          env:
            - {name: KUBE_CRED_SOCKET, value: /run/kube-cred/agent.sock}
            - name: KUBE_CRED_JOB # for the audit log
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: HOME, value: /workspace}
            - {name: TMPDIR, value: /workspace}
          securityContext:
            runAsUser: 1000 # in allow-uids, and not the sidecar's
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/kube-cred, readOnly: true}
            - {name: programs, mountPath: /opt/kube-cred, readOnly: true}
            - {name: source, mountPath: /source, readOnly: true}
            - {name: workspace, mountPath: /workspace}
      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: programs
          emptyDir: {}
        - name: workspace
          emptyDir: {}
        - name: config
          configMap: {name: kube-cred}
        - name: source
          configMap: {name: terraform-source}
        - name: vault-token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}
