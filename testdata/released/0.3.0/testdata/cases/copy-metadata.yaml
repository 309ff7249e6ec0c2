name: from the namespace
policies: [../../manifests/recipes/copy-metadata.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked, labels: {example.com/cost-centre: "7"}}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    labels: {example.com/cost-centre: "42", example.com/team: platform}
    annotations: null
---
name: from the Deployment
policies: [../../manifests/recipes/copy-metadata.yaml]
objects: [objects.yaml]
pod:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: plain, labels: {example.com/team: shop}}
  spec: {template: {spec: {containers: [{name: a, image: a}]}}}
expect:
  fields:
    labels: {example.com/team: shop}
    annotations: {example.com/workload: web}
