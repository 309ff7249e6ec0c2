//! The one table of the pod's fields that rules read or write.
//!
//! Nothing else of a pod is parsed, so nothing else can be changed.

use std::sync::LazyLock;

use crate::document::View::{self, Presence, Scalar, Text};
use crate::kube::meta::metadata::OBJECT;
use crate::kube::meta::selector::Tags;
use crate::kube::scheduling::affinity::{self, PREFERRED, REQUIRED, REQUIRED_TERMS};
use crate::kube::scheduling::toleration::Toleration;

/// A part of a pod that a test or an action can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PodField {
    Tolerations,
    NodeSelector,
    Affinity,
    Spread,
    Gates,
    Scalar(ScalarField),
    Tags(Tags),
    Env,
    Name,
    Images,
    Resources,
    Volumes,
    ServiceAccount,
    NodeName,
    /// One that only `pod.fields` names. Its path says what to parse.
    Other,
}

/// A field of the spec that holds one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarField {
    Scheduler,
    PriorityClass,
    RuntimeClass,
}

/// A field's line in the table.
pub struct FieldRow {
    /// From the pod's root. Its last key is the field's name.
    pub path: &'static [&'static str],
    /// What is parsed of the value at `path`.
    view: fn() -> View,
    /// Where in it actions write.
    pub places: &'static [Place],
}

/// A place in a pod that actions write to.
#[derive(Debug, PartialEq, Eq)]
pub struct Place {
    pub path: &'static [&'static str],
    /// What receipts call it. It is part of their format.
    pub name: &'static str,
    /// What reports call one of the things there.
    pub noun: &'static str,
    pub layout: Layout,
}

/// How the things at a place are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    List,
    Map,
    Name,
    /// Requirements, in each of a list of terms.
    Terms,
    /// Variables, in each container.
    Variables,
}

/// A place, as a constant.
macro_rules! place {
    ($layout:ident $name:literal $noun:literal $path:expr) => {
        Place {
            path: &$path,
            name: $name,
            noun: $noun,
            layout: Layout::$layout,
        }
    };
}

/// The row of a field that is one place.
macro_rules! plain {
    ($layout:ident $noun:literal [$parent:literal, $name:literal], $view:expr) => {
        FieldRow {
            path: &[$parent, $name],
            view: $view,
            places: &[place!($layout $name $noun [$parent, $name])],
        }
    };
}

const AFFINITY_PLACES: [Place; 6] = [
    place!(Terms "requiredNodeAffinity" "required node affinity" REQUIRED_TERMS),
    place!(List "preferredNodeAffinity" "preferred node affinity" ["spec", "affinity", "nodeAffinity", PREFERRED]),
    place!(List "requiredPodAffinity" "required pod affinity" ["spec", "affinity", "podAffinity", REQUIRED]),
    place!(List "preferredPodAffinity" "preferred pod affinity" ["spec", "affinity", "podAffinity", PREFERRED]),
    place!(List "requiredPodAntiAffinity" "required pod anti-affinity" ["spec", "affinity", "podAntiAffinity", REQUIRED]),
    place!(List "preferredPodAntiAffinity" "preferred pod anti-affinity" ["spec", "affinity", "podAntiAffinity", PREFERRED]),
];

impl PodField {
    /// Parsed for every policy, in the order that reports give. A test of any other field has a path
    /// that says what to parse.
    pub const ALWAYS_PARSED: [Self; 17] = [
        Self::Tolerations,
        Self::NodeSelector,
        Self::Affinity,
        Self::Spread,
        Self::Gates,
        Self::Scalar(ScalarField::Scheduler),
        Self::Scalar(ScalarField::PriorityClass),
        Self::Scalar(ScalarField::RuntimeClass),
        Self::Tags(Tags::Labels),
        Self::Tags(Tags::Annotations),
        Self::Env,
        Self::Name,
        Self::Images,
        Self::Resources,
        Self::Volumes,
        Self::ServiceAccount,
        Self::NodeName,
    ];

    pub fn row(self) -> FieldRow {
        let read_only = |path, view| FieldRow {
            path,
            view,
            places: &[],
        };
        match self {
            Self::Tolerations => {
                plain!(List "toleration" ["spec", "tolerations"], || View::list(Toleration::view()))
            }
            Self::NodeSelector => {
                plain!(Map "nodeSelector" ["spec", "nodeSelector"], || View::map(Text))
            }
            Self::Affinity => FieldRow {
                path: &["spec", "affinity"],
                view: affinity::view,
                places: &AFFINITY_PLACES,
            },
            Self::Spread => plain!(List "spread" ["spec", "topologySpreadConstraints"], spread),
            Self::Gates => plain!(List "gate" ["spec", "schedulingGates"], || list_with(&["name"])),
            Self::Scalar(ScalarField::Scheduler) => {
                plain!(Name "schedulerName" ["spec", "schedulerName"], || Text)
            }
            Self::Scalar(ScalarField::PriorityClass) => {
                plain!(Name "priorityClassName" ["spec", "priorityClassName"], || Text)
            }
            Self::Scalar(ScalarField::RuntimeClass) => {
                plain!(Name "runtimeClassName" ["spec", "runtimeClassName"], || Text)
            }
            Self::Tags(Tags::Labels) => {
                plain!(Map "label" ["metadata", "labels"], || View::map(Text))
            }
            Self::Tags(Tags::Annotations) => {
                plain!(Map "annotation" ["metadata", "annotations"], || View::map(Text))
            }
            Self::Env => FieldRow {
                path: &["spec"],
                view: env,
                places: &[place!(Variables "env" "env" ["spec"])],
            },
            Self::Other => read_only(&["spec"], || View::only([])),
            Self::Name => read_only(&["metadata", "name"], || Text),
            Self::Images => read_only(&["spec"], images),
            Self::Resources => read_only(&["spec"], resources),
            Self::Volumes => read_only(&["spec", "volumes"], || View::list(View::map(Presence))),
            Self::ServiceAccount => read_only(&["spec"], || {
                View::only([("serviceAccountName", Text), ("serviceAccount", Text)])
            }),
            Self::NodeName => read_only(&["spec", "nodeName"], || Text),
        }
    }

    pub fn path(self) -> &'static [&'static str] {
        self.row().path
    }

    /// As a pod spells it. For a field that is spread over the containers, what reports call it.
    pub fn name(self) -> &'static str {
        let FieldRow { path, places, .. } = self.row();
        match path {
            [_, .., name] => name,
            _ => places.first().map_or("spec", |place| place.noun),
        }
    }
}

impl ScalarField {
    pub const CLASSES: [Self; 2] = [Self::PriorityClass, Self::RuntimeClass];

    /// The fields that the API server works out from it before calling us. It refuses a pod on
    /// which they no longer fit the class, and works them out again when they are gone.
    pub fn derived(self) -> &'static [&'static str] {
        match self {
            Self::Scheduler => &[],
            Self::PriorityClass => &["priority", "preemptionPolicy"],
            Self::RuntimeClass => &["overhead"],
        }
    }
}

/// The fields that are always parsed.
pub static POD: LazyLock<View> = LazyLock::new(pod_view);

/// Every place that actions write to, in the order that reports give.
pub static PLACES: LazyLock<Vec<(PodField, &Place)>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for field in PodField::ALWAYS_PARSED {
        all.extend(field.row().places.iter().map(|place| (field, place)));
    }
    all
});

fn pod_view() -> View {
    let mut view = OBJECT.clone();
    for field in PodField::ALWAYS_PARSED {
        let row = field.row();
        view.widen((row.view)().under(row.path));
    }
    for class in ScalarField::CLASSES {
        for derived in class.derived() {
            view.widen(Presence.under(&["spec", derived]));
        }
    }
    view
}

fn spread() -> View {
    list_with(&["topologyKey", "whenUnsatisfiable"])
}

/// A list of objects that are kept whole, and have these texts.
fn list_with(texts: &[&'static str]) -> View {
    View::list(View::open(texts.iter().map(|name| (*name, Text))))
}

fn env() -> View {
    let variable = View::only([("name", Text), ("value", Text), ("valueFrom", Presence)]);
    in_containers(View::only([("name", Text), ("env", View::list(variable))]))
}

fn images() -> View {
    let container = View::only([("image", Text)]);
    let mut spec = in_containers(container.clone());
    spec.widen(View::only([("ephemeralContainers", View::list(container))]));
    spec
}

fn resources() -> View {
    let map = View::map(Scalar);
    let amounts = View::only([("requests", map.clone()), ("limits", map.clone())]);
    let container = View::only([("resources", amounts.clone()), ("restartPolicy", Text)]);
    let mut spec = in_containers(container);
    spec.widen(View::only([("resources", amounts), ("overhead", map)]));
    spec
}

fn in_containers(container: View) -> View {
    let list = View::list(container);
    View::only([("containers", list.clone()), ("initContainers", list)])
}
