apiVersion: podberth/v1
kind: Policy
rules:
  - name: cheap
    then:
      split:
        - {name: on-demand, atLeast: 2, nodeSelector: {capacity: fixed}}
        - name: spot
          percent: 70
          nodeSelector: {capacity: spot}
          fallback: {to: on-demand, after: 5m}
