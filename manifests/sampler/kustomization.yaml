# Optional: a sampler for callers who may not list this cluster's nodes and pods themselves.
# It needs the namespace picchu-system, and the two Secrets that docs/sampler.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sampler.yaml
