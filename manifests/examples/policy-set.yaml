# Isolates every namespace that has the label tier=tenant, and lets its tenants open their pods to
# each other and to the ingress controller, and to nothing else.
#   kubectl picchu netpol sync
apiVersion: picchu.medium.engineering/v1alpha1
kind: NetworkPolicySet
metadata:
  name: tenants
spec:
  networkPolicies:
    - name: isolate
      namespaceSelector: {tier: tenant}
      profile: deny-all
      othersMayOpen:
        ingress:
          - from:
              - podSelector: {}
              - namespaceSelector: {kubernetes.io/metadata.name: ingress}
        egress:
          - to:
              - podSelector: {}
    - name: dns
      namespaceSelector: {tier: tenant}
      profile: allow-dns-egress
