# yaml-language-server: $schema=policy.schema.json
apiVersion: podberth/v1
kind: Policy
name: cluster
# With no rules, podberth changes and refuses nothing. There are ready ones in recipes/.
rules: []
