//! Other people's webhooks and admission policies, as far as they see new pods.

use std::collections::{BTreeMap, HashMap};

use crate::document::Json;
use crate::kube::admission::registration::{DEFAULT_NAME, Hook};
use crate::kube::admission::request::Operation;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::Selector;

/// All that can change or refuse a new pod, besides podberth and the API server's plugins.
#[derive(Default)]
pub struct OtherAdmission {
    /// By the kind and name of their registration or policy.
    hooks: BTreeMap<(Kind, String), Vec<Hook>>,
    /// By a policy's name: the namespaces of each binding by which it denies.
    bindings: HashMap<String, Vec<Selector>>,
}

impl OtherAdmission {
    pub fn add(&mut self, kind: Kind, object: &Json) {
        let name = object.get("metadata").text("name");
        let spec = object.get("spec");
        if kind == Kind::ValidatingPolicyBinding {
            if spec
                .get("validationActions")
                .strings()
                .any(|it| it == "Deny")
            {
                let namespaces =
                    Selector::from_json(spec.at(&["matchResources", "namespaceSelector"]));
                self.bindings
                    .entry(spec.text("policyName").to_owned())
                    .or_default()
                    .push(namespaces.unwrap_or_default());
            }
            return;
        }
        let mut hooks = Hook::all_in(object);
        if Kind::ADMISSION_POLICIES.contains(&kind) {
            let mut as_hook = spec.get("matchConstraints").clone();
            as_hook.set("rules", as_hook.get("resourceRules").clone());
            as_hook.set("name", name.into());
            hooks = Hook::all_in(&Json::array([as_hook]).under(&["webhooks"]));
        }
        hooks.retain(|it| it.covers("pods", Operation::Create));
        // podberth's own policies bind only its own accounts.
        if !name.starts_with(&format!("{DEFAULT_NAME}-")) || Kind::REGISTRATIONS.contains(&kind) {
            self.hooks.insert((kind, name.to_owned()), hooks);
        }
    }

    /// Each with its kind. `selects` says whether a selector matches the pod's namespace.
    pub fn in_namespace(&self, selects: impl Fn(&Selector) -> bool) -> Vec<(Kind, &Hook)> {
        let mut found = Vec::new();
        for ((kind, name), hooks) in &self.hooks {
            let is_bound = *kind != Kind::ValidatingPolicy
                || self
                    .bindings
                    .get(name)
                    .is_some_and(|all| all.iter().any(&selects));
            found.extend(
                hooks
                    .iter()
                    .filter(|it| is_bound && selects(&it.namespaces))
                    .map(|it| (*kind, it)),
            );
        }
        found
    }

    /// The webhooks whose Service must answer, or no pod that they see is made.
    pub fn failing_closed(&self) -> impl Iterator<Item = &Hook> {
        self.hooks
            .values()
            .flatten()
            .filter(|it| it.fails_closed && !it.service.is_empty())
    }
}
