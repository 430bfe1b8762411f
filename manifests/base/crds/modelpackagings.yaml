# Generated from the Rust types by ./dev generate.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    picchu.medium.engineering/component: api
  name: modelpackagings.legion.legion-platform.org
spec:
  group: legion.legion-platform.org
  names:
    categories:
    - picchu
    kind: ModelPackaging
    plural: modelpackagings
    shortNames:
    - mp
    singular: modelpackaging
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.artifactName
      name: Artifact
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Runs a packager over a trained model, and records what it produced.
        properties:
          spec:
            description: What to package, with which packager, and where to.
            properties:
              arguments:
                description: The packager's arguments, as a JSON object in a string.
                type: string
              artifactName:
                description: >-
                  The zip's name, under the storage Connection's path, or
                  `hf://ORG/MODEL[@REVISION]`.
                type: string
              image:
                description: "The packager's image. Default: the integration's."
                type: string
              maxUnpackedSize:
                description: "The most that the zip may unpack to. Default: 100 times its size, or 256Mi if that is more."
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: The labels of the nodes to run on.
                type: object
              outputConnection:
                description: "The Connection that holds the zip. Default: the setting model.outputConnection, or for `hf://` the public hub."
                type: string
              resources:
                description: "For the packager. Default: requests of 1 CPU and 1Gi, and limits of twice that."
                properties:
                  limits:
                    description: The most that it may use.
                    properties:
                      cpu:
                        description: Such as "500m".
                        type: string
                      gpu:
                        description: A count of nvidia.com/gpu.
                        type: string
                      memory:
                        description: Such as "2Gi".
                        type: string
                    type: object
                  requests:
                    description: What is set aside for it.
                    properties:
                      cpu:
                        description: Such as "500m".
                        type: string
                      gpu:
                        description: A count of nvidia.com/gpu.
                        type: string
                      memory:
                        description: Such as "2Gi".
                        type: string
                    type: object
                type: object
              serviceAccountName:
                description: "The ServiceAccount that reads the Connections and creates the run. Default: the caller."
                type: string
              targets:
                description: A Connection for each of the integration's slots.
                items:
                  properties:
                    connectionName:
                      description: The Connection.
                      type: string
                    name:
                      description: The slot.
                      type: string
                  required:
                  - connectionName
                  - name
                  type: object
                type: array
              timeout:
                description: "How long a run may take. Default: 1h."
                type: string
              type:
                description: The PackagingIntegration, such as modelcar or modelpack.
                type: string
            required:
            - type
            type: object
          status:
            description: What came of the latest run.
            properties:
              attempt:
                description: How many times that generation has been run again.
                format: int64
                type: integer
              completionTime:
                description: When its end was recorded.
                format: date-time
                type: string
              conditions:
                description: Ready is true once it has succeeded.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              exitCode:
                description: The exit code of the step that failed.
                format: int32
                type: integer
              looksUp:
                description: The attempt whose results this one looks up, since they were lost with its pod.
                format: int64
                type: integer
              message:
                description: Why, in full.
                type: string
              observedGeneration:
                description: The generation that this is about.
                format: int64
                type: integer
              podName:
                description: The run's pod.
                type: string
              reason:
                description: Why, in one word.
                type: string
              results:
                description: What the packager produced.
                items:
                  properties:
                    name:
                      description: Such as image.
                      type: string
                    value:
                      description: Its value.
                      type: string
                  type: object
                type: array
              run:
                description: The Job or TaskRun.
                properties:
                  kind:
                    description: Job or TaskRun.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  uid:
                    description: Its uid.
                    type: string
                type: object
              startTime:
                description: When the run was created, or first could not be.
                format: date-time
                type: string
              state:
                description: scheduling, running, succeeded or failed. Set it to unknown to run again.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
