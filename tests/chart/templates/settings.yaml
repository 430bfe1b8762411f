apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | quote }}
  version: {{ .Chart.Version | quote }}
  url: {{ printf "db://shop:%v@db" .Values.password | quote }}
  {{- range $name, $number := .Values.numbers }}
  {{ $name }}: "{{ $number }} is {{ kindOf $number }}"
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.password | quote }}
  token: {{ randAlphaNum 20 | quote }}
{{- range .Values.extra }}
---
{{ tpl (toYaml .) $ }}
{{- end }}
