# Copies a namespace's cost centre, and the top owner's team and name, onto pods. Needs components/owners.
apiVersion: podberth/v1
kind: Policy
name: copy-metadata
values:
  cost-centre: {from: "namespace.labels['example.com/cost-centre']", optional: true}
  team: {from: ["owner.labels['example.com/team']", "namespace.labels['example.com/team']"], optional: true}
  workload: {from: owner.name, optional: true}
rules:
  - name: labels
    then:
      labels:
        example.com/cost-centre: $(cost-centre)
        example.com/team: $(team)
      annotations: {example.com/workload: $(workload)}
      onConflict: override
