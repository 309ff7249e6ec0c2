//! What `then` can do.

use super::split::SplitPool;
use super::templates::fragment::Fragment;
use super::templates::glob::Globs;
use super::templates::name_list::NameList;
use super::templates::template::Template;
use crate::keptn::KeptnSettings;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::field::ScalarField;
use crate::split::FallbackMethod;

/// A rule's actions, and the settings that apply to all of them.
pub struct Then {
    pub actions: Vec<Action>,
    pub on_conflict: OnConflict,
    pub treat_as_unset: Globs,
    pub narrow_pinned: bool,
}

/// What to do when the pod has another value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Keep,
    Override,
    Deny,
}

/// One key of `then`. A fragment is spelt as that field of a pod.
pub enum Action {
    Remove(Remove),
    Tolerations(Fragment),
    TolerationRange(TolerationRange),
    NodeSelector(Fragment),
    Tags(Tags, Fragment),
    Env(Fragment),
    Affinity(Fragment),
    Spread(Fragment),
    Gates(Fragment),
    Scalar(ScalarField, Template),
    Dedicate(Dedicate),
    Split(Vec<SplitPool>),
    Deny(Template),
    Warn(Template),
    InTree(InTree),
    Keptn(KeptnSettings),
}

/// One toleration for each integer from `from` down to `down_to`.
pub struct TolerationRange {
    pub key: Template,
    pub effect: String,
    pub from: i64,
    pub down_to: Template,
    pub min: i64,
}

/// Nodes labelled and tainted `key=value` belong to the pods that the rule matches.
pub struct Dedicate {
    pub key: String,
    pub value: Template,
    /// Of the toleration that owners get. Empty is every effect.
    pub effect: String,
    pub exempt: Globs,
    /// Whether owners get the selector too, and so can use no other nodes.
    pub confines: bool,
    pub guards_anti_affinity: bool,
}

/// The keys of the entries to take off a pod.
pub struct Remove {
    pub node_selector: NameList,
    pub tolerations: NameList,
}

pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
pub const ALLOW_LIST: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

/// Which of Kubernetes' three placement plugins to stand in for.
pub struct InTree {
    pub node_selector: bool,
    /// The namespace's annotation that has the selector.
    pub selector_annotation: String,
    pub toleration_restriction: bool,
    pub extended_resources: bool,
    pub allow_built_in: bool,
}

impl Action {
    /// A split's pools. Any other action has none.
    pub fn pools(&self) -> &[SplitPool] {
        if let Self::Split(pools) = self {
            pools
        } else {
            &[]
        }
    }

    pub fn falls_back_by(&self, method: FallbackMethod) -> bool {
        self.pools().iter().any(|pool| pool.falls_back_by(method))
    }

    pub fn as_dedicate(&self) -> Option<&Dedicate> {
        if let Self::Dedicate(dedicate) = self {
            Some(dedicate)
        } else {
            None
        }
    }
}
