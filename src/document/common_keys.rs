//! The keys that most pods have. A tree that owns its text points to these, which about halves the allocations of a copy.

use std::borrow::Cow;

pub(super) fn own(key: &str) -> Cow<'static, str> {
    // A `match` is several times as fast as a search of a list.
    macro_rules! among {
        ($($known:literal)*) => {
            match key {
                $($known => Cow::Borrowed($known),)*
                _ => Cow::Owned(key.to_owned()),
            }
        };
    }
    among! {
        "affinity" "annotations" "apiVersion" "containerPort" "containers" "controller" "cpu" "effect"
        "emptyDir" "env" "ephemeral" "generateName" "image" "initContainers" "key" "kind" "labelSelector"
        "labels" "limits" "matchExpressions" "matchLabels" "memory" "metadata" "name" "namespace" "nodeName"
        "nodeSelector" "operator" "ownerReferences" "persistentVolumeClaim" "phase" "pod-template-hash" "ports"
        "preemptionPolicy" "priority" "priorityClassName" "projected" "protocol" "replicas" "requests"
        "resources" "restartPolicy" "schedulerName" "selector" "serviceAccountName" "spec" "status" "template"
        "tolerationSeconds" "tolerations" "topologyKey" "uid" "value" "values" "volumes"
    }
}
