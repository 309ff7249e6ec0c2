# Sends Jobs' pods to a batch scheduler, unless they name one.
apiVersion: podberth/v1
kind: Policy
name: batch-scheduler
rules:
  - name: jobs
    when: {owner: {kinds: [Job]}}
    # A gang's pods must all agree with their group.
    unless: {pod: {fields: {schedulingGroup: "*"}}}
    then: {schedulerName: volcano}
