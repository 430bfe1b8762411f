# revision status and history.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picchu-rollout-viewer
rules:
  - apiGroups: [picchu.medium.engineering]
    resources: [revisions, releasemanagers, clusters]
    verbs: [get, list, watch]
---
# reconcile revisions, and every revision command. Bind it in the Revisions' namespace and in each
# app's, or in the whole cluster if picchu is to create the apps' namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picchu-rollout-operator
rules:
  - apiGroups: [picchu.medium.engineering]
    resources: [revisions]
    verbs: [get, list, watch, create, update, patch, delete]
  # `update` is what the webhook asks of whoever writes its NetworkPolicies.
  - apiGroups: [picchu.medium.engineering]
    resources: [releasemanagers]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [picchu.medium.engineering]
    resources: [clusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [picchu.medium.engineering]
    resources: [revisions/status, releasemanagers/status, clusters/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # To show why a pod crashes.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # For --preflight.
  - apiGroups: [""]
    resources: [nodes, limitranges, resourcequotas]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  # For a Prometheus with a service:// address.
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [get]
  # For revision new --from, and takesOver.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [networking.istio.io]
    resources: [destinationrules, sidecars, virtualservices]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, patch, delete]
  # To choose a route's listener.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get]
  # To see whether Istio runs.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [external-secrets.io]
    resources: [externalsecrets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheusrules, servicemonitors]
    verbs: [get, list, create, patch, delete]
