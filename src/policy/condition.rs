//! What `when` and `unless` can ask.

use std::fmt;

use super::templates::glob::Globs;
use super::templates::name_list::NameList;
use super::templates::value::MetadataSource;
use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::{Selector, Tags};
use crate::kube::pod::field::ScalarField;
use crate::kube::pod::path::PodPath;
use crate::kube::pod::resources::Measure;
use crate::kube::scheduling::toleration::Taint;

/// All of its tests must hold.
#[derive(Default)]
pub struct Clause {
    pub tests: Vec<Test>,
    /// Whether its tests see the pod without what Kubernetes and the policy give it.
    pub as_written: bool,
}

/// One question about a request.
pub enum Test {
    /// Some name of this kind is in the list.
    Names(Names, NameList),
    /// Some value at the path is in the list.
    Field(PodPath, NameList),
    Tags(MetadataSource, Tags, Selector),
    NodeSelector(Selector),
    Pinned(bool),
    HasNodeName(bool),
    HasAffinity(bool),
    /// A list of taints, any of which the pod tolerates.
    Tolerates(Json<'static>),
    Resource(ResourceTest),
    OwnerKinds(NameList),
    /// A key in the list is added, changed or removed.
    Changes(Tags, NameList),
}

/// Which names a name list is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    Namespace,
    Pod,
    Images,
    ServiceAccount,
    Scalar(ScalarField),
    VolumeTypes,
    TolerationKeys,
    /// The node labels in the selector and the required affinity.
    Constrains,
    User,
    Groups,
    Operation,
    Resource,
}

/// Bounds on how much of a resource a pod asks for.
pub struct ResourceTest {
    /// A name or a glob. Any one resource that it matches may meet the bounds.
    pub pattern: String,
    pub measure: Measure,
    pub bounds: Vec<(Comparison, Quantity)>,
}

named! {
    /// How an amount must stand to a bound.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Comparison {
        Equals = "equals",
        Above = "above",
        AtLeast = "atLeast",
        Below = "below",
        AtMost = "atMost",
    }
}

impl Clause {
    /// All that it may accept of the names of this kind, if it has a list of them.
    pub fn names(&self, kind: Names) -> Option<&Globs> {
        for test in &self.tests {
            if let Test::Names(names, globs) = test
                && *names == kind
            {
                return Some(&globs.bound);
            }
        }
        None
    }
}

impl ResourceTest {
    pub fn accepts(&self, amount: Quantity) -> bool {
        self.bounds
            .iter()
            .all(|(comparison, bound)| comparison.holds(amount, *bound))
    }

    /// Enough amounts to show every way in which the two tests can come out.
    pub fn telling_amounts(&self, other: &Self) -> Vec<Quantity> {
        let mut amounts = vec![Quantity::ZERO];
        for (_, bound) in self.bounds.iter().chain(&other.bounds) {
            amounts.extend(bound.and_neighbours());
        }
        amounts.retain(|amount| *amount >= Quantity::ZERO);
        amounts
    }

    /// Whether going from `old` to `new` is further into what it accepts.
    pub fn goes_further(&self, old: Quantity, new: Quantity) -> bool {
        self.accepts(new)
            && self.bounds.iter().any(|(comparison, _)| match comparison {
                Comparison::Above | Comparison::AtLeast => new > old,
                Comparison::Below | Comparison::AtMost => new < old,
                Comparison::Equals => false,
            })
    }
}

impl Comparison {
    fn holds(self, amount: Quantity, bound: Quantity) -> bool {
        match self {
            Self::Equals => amount == bound,
            Self::Above => amount > bound,
            Self::AtLeast => amount >= bound,
            Self::Below => amount < bound,
            Self::AtMost => amount <= bound,
        }
    }
}

impl Names {
    fn spelling(self) -> &'static str {
        match self {
            Self::Namespace => "namespace.names",
            Self::Pod => "pod.names",
            Self::Images => "pod.images",
            Self::ServiceAccount => "pod.serviceAccounts",
            Self::Scalar(ScalarField::Scheduler) => "pod.schedulerNames",
            Self::Scalar(ScalarField::PriorityClass) => "pod.priorityClassNames",
            Self::Scalar(ScalarField::RuntimeClass) => "pod.runtimeClassNames",
            Self::VolumeTypes => "pod.volumeTypes",
            Self::TolerationKeys => "pod.tolerationKeys",
            Self::Constrains => "pod.constrains",
            Self::User => "request.users",
            Self::Groups => "request.groups",
            Self::Operation => "request.operations",
            Self::Resource => "request.resources",
        }
    }
}

/// Close to how a policy spells it.
impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Names(names, globs) => write!(f, "{} {globs}", names.spelling()),
            Self::Tags(holder, tags, selector) => {
                write!(f, "{}.{} {selector}", holder.name(), tags.name())
            }
            Self::Field(path, names) => write!(f, "pod.fields.{path} {names}"),
            Self::NodeSelector(selector) => write!(f, "pod.nodeSelector {selector}"),
            Self::Pinned(wanted) => write!(f, "pod.pinned {wanted}"),
            Self::HasNodeName(wanted) => write!(f, "pod.hasNodeName {wanted}"),
            Self::HasAffinity(wanted) => write!(f, "pod.hasAffinity {wanted}"),
            Self::Tolerates(taints) => {
                let taints = taints
                    .items()
                    .iter()
                    .map(|taint| Taint::of(taint).to_string());
                write!(
                    f,
                    "pod.tolerates [{}]",
                    taints.collect::<Vec<_>>().join(", ")
                )
            }
            Self::Resource(test) => {
                write!(f, "resources.{}", test.pattern.escape_debug())?;
                for (comparison, bound) in &test.bounds {
                    write!(f, " {} {bound}", comparison.name())?;
                }
                match test.measure {
                    Measure::Pod => Ok(()),
                    Measure::LargestContainer => f.write_str(" of largestContainer"),
                }
            }
            Self::OwnerKinds(globs) => write!(f, "owner.kinds {globs}"),
            Self::Changes(Tags::Labels, globs) => write!(f, "request.changesLabels {globs}"),
            Self::Changes(Tags::Annotations, globs) => {
                write!(f, "request.changesAnnotations {globs}")
            }
        }
    }
}
