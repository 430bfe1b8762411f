# Generated from the Rust types by ./dev crds.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    picchu.medium.engineering/component: api
  name: releasemanagers.picchu.medium.engineering
spec:
  group: picchu.medium.engineering
  names:
    categories:
    - picchu
    kind: ReleaseManager
    plural: releasemanagers
    singular: releasemanager
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.app
      name: App
      type: string
    - jsonPath: .spec.target
      name: Target
      type: string
    - jsonPath: .spec.fleet
      name: Fleet
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The releases of one app in one target. picchu makes one for each target of a
          Revision.
        properties:
          spec:
            description: The app and target that it manages.
            properties:
              app:
                description: The app's name.
                type: string
              fleet:
                description: The target's fleet.
                type: string
              target:
                description: The target's name.
                type: string
              variants:
                description: Kept, and not acted on.
                items:
                  properties:
                    enabled:
                      description: Whether it is on.
                      type: boolean
                    name:
                      description: The variant's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
            required:
            - app
            - fleet
            - target
            type: object
          status:
            description: The releases in this target.
            properties:
              lastUpdated:
                description: When this status was written.
                format: date-time
                type: string
              revisions:
                description: One entry for each tag, oldest first.
                items:
                  description: One Revision in this target.
                  properties:
                    canaryStartTimestamp:
                      description: When the canary began.
                      format: date-time
                      type: string
                    currentPercent:
                      description: Its share of traffic now, in percent.
                      format: int32
                      type: integer
                    deleted:
                      description: True when no cluster has its ReplicaSet.
                      type: boolean
                    deployingStartTimestamp:
                      description: When deploying began.
                      format: date-time
                      type: string
                    gitTimestamp:
                      description: When its commit was made.
                      format: date-time
                      type: string
                    lastUpdated:
                      description: When its share last changed.
                      format: date-time
                      type: string
                    metrics:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: How many seconds each step took.
                      type: object
                    peakPercent:
                      description: The highest share that it ever had, in percent.
                      format: int32
                      type: integer
                    pendingReleaseStartTimestamp:
                      description: When it began to wait for its schedule.
                      format: date-time
                      type: string
                    releaseEligible:
                      description: Whether it may receive a share of traffic.
                      type: boolean
                    releaseStartTimestamp:
                      description: When the ramp began.
                      format: date-time
                      type: string
                    revisionTimestamp:
                      description: When the Revision was created.
                      format: date-time
                      type: string
                    scale:
                      description: Its pods across the fleet.
                      properties:
                        Current:
                          description: Available pods.
                          format: int32
                          type: integer
                        Desired:
                          description: Requested pods.
                          format: int32
                          type: integer
                        Peak:
                          description: The most pods that were ever available.
                          format: int32
                          type: integer
                      type: object
                    state:
                      description: The step that its release has reached.
                      properties:
                        current:
                          description: The state, from created to released.
                          type: string
                        lastUpdated:
                          description: When the state was entered.
                          format: date-time
                          type: string
                        target:
                          description: The same as `current`.
                          type: string
                      type: object
                    tag:
                      description: The Revision's tag.
                      type: string
                    triggeredAlerts:
                      description: The alerts that failed it.
                      items:
                        type: string
                      type: array
                    ttl:
                      description: Its lifetime in seconds.
                      format: int64
                      type: integer
                  required:
                  - tag
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
