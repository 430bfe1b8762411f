# Namespace "shop", where the user "alice" has the built-in edit role. She may change any
# NetworkPolicy there, except one that the Namespace owns:
#   kubectl picchu netpol create deny-all -n shop --profile deny-all --owner namespace/shop
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: alice-edits
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: alice
