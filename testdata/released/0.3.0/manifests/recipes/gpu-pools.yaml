# A pool for each size of GPU or CPU request. Init containers and sidecars count as they do for the scheduler.
apiVersion: podberth/v1
kind: Policy
name: gpu-pools
rules:
  - name: size
    firstOf:
      - name: many-gpus
        when: {resources: {nvidia.com/gpu: {atLeast: 4}}}
        then:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          nodeSelector: {example.com/pool: gpu-large}
      - name: gpus
        when: {resources: {nvidia.com/gpu: {above: 0}}}
        then:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          nodeSelector: {example.com/pool: gpu-small}
      - name: many-cpus
        when: {resources: {cpu: {atLeast: 16}}}
        then:
          nodeSelector: {example.com/pool: cpu-large}
