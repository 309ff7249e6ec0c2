apiVersion: podberth/v1
kind: Policy
rules:
  - name: size
    firstOf:
      - {name: large, when: {resources: {cpu: {above: 4}}}, then: {nodeSelector: {size: large}, tolerations: [{key: size, value: large}], env: {SIZE: large}, onConflict: deny}}
      - {name: small, then: {nodeSelector: {size: small}, tolerations: [{key: size, value: small}], env: {SIZE: small}, onConflict: deny}}
  - name: cheap
    then:
      split:
        - {name: on-demand, atLeast: 2, nodeSelector: {capacity: on-demand}}
        - {name: spot, percent: 70, nodeSelector: {capacity: spot}, tolerations: [{key: spot, operator: Exists}]}
