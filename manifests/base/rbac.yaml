# The webhook stores nothing and reads no Secret. It reads picchu-config as everyone does.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: picchu-webhook
  namespace: picchu-system
  labels:
    picchu.medium.engineering/component: rbac
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picchu-webhook
  labels:
    picchu.medium.engineering/component: rbac
rules:
  # To ask whether a requester may update a policy's owner.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To know which namespaces are guarded, and which are being deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # To know what owned policies isolate.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # To check a ModelPackaging's arguments and targets.
  - apiGroups: [legion.legion-platform.org]
    resources: [packagingintegrations]
    verbs: [get]
  # To count the rollouts that nobody drives.
  - apiGroups: [picchu.medium.engineering]
    resources: [releasemanagers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: picchu-webhook
  labels:
    picchu.medium.engineering/component: rbac
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: picchu-webhook
subjects:
  - kind: ServiceAccount
    name: picchu-webhook
    namespace: picchu-system
