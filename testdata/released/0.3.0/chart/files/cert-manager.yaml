apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: podberth-self-signed, namespace: podberth}
spec:
  selfSigned: {}
---
# A long-lived CA that keeps its key, so that renewing the serving certificate does not change what is trusted.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: podberth-ca, namespace: podberth}
spec:
  isCA: true
  commonName: podberth CA
  duration: 87600h
  secretName: podberth-ca
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: podberth-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: podberth, namespace: podberth}
spec:
  ca: {secretName: podberth-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: podberth, namespace: podberth}
spec:
  dnsNames: [podberth.podberth.svc]
  secretName: podberth-tls
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: podberth}
