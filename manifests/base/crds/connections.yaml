# Generated from the Rust types by ./dev generate.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    picchu.medium.engineering/component: api
  name: connections.legion.legion-platform.org
spec:
  group: legion.legion-platform.org
  names:
    kind: Connection
    plural: connections
    singular: connection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.uri
      name: URI
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A bucket, a hub or a registry that ModelPackagings use.
        properties:
          spec:
            description: Where it is, and how to log in.
            properties:
              anonymous:
                description: Use no credentials, for s3, docker or huggingface.
                type: boolean
              ca:
                description: Certificate authorities to trust as well, in PEM.
                type: string
              description:
                description: For people.
                type: string
              endpoint:
                description: The URL of the API in place of Amazon's, for s3 or ecr.
                type: string
              keyID:
                description: An AWS access key's id.
                type: string
              keySecret:
                description: >-
                  An AWS secret key, a Google service account's JSON, an Azure URL with its SAS
                  token, or a hub's token. Prefer secretRef.
                type: string
              password:
                description: A registry's password. Prefer secretRef.
                type: string
              plainHttp:
                description: Reach a registry without TLS.
                type: boolean
              publicKey:
                description: A git server's SSH key, in base64. Only packagers read it.
                type: string
              reference:
                description: A git branch or tag. Only packagers read it.
                type: string
              region:
                description: The cloud's region.
                type: string
              role:
                description: Refused for s3 and gcs.
                type: string
              secretRef:
                description: >-
                  A Secret in this namespace, whose keys username, password, keyID and keySecret
                  fill those fields.
                properties:
                  name:
                    description: The Secret's name.
                    type: string
                required:
                - name
                type: object
              type:
                description: s3, gcs, azureblob, docker, ecr, git or huggingface.
                type: string
              uri:
                description: "`s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX`, `CONTAINER/PREFIX`, a registry's `HOST/PREFIX`, or a hub's URL."
                type: string
              username:
                description: A registry's user.
                type: string
              vital:
                description: ODAHU's guard against deletion. It has no effect.
                type: boolean
              webUILink:
                description: For people.
                type: string
            required:
            - type
            - uri
            type: object
          status:
            description: What Legion recorded. picchu writes none of it.
            properties:
              secretName:
                description: A Secret that Legion made.
                type: string
              serviceAccount:
                description: A ServiceAccount that Legion made.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
