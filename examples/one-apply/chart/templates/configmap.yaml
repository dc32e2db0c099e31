apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  kubernetes: {{ .Capabilities.KubeVersion.Version | quote }}
