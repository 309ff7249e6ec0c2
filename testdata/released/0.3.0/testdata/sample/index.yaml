apiVersion: apps/v1
kind: Deployment
metadata: {name: index}
spec:
  replicas: 3
  selector: {matchLabels: {app: index}}
  template:
    metadata: {labels: {app: index}}
    spec:
      containers: [{name: index, image: example.com/index:1.0, resources: {requests: {cpu: "1"}}}]
