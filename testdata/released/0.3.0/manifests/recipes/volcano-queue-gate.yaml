# Volcano's SchedulingGatesQueueAdmission feature. Use it beside --preset volcano.
apiVersion: podberth/v1
kind: Policy
name: volcano-queue-gate
rules:
  - name: opted-in
    when: {pod: {annotations: scheduling.volcano.sh/queue-allocation-gate=true}}
    then:
      schedulingGates: [{name: scheduling.volcano.sh/queue-allocation-gate}]
