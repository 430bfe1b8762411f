# From the root of the checkout: kubectl picchu helmrelease sync -f manifests/examples/helm
apiVersion: apps.open-cluster-management.io/v1
kind: HelmRelease
metadata:
  name: storefront
  namespace: shop
repo:
  chartName: storefront
  source:
    type: helmrepo
    helmRepo:
      urls: ["file:tests/chart"]
# The chart's values.
spec:
  greeting: welcome
  replicas: 2
sync:
  rollbackOnFailure: true
  drift:
    mode: repair
    ignore:
      - kind: Deployment
        paths: [/spec/replicas]
