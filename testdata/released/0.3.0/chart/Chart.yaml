apiVersion: v2
name: podberth
description: A Kubernetes admission webhook for pod placement and tenant isolation
version: 0.3.0
appVersion: 0.3.0
# The -0 admits a provider's suffix, as in v1.30.4-eks-a737599.
kubeVersion: ">=1.28.0-0"
