# Generated from the Rust types by ./dev generate.
apiVersion: legion.legion-platform.org/v1alpha1
kind: PackagingIntegration
metadata:
  labels:
    picchu.medium.engineering/component: packagers
  name: modelcar
  namespace: picchu-system
spec:
  entrypoint: /usr/local/bin/picchu-modelcar
  defaultImage: localhost/picchu:0.1.0
  privileged: false
  schema:
    targets:
    - name: docker-push
      connectionTypes:
      - docker
      - ecr
      required: true
    - name: docker-pull
      connectionTypes:
      - docker
      - ecr
      required: false
    arguments:
      properties: "[{\"name\":\"imageName\",\"parameters\":[{\"name\":\"description\",\"value\":\"A Jinja template with Name, Version and RandomUUID.\"},{\"name\":\"default\",\"value\":\"{{ Name }}-{{ Version }}:{{ RandomUUID }}\"},{\"name\":\"type\",\"value\":\"string\"}]},{\"name\":\"include\",\"parameters\":[{\"name\":\"description\",\"value\":\"Patterns of files to package, though they would be left out.\"},{\"name\":\"items\",\"value\":{\"type\":\"string\"}},{\"name\":\"type\",\"value\":\"array\"}]},{\"name\":\"exclude\",\"parameters\":[{\"name\":\"description\",\"value\":\"Patterns of files to leave out.\"},{\"name\":\"items\",\"value\":{\"type\":\"string\"}},{\"name\":\"type\",\"value\":\"array\"}]},{\"name\":\"annotations\",\"parameters\":[{\"name\":\"description\",\"value\":\"For the manifest.\"},{\"name\":\"additionalProperties\",\"value\":{\"type\":\"string\"}},{\"name\":\"type\",\"value\":\"object\"}]},{\"name\":\"baseImage\",\"parameters\":[{\"name\":\"description\",\"value\":\"The image under /models: one with a shell for KServe, or scratch for none.\"},{\"name\":\"pattern\",\"value\":\"^[A-Za-z0-9._/:@-]+$\"},{\"name\":\"type\",\"value\":\"string\"}]},{\"name\":\"platform\",\"parameters\":[{\"name\":\"description\",\"value\":\"Such as linux/amd64,linux/arm64. Default: linux/amd64.\"},{\"name\":\"pattern\",\"value\":\"^([a-z0-9]+(/[a-z0-9]+){1,2}(,|$))+$\"},{\"name\":\"type\",\"value\":\"string\"}]}]"
