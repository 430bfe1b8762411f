{{- if not (kindIs "invalid" .Values.replicas) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: app
          image: lab.local/app:{{ .Chart.Version }}
          resources:
            requests:
              cpu: 1000m
{{- end }}
