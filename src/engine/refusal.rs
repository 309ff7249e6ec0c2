//! Every reason for which the engine refuses a request, and its words.

use std::fmt;

use super::fact::Pending;
use crate::document::{Invalid, quoted};
use crate::kube::admission::reply::Denial;
use crate::kube::meta::metadata::{MAX_ANNOTATION_BYTES, RECEIPT};
use crate::kube::scheduling::constraints::Contradiction;
use crate::policy::action::ALLOW_LIST;

/// Why a rule cannot go on. No refusal converts to this, so every denial is spelt out where it is made.
#[derive(Clone, Debug)]
pub enum Halt {
    Pending(Pending),
    Deny(Refusal),
}

pub fn deny<T>(refusal: Refusal) -> Result<T, Halt> {
    Err(Halt::Deny(refusal))
}

impl Halt {
    pub fn unusable(why: Invalid) -> Self {
        Self::Deny(Refusal::Unusable(why))
    }
}

impl From<Pending> for Halt {
    fn from(pending: Pending) -> Self {
        Self::Pending(pending)
    }
}

/// Why a rule denies.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// The `deny` action, with its message.
    AsTold(String),
    NoSuchNamespace(String),
    /// This `$(...)` has no value.
    ValueNotSet(String),
    /// The label or annotation that this reference names is too long to use.
    ValueTooLong(String),
    /// A substituted value, an amount in the pod, or an annotation that `inTree` reads.
    Unusable(Invalid),
    /// The patch, or the affinity, would outgrow its limit.
    TooLarge(Invalid),
    AnnotationsTooLarge,
    /// `holder` is the earlier rule that insists on `own`, or else the pod brought it.
    Conflict {
        place: String,
        wanted: String,
        own: String,
        holder: Option<String>,
    },
    /// The pod's receipt says that an earlier pass gave `own`.
    ClassApplied {
        field: &'static str,
        wanted: String,
        own: String,
    },
    SelectorAgainstNamespace {
        key: String,
        own: String,
        wanted: String,
    },
    /// A toleration that the namespace's list forbids.
    TolerationNotAllowed(String),
    /// `own` is the value of the reserved key that this pod may use.
    ForeignToleration {
        toleration: String,
        key: String,
        own: Option<String>,
    },
    BypassesScheduler {
        node: String,
        key: String,
    },
    LacksOwnSelector {
        key: String,
        value: String,
    },
    /// With the topology key of the term, and the reserved key.
    ReachingAntiAffinity(String, String),
    /// What the rule sets, and why no node could then take the pod.
    NoPossibleNode(String, Contradiction),
    /// Wraps another refusal, when `dedicate` is its cause.
    ByDedicate(Box<Refusal>),
    Keptn(Invalid),
}

impl Refusal {
    /// What the user sees when this rule refuses.
    pub fn by(&self, rule: &str) -> Denial {
        Denial {
            // As Keptn's own webhook answers.
            code: if let Self::Keptn(_) = self { 400 } else { 403 },
            message: format!("rule {rule}: {self}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kibibytes = MAX_ANNOTATION_BYTES >> 10;
        match self {
            Self::AsTold(message) => f.write_str(message),
            Self::NoSuchNamespace(name) => write!(f, "namespace {} does not exist", quoted(name)),
            Self::ValueNotSet(variable) => write!(f, "{variable} is not set"),
            Self::ValueTooLong(source) => write!(f, "{source} is longer than {kibibytes} KiB"),
            Self::Unusable(why) | Self::TooLarge(why) | Self::Keptn(why) => why.fmt(f),
            Self::AnnotationsTooLarge => {
                write!(f, "the pod's annotations would exceed {kibibytes} KiB")
            }
            Self::Conflict {
                place,
                wanted,
                own,
                holder,
            } => match holder {
                Some(rule) => write!(
                    f,
                    "{place} must be {wanted}, but rule {rule} requires {own}"
                ),
                None => write!(f, "{place} must be {wanted}, but the pod has {own}"),
            },
            Self::ClassApplied { field, wanted, own } => write!(
                f,
                "{field} must be {}, but the API server has applied {}, which the pod's receipt says an earlier pass gave; \
                 remove a copied {RECEIPT} annotation, or else write the class into the pod",
                quoted(wanted),
                quoted(own)
            ),
            Self::SelectorAgainstNamespace { key, own, wanted } => write!(
                f,
                "the pod's node selector {key}={} conflicts with its namespace's {key}={wanted}",
                quoted(own)
            ),
            Self::TolerationNotAllowed(toleration) => write!(
                f,
                "the toleration {toleration} conflicts with the namespace's {ALLOW_LIST}"
            ),
            Self::ForeignToleration {
                toleration,
                key,
                own,
            } => {
                write!(
                    f,
                    "the toleration {toleration} reaches nodes reserved by {key}, "
                )?;
                match own {
                    Some(value) => write!(f, "and this pod may use only {key}={value}"),
                    None => f.write_str("and this pod may use none of them"),
                }
            }
            Self::BypassesScheduler { node, key } => write!(
                f,
                "nodeName {} would bypass the scheduler, and nodes are reserved by {key}",
                quoted(node)
            ),
            Self::ReachingAntiAffinity(topology, key) => write!(
                f,
                "required anti-affinity by {} reaches other namespaces, and could keep their pods off nodes reserved by {key}",
                quoted(topology)
            ),
            Self::NoPossibleNode(what, why) => {
                write!(f, "with {what}, no node could take the pod: {why}")
            }
            Self::ByDedicate(refusal) => write!(
                f,
                "{refusal}; a namespace that needs this belongs in the rule's exemptNamespaces"
            ),
            Self::LacksOwnSelector { key, value } => {
                write!(f, "this pod must have the node selector {key}={value}")
            }
        }
    }
}
