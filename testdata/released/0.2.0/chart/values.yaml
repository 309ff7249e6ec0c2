# Empty is the release's namespace.
namespace: ""
createNamespace: false

# Namespaces whose pods podberth never sees, besides its own.
excludeNamespaces: [kube-system]

# By file name, in name order. Each is a policy, as a map or as text. With none, nothing is changed.
policies: {}
#  spot.yaml:
#    apiVersion: podberth/v1
#    kind: Policy
#    rules: []

# After the policies. `config` is the text of that system's own file.
presets: []
#  - name: volcano
#    config: |
#      resourceGroups: []

image:
  repository: localhost/podberth
  # Empty is the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
extraArgs: []
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {cpu: "2", memory: 256Mi}

# Where podberth's own pods run.
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
# Empty prefers nodes that are not spot, and one replica to a node.
affinity: {}

certificates:
  # podberth, cert-manager, or own: a pair in the Secret podberth-tls, with its CA in caBundle.
  issuer: podberth
  # In PEM.
  caBundle: ""

# docs/install.md says what each does.
components:
  failClosed: false
  isolation: false
  mutateOnly: false
  owners: false
  split: false
  workloads: false
  keptn: false
  reader: false
  prometheus: false
  dashboard: false
