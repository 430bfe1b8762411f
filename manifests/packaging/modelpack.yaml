# Generated from the Rust types by ./dev generate.
apiVersion: legion.legion-platform.org/v1alpha1
kind: PackagingIntegration
metadata:
  labels:
    picchu.medium.engineering/component: packagers
  name: modelpack
  namespace: picchu-system
spec:
  entrypoint: /usr/local/bin/picchu-modelpack
  defaultImage: localhost/picchu:0.1.0
  privileged: false
  schema:
    targets:
    - name: docker-push
      connectionTypes:
      - docker
      - ecr
      required: true
    arguments:
      properties: "[{\"name\":\"imageName\",\"parameters\":[{\"name\":\"description\",\"value\":\"A Jinja template with Name, Version and RandomUUID.\"},{\"name\":\"default\",\"value\":\"{{ Name }}-{{ Version }}:{{ RandomUUID }}\"},{\"name\":\"type\",\"value\":\"string\"}]},{\"name\":\"include\",\"parameters\":[{\"name\":\"description\",\"value\":\"Patterns of files to package, though they would be left out.\"},{\"name\":\"items\",\"value\":{\"type\":\"string\"}},{\"name\":\"type\",\"value\":\"array\"}]},{\"name\":\"exclude\",\"parameters\":[{\"name\":\"description\",\"value\":\"Patterns of files to leave out.\"},{\"name\":\"items\",\"value\":{\"type\":\"string\"}},{\"name\":\"type\",\"value\":\"array\"}]},{\"name\":\"annotations\",\"parameters\":[{\"name\":\"description\",\"value\":\"For the manifest.\"},{\"name\":\"additionalProperties\",\"value\":{\"type\":\"string\"}},{\"name\":\"type\",\"value\":\"object\"}]}]"
