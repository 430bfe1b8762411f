# Version v2 of the app "shop", for staging in the eu fleet and production in the us fleet.
# It has no labels: the webhook adds them.
apiVersion: picchu.medium.engineering/v1alpha1
kind: Revision
metadata:
  name: shop-v2
spec:
  app:
    name: shop
    ref: main
    tag: v2
    image: example.org/shop:v2
  targets:
    - name: staging
      fleet: eu
      scale: {min: 1, max: 2}
      release: {eligible: true, schedule: always}
      ports:
        - {name: http, containerPort: 8080}
    - name: production
      fleet: us
      scale: {min: 2, max: 10, targetCPUUtilizationPercentage: 70}
      release: {eligible: true, schedule: humane}
      ports:
        - {name: http, mode: public, containerPort: 8080}
