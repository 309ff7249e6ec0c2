name: a tenant's pod
policies: [../../manifests/recipes/tenants.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    nodeSelector: {example.com/tenant: red}
    tolerations: [{key: example.com/tenant, operator: Equal, value: red}]
---
name: a stranger that tolerates everything
policies: [../../manifests/recipes/tenants.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    tolerations: [{operator: Exists}]
expect:
  denied: reaches nodes reserved by example.com/tenant
---
name: an editor moves a namespace to another tenant
policies: [../../manifests/recipes/tenants.yaml]
objects: [objects.yaml]
request:
  operation: UPDATE
  resource: {resource: namespaces}
  subResource: status
  userInfo: {username: editor, groups: [editors]}
  oldObject: {metadata: {name: marked, labels: {example.com/tenant: red}}}
  object: {metadata: {name: marked, labels: {example.com/tenant: blue}}}
expect:
  denied: only cluster administrators
---
name: an administrator does
policies: [../../manifests/recipes/tenants.yaml]
objects: [objects.yaml]
request:
  operation: UPDATE
  resource: {resource: namespaces}
  userInfo: {username: editor, groups: ["system:masters"]}
  oldObject: {metadata: {name: marked, labels: {example.com/tenant: red}}}
  object: {metadata: {name: marked, labels: {example.com/tenant: blue}}}
expect:
  denied: false
