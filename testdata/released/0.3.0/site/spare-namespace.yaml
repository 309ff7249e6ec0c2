# Leaves the Namespace out unless it is named podberth. Applying one would change its Pod Security labels, and an
# uninstall would delete it with all that it holds.
apiVersion: builtin
kind: ReplacementTransformer
metadata: {name: note-the-name}
replacements:
  - source: {kind: Service, name: podberth, fieldPath: metadata.namespace}
    targets:
      - select: {kind: Namespace, name: podberth}
        fieldPaths: [metadata.annotations.podberth/namespace]
        options: {create: true}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: leave-it-out}
target: {kind: Namespace, annotationSelector: "podberth/namespace,podberth/namespace!=podberth"}
patch: |
  - {op: add, path: /metadata/annotations/config.kubernetes.io~1local-config, value: "true"}
