//! PodNodeSelector, PodTolerationRestriction and ExtendedResourceToleration. They are off by default, and
//! nothing in the API says whether they run. The engine's `inTree` action does what they do.

use std::sync::LazyLock;
use std::time::Instant;

use crate::admit::Admission;
use crate::cluster::CALL_TIMEOUT;
use crate::document::{Invalid, Json, did_you_mean, quoted, require};
use crate::kube::admission::patch::PatchOp;
use crate::kube::admission::review::Review;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::resources;
use crate::kube::scheduling::toleration::{MEMORY_PRESSURE, Taint, Toleration};
use crate::policy::PolicySet;
use crate::policy::action::{ALLOW_LIST, DEFAULT_TOLERATIONS};
use crate::policy::load::{self, PolicyFile, Source};
use crate::preview::diff::placement;
use crate::preview::snapshot::Snapshot;

const EXTENDED_RESOURCES: &str = "ExtendedResourceToleration";
const NODE_SELECTOR: &str = "PodNodeSelector";
const TOLERATION_RESTRICTION: &str = "PodTolerationRestriction";
const ALL: [&str; 3] = [EXTENDED_RESOURCES, NODE_SELECTOR, TOLERATION_RESTRICTION];

/// A plugin's name, the annotations that it reads, and a policy that does as it does.
type AnnotationPlugin = (&'static str, &'static [&'static str], Option<PolicySet>);

/// The plugins that go by a namespace's annotations, each by itself.
static BY_ANNOTATION: LazyLock<[AnnotationPlugin; 2]> = LazyLock::new(|| {
    let selector: &[&str] = &["scheduler.alpha.kubernetes.io/node-selector"];
    [
        (NODE_SELECTOR, selector),
        (TOLERATION_RESTRICTION, &[DEFAULT_TOLERATIONS, ALLOW_LIST]),
    ]
    .map(|(name, annotations)| (name, annotations, as_policy(&[name]).ok()))
});

/// A policy that does what these plugins do. The one name may be `none`.
pub fn as_policy(names: &[&str]) -> Result<PolicySet, Invalid> {
    let mut plugins = Vec::new();
    for name in names.iter().filter(|name| !["none", ""].contains(name)) {
        require(ALL.contains(name), || {
            format!(
                "{} is not a placement plugin{}",
                quoted(name),
                did_you_mean(name, ALL)
            )
        })?;
        plugins.push(*name);
    }
    let mut rules = Vec::new();
    if !plugins.is_empty() {
        let mut rule = Json::array(plugins).under(&["then", "inTree", "plugins"]);
        rule.set("name", "admission-plugins".into());
        rules.push(rule);
    }
    let policy = Json::object([
        ("apiVersion", "podberth/v1".into()),
        ("kind", "Policy".into()),
        ("rules", Json::Array(rules)),
    ]);
    let file = PolicyFile {
        name: String::new(),
        bytes: policy.to_string().into_bytes(),
    };
    let loaded = load::load(&[Source::Policy(file)]).map_err(|error| Invalid(error.to_string()))?;
    Ok(loaded.set)
}

pub fn apply(
    plugins: &PolicySet,
    pod: &mut Json<'static>,
    snapshot: &Snapshot,
) -> Result<(), Invalid> {
    let review = Review::of_new_pod(pod.clone(), Json::Null);
    let admission = Admission::new(plugins, &snapshot.cluster, Instant::now() + CALL_TIMEOUT);
    let decision = admission
        .decide(&review)
        .map_err(|failure| Invalid(failure.to_string()))?;
    if let Some(denial) = decision.denial() {
        return Err(Invalid(denial.message.clone()));
    }
    for operation in decision.patch().iter().map(PatchOp::owned) {
        operation.apply(pod);
    }
    Ok(())
}

/// If the user has not said which plugins run, and one of them would matter to this pod.
pub fn unknown(pod: &Json<'static>, snapshot: &Snapshot) -> Option<String> {
    if snapshot.plugins.is_some() {
        return None;
    }
    let plugin = one_that_matters(pod, snapshot)?;
    Some(format!(
        "whether the API server runs {plugin}, which would matter to it; --admission-plugins says"
    ))
}

fn one_that_matters(pod: &Json<'static>, snapshot: &Snapshot) -> Option<&'static str> {
    for key in resources::extended(Pod(pod)) {
        let taint = Taint {
            key,
            value: "",
            effect: "NoSchedule",
        };
        let is_for_it = |own: Toleration| own.key == key || own.tolerates(taint);
        if snapshot.taint_keys.contains(key) && !Pod(pod).tolerations().any(is_for_it) {
            return Some(EXTENDED_RESOURCES);
        }
    }
    let namespace = snapshot.namespace_meta(pod.get("metadata").text("namespace"))?;
    for (name, annotations, plugin) in &*BY_ANNOTATION {
        let is_annotated = annotations
            .iter()
            .any(|key| namespace.tag(Tags::Annotations, key).is_some());
        if is_annotated && let Some(plugin) = plugin {
            let mut changed = pod.clone();
            let is_refused = apply(plugin, &mut changed, snapshot).is_err();
            let differences = placement::differences(pod, &changed);
            if is_refused
                || differences
                    .iter()
                    .any(|it| Toleration::of(it.setting.value) != MEMORY_PRESSURE)
            {
                return Some(name);
            }
        }
    }
    None
}
