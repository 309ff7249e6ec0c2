//! Every reason for which the engine refuses a request, and its words.

use std::fmt;

use crate::document::{Invalid, quoted};
use crate::kube::constraints::Contradiction;
use crate::kube::meta::MAX_ANNOTATION_BYTES;

/// Why a rule denies. The walk puts the rule's name in front.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// The `deny` action, with its message.
    AsTold(String),
    NoSuchNamespace(String),
    /// With the variable.
    ValueNotSet(String),
    /// With the reference.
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
    SelectorAgainstNamespace {
        key: String,
        own: String,
        wanted: String,
    },
    /// With the annotation that has the list.
    TolerationNotAllowed(String, &'static str),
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
    /// With what the rule sets.
    NoPossibleNode(String, Contradiction),
    /// Any of these, when `dedicate` is the cause.
    ByDedicate(Box<Refusal>),
    Keptn(Invalid),
}

impl Refusal {
    /// The HTTP status that the user sees.
    pub fn code(&self) -> u16 {
        // As Keptn's own webhook answers.
        if let Self::Keptn(_) = self { 400 } else { 403 }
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
            Self::SelectorAgainstNamespace { key, own, wanted } => write!(
                f,
                "the pod's node selector {key}={} conflicts with its namespace's {key}={wanted}",
                quoted(own)
            ),
            Self::TolerationNotAllowed(toleration, list) => write!(
                f,
                "the toleration {toleration} conflicts with the namespace's {list}"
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
