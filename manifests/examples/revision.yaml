# Version v1 of the app "shop", for production in the current cluster. The webhook adds its labels.
#   kubectl picchu reconcile revision/shop-v1 --wait
apiVersion: picchu.medium.engineering/v1alpha1
kind: Revision
metadata:
  name: shop-v1
spec:
  app:
    name: shop
    ref: main
    tag: v1
    image: example.org/shop:v1
  targets:
    - name: production
      fleet: local
      scale: {min: 4}
      release:
        eligible: true
        schedule: always
        geometricScaling: {delay: 2s}
      ports:
        - {name: http, containerPort: 8080}
