# The serving certificate renews under a long-lived CA, so the API server's bundle never has to
# change at the same moment as the pods' Secret.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: picchu-self-signed
  namespace: picchu-system
  labels:
    picchu.medium.engineering/component: server
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: picchu-ca
  namespace: picchu-system
  labels:
    picchu.medium.engineering/component: server
spec:
  isCA: true
  commonName: picchu-ca
  secretName: picchu-ca
  duration: 87600h
  # Renewing a CA does not reissue its leaves. With the same key, they stay valid under the new one.
  renewBefore: 8760h
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Never
  issuerRef:
    name: picchu-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: picchu-ca
  namespace: picchu-system
  labels:
    picchu.medium.engineering/component: server
spec:
  ca:
    secretName: picchu-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: picchu-webhook
  namespace: picchu-system
  labels:
    picchu.medium.engineering/component: server
spec:
  secretName: picchu-webhook-tls
  dnsNames: [picchu-webhook.picchu-system.svc]
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    name: picchu-ca
