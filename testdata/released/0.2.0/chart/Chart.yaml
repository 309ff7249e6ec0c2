apiVersion: v2
name: podberth
description: A Kubernetes admission webhook for pod placement and tenant isolation
version: 0.2.0
appVersion: 0.2.0
