//! Whether a rule could put a value into some pod. A receipt counts only for such values.

use crate::document::Json;
use crate::keptn::Hold;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::field::{Layout, PodField, ScalarField};
use crate::kube::pod::setting::Setting;
use crate::kube::scheduling::affinity::TERM_PARTS;
use crate::kube::scheduling::toleration::{MEMORY_PRESSURE, Toleration};
use crate::policy::action::{Action, DEFAULT_TOLERATIONS};
use crate::policy::rule::Rule;
use crate::policy::split::SplitPool;
use crate::policy::templates::fragment::Fragment;
use crate::policy::templates::value::InNamespace;
use crate::split::{FallbackMethod, GATE, POOL_LABEL, RULE_LABEL};

impl Rule {
    /// Its conditions do not count, and a variable of the pod or its owner stands for all that its `oneOf` allows.
    pub fn can_give(&self, setting: &Setting, namespace: InNamespace) -> bool {
        !self.audit
            && self
                .actions()
                .iter()
                .any(|action| gives(action, setting, namespace))
    }
}

fn gives(action: &Action, setting: &Setting, namespace: InNamespace) -> bool {
    let (field, key, value, text) = (setting.field, setting.key, setting.value, setting.text());
    match action {
        Action::Tolerations(list) => has(PodField::Tolerations, list, setting, namespace),
        Action::NodeSelector(map) => has(PodField::NodeSelector, map, setting, namespace),
        Action::Tags(tags, map) => has(PodField::Tags(*tags), map, setting, namespace),
        Action::Env(list_or_map) => has(PodField::Env, list_or_map, setting, namespace),
        Action::Affinity(affinity) => has(PodField::Affinity, affinity, setting, namespace),
        Action::Spread(list) => has(PodField::Spread, list, setting, namespace),
        Action::Gates(list) => has(PodField::Gates, list, setting, namespace),
        Action::Scalar(own, name) => {
            field == PodField::Scalar(*own) && name.can_render(text, namespace)
        }
        Action::TolerationRange(range) => {
            let found = Toleration::of(value);
            let is_in_range = |number| (range.min..=range.from).contains(&number);
            field == PodField::Tolerations
                && found == Toleration::equal(found.key, found.value, &range.effect)
                && range.key.can_render(found.key, namespace)
                && found.value.parse().is_ok_and(is_in_range)
        }
        Action::Dedicate(dedicate) if field == PodField::Tolerations => {
            let found = Toleration::of(value);
            found == Toleration::equal(&dedicate.key, found.value, &dedicate.effect)
                && dedicate.value.can_render(found.value, namespace)
        }
        Action::Dedicate(dedicate) => {
            field == PodField::NodeSelector
                && dedicate.confines
                && key == dedicate.key
                && dedicate.value.can_render(text, namespace)
        }
        Action::Split(pools) => {
            let is_by_toleration = action.falls_back_by(FallbackMethod::Toleration);
            pools
                .iter()
                .any(|pool| pool_gives(pool, is_by_toleration, setting, namespace))
        }
        Action::InTree(plugins) if field == PodField::NodeSelector => {
            plugins.node_selector && may_name(namespace, &plugins.selector_annotation, [key, text])
        }
        Action::InTree(plugins) => {
            let found = Toleration::of(value);
            let is_for_a_resource =
                found.key.contains('/') && found == Toleration::exists(found.key, "NoSchedule");
            let is_a_default = found == MEMORY_PRESSURE
                || may_name(namespace, DEFAULT_TOLERATIONS, [found.key, found.value]);
            field == PodField::Tolerations
                && ((plugins.toleration_restriction && is_a_default)
                    || (plugins.extended_resources && is_for_a_resource))
        }
        Action::Keptn(_) if field == PodField::Tags(Tags::Annotations) => {
            key.starts_with("keptn.sh/")
        }
        Action::Keptn(settings) => match settings.generation.traits().hold {
            Hold::Gate(name) => field == PodField::Gates && value.text("name") == name,
            Hold::Scheduler(name) => {
                field == PodField::Scalar(ScalarField::Scheduler) && text == name
            }
        },
        Action::Remove(_) | Action::Deny(_) | Action::Warn(_) => false,
    }
}

/// Whether the namespace's annotation has both of these as words. Its own syntax is the engine's to read.
fn may_name(namespace: InNamespace, annotation: &str, words: [&str; 2]) -> bool {
    let InNamespace::This(_, meta) = namespace else {
        return true;
    };
    let text = meta
        .and_then(|it| it.tag(Tags::Annotations, annotation))
        .unwrap_or_default();
    let is_named =
        |word: &str| word.is_empty() || text.split([',', '=', '"']).any(|it| it.trim() == word);
    words.into_iter().all(is_named)
}

fn pool_gives(
    pool: &SplitPool,
    is_by_toleration: bool,
    setting: &Setting,
    namespace: InNamespace,
) -> bool {
    if setting.field == PodField::Gates {
        return setting.value.text("name") == GATE;
    }
    if setting.field == PodField::Tags(Tags::Labels) {
        return [RULE_LABEL, POOL_LABEL].contains(&setting.key);
    }
    let Some(selector) = &pool.node_selector else {
        return pool_has(pool, setting, namespace);
    };
    // A preferred pool's selector becomes one preference, and one in a fallback by toleration a term.
    let preferred = setting
        .value
        .at(&["preference", "matchExpressions"])
        .items();
    let is_selected = |expression: &Json| match expression.get("values").items() {
        [value] if expression.text("operator") == "In" => {
            selector.can_render_entry(expression.text("key"), value, namespace)
        }
        _ => false,
    };
    if !pool.is_preferred {
        let is_a_term = is_by_toleration && setting.place.layout == Layout::Terms;
        return (is_a_term && is_selected(setting.value)) || pool_has(pool, setting, namespace);
    }
    (!preferred.is_empty() && preferred.iter().all(is_selected))
        || (setting.field != PodField::NodeSelector && pool_has(pool, setting, namespace))
}

fn pool_has(pool: &SplitPool, setting: &Setting, namespace: InNamespace) -> bool {
    let mut fragments = pool.fragments();
    fragments.any(|(field, fragment)| has(field, fragment, setting, namespace))
}

/// Whether `fragment`, which is spelt as this field of a pod, can render to something with the setting in it.
fn has(field: PodField, fragment: &Fragment, setting: &Setting, namespace: InNamespace) -> bool {
    if setting.field != field {
        return false;
    }
    let steps = setting
        .place
        .path
        .get(field.path().len()..)
        .unwrap_or_default();
    let Some(found) = steps
        .iter()
        .try_fold(fragment, |parent, key| parent.get(key))
    else {
        return false;
    };
    let is_in = |list: &Fragment| {
        list.items()
            .iter()
            .any(|it| it.can_render(setting.value, namespace))
    };
    match setting.place.layout {
        Layout::List => is_in(found),
        Layout::Map => found.can_render_entry(setting.key, setting.value, namespace),
        Layout::Name => found.can_render(setting.value, namespace),
        Layout::Terms => found.items().iter().any(|term| {
            let mut parts = TERM_PARTS.iter().filter_map(|part| term.get(part));
            parts.any(is_in)
        }),
        Layout::Variables => {
            let variable = setting.value;
            variable.get("valueFrom").is_null()
                && (is_in(found)
                    || found.can_render_entry(
                        variable.text("name"),
                        variable.get("value"),
                        namespace,
                    ))
        }
    }
}
