# kubectl picchu model run wine --wait
apiVersion: legion.legion-platform.org/v1alpha1
kind: Connection
metadata:
  name: models-output
spec:
  type: s3
  uri: s3://models/trained
  region: eu-west-1
  secretRef: {name: s3-keys} # keyID and keySecret
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: Connection
metadata:
  name: registry
spec:
  type: docker
  uri: registry.example.org/models
  secretRef: {name: registry-login} # username and password, or .dockerconfigjson
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelPackaging
metadata:
  name: wine
spec:
  type: modelcar
  artifactName: wine-1.0.zip
  arguments: '{"baseImage": "busybox:1.37", "imageName": "{{ Name }}:{{ Version }}"}'
  targets:
    - {name: docker-push, connectionName: registry}
