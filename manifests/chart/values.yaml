# Empty is the release's namespace.
namespace: ""
createNamespace: false

# Namespaces whose pods podberth never sees, besides its own.
excludeNamespaces: [kube-system]

# By file name, in name order. With none, nothing is changed. Each policy is text, given with `|` or --set-file.
policies: {}
#  spot.yaml: |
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
podLabels: {}
podAnnotations: {}

# Lets OpenShift choose the user and the group.
openshift: false
# For an API server that cannot reach pod addresses. The namespace's Pod Security level must be privileged.
hostNetwork: false

networkPolicy:
  enabled: false
  # Who may reach port 8443, as NetworkPolicy peers. Empty is everyone.
  from: []
  # More egress rules than the API server's, such as for DNS and a trace collector.
  extraEgress: []

prometheus:
  # For the ServiceMonitor and the PrometheusRule. kube-prometheus-stack selects both by a label `release`.
  labels: {}

certificates:
  # podberth, cert-manager, or own: a pair in the Secret podberth-tls, with its CA in caBundle.
  # Changing it in an install takes --force-conflicts. See docs/install.md.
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
  splitFallback: false
  workloads: false
  keptn: false
  reader: false
  dryRun: false
  prometheus: false
  dashboard: false
