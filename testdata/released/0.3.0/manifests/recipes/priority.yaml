# Gives production pods the PriorityClass production, which must exist, and refuses it to all others.
apiVersion: podberth/v1
kind: Policy
name: priority
rules:
  - name: default
    when: {namespace: {labels: example.com/tier=production}}
    # A gang's pods must all agree with their group.
    unless: {pod: {fields: {schedulingGroup: "*"}}}
    then:
      priorityClassName: production
      # The API server has already put in the cluster's default class, if there is one.
      treatAsUnset: [cluster-default]
  - name: restricted
    when: {pod: {priorityClassNames: [production]}}
    unless: {namespace: {labels: example.com/tier=production}}
    then:
      deny: the priority class production is for production namespaces
