//! What a pod's bound volumes ask of a node.

use super::affinity;
use crate::document::{Json, View};
use crate::kube::pod::accessors::Pod;

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
/// The clouds' CSI drivers have labels of their own, which have the same values as the usual one.
const ZONES_OF_DRIVERS: [&str; 3] = [
    "topology.ebs.csi.aws.com/zone",
    "topology.gke.io/zone",
    "topology.disk.csi.azure.com/zone",
];

/// The names of a pod's claims, and which other kinds of volume it has.
pub fn claims_view() -> View {
    let mut volume = View::map(View::Presence);
    volume.widen(View::Text.under(&["persistentVolumeClaim", "claimName"]));
    View::list(volume).under(&["spec", "volumes"])
}

pub fn claims_of<'p>(pod: Pod<'p>) -> impl Iterator<Item = &'p str> {
    let volumes = pod.spec().get("volumes").items().iter();
    volumes.filter_map(|it| it.at(&["persistentVolumeClaim", "claimName"]).as_str())
}

/// A PersistentVolume's affinity and zone labels, as `nodeSelectorTerms`. Null if any node can use it.
pub fn terms_of(volume: &Json) -> Json<'static> {
    let required = volume.at(&["spec", "nodeAffinity", "required"]);
    let mut terms = required.get("nodeSelectorTerms").owned();
    for (key, zones) in volume.at(&["metadata", "labels"]).pairs() {
        if [ZONE, REGION].contains(&stable_key(key)) {
            if terms.items().is_empty() {
                terms = Json::array([Json::Object(Vec::new())]);
            }
            for term in terms.items_mut() {
                let requirement = affinity::is_in(key, zones.split("__"));
                term.push_at(&["matchExpressions"], requirement);
            }
        }
    }
    // A pool is likely to select by the usual label, whichever the volume has.
    for term in terms.items_mut() {
        for mut expression in term.get("matchExpressions").items().to_vec() {
            let key = expression.text("key");
            let usual = if ZONES_OF_DRIVERS.contains(&key) {
                ZONE
            } else {
                stable_key(key)
            };
            if usual != key {
                expression.set("key", usual.to_owned().into());
                term.push_at(&["matchExpressions"], expression);
            }
        }
    }
    terms
}

/// The stable name of a label that has had another.
pub fn stable_key(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => "kubernetes.io/arch",
        "beta.kubernetes.io/os" => "kubernetes.io/os",
        "beta.kubernetes.io/instance-type" => "node.kubernetes.io/instance-type",
        "failure-domain.beta.kubernetes.io/zone" => ZONE,
        "failure-domain.beta.kubernetes.io/region" => REGION,
        key => key,
    }
}
