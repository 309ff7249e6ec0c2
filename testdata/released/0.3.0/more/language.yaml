# Every condition, value form and setting of podberth/v1 that no recipe has.
apiVersion: podberth/v1
kind: Policy
name: language
scope:
  excludeNamespaces: [kube-*]
  namespaceSelector: {matchExpressions: [{key: placement, operator: NotIn, values: ["off"]}]}
  skipRunLevel: 1
values:
  constant: fixed
  teams: [batch, shop]
  mapped: {from: [owner.kind, "pod.annotations['kind']"], map: {Deployment: web}, default: other}
rules:
  - name: everything
    when:
      - namespace: {names: [$(teams)], annotations: "!frozen"}
        pod:
          names: "*"
          annotations: {matchLabels: {}}
          images: [example.com/*]
          serviceAccounts: default
          schedulerNames: [default-scheduler]
          hasNodeName: false
        owner: {labels: "!skip", annotations: "!skip"}
        resources: {cpu: {atMost: 64, below: 65, of: largestContainer}, memory: {equals: 0}}
        request: {users: ["system:*"], groups: "*", operations: CREATE, resources: pods}
    unless:
      - pod: {tolerationKeys: [skip]}
      - pod: {hasAffinity: true, volumeTypes: hostPath}
      - request: {changesAnnotations: [skip]}
    rules:
      - then:
          labels: {kind: $(mapped), constant: $(constant)}
          annotations: {literal: "$$(kept)", owner: $(owner.name)}
          env: {NAMESPACE: $(namespace.name)}
          narrowPinned: true
          warn: placed in $(namespace.name)
      - mode: audit
        then: {nodeSelector: {trial: "yes"}}
      - then: {inTree: {plugins: [ExtendedResourceToleration], allowBuiltInTolerations: true}}
