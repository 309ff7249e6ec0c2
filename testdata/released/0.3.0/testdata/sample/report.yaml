apiVersion: apps/v1
kind: Deployment
metadata: {name: report, namespace: batch}
spec:
  replicas: 6
  selector: {matchLabels: {app: report}}
  template:
    metadata: {labels: {app: report}}
    spec:
      containers:
        - name: report
          image: example.com/report:1.0
