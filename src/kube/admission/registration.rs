//! Webhook registrations: which requests the API server sends to podberth.

use super::request::Operation;
use crate::document::Json;
use crate::kube::meta::selector::Selector;

/// The name of the shipped namespace, Deployment, Service, account and registrations.
pub const DEFAULT_NAME: &str = "podberth";

/// One webhook of a registration.
#[derive(Clone)]
pub struct Hook {
    pub name: String,
    pub namespaces: Selector,
    pub objects: Selector,
    pub fails_closed: bool,
    pub has_side_effects: bool,
    /// The namespace of its Service. Empty if it has a URL instead.
    pub namespace: String,
    #[cfg_attr(not(feature = "commands"), expect(dead_code))]
    pub service: String,
    has_ca_bundle: bool,
    rules: Json<'static>,
}

impl Hook {
    pub fn all_in(registration: &Json) -> Vec<Self> {
        let mut hooks = Vec::new();
        for hook in registration.get("webhooks").items() {
            let selector = |field| Selector::from_json(hook.get(field)).unwrap_or_default();
            let service = hook.at(&["clientConfig", "service"]);
            hooks.push(Self {
                name: hook.text("name").to_owned(),
                namespaces: selector("namespaceSelector"),
                objects: selector("objectSelector"),
                fails_closed: hook.text("failurePolicy") != "Ignore",
                has_side_effects: hook.text("sideEffects") != "None",
                namespace: service.text("namespace").to_owned(),
                service: service.text("name").to_owned(),
                has_ca_bundle: !hook.get("clientConfig").text("caBundle").is_empty(),
                rules: hook.get("rules").owned(),
            });
        }
        hooks
    }

    /// A complaint, if the API server has no CA to check its Service's certificate with.
    pub fn missing_ca(&self) -> Option<String> {
        let name = &self.name;
        let lacks_one = !self.has_ca_bundle && !self.namespace.is_empty();
        lacks_one.then(|| format!("{name} has no caBundle, so the API server cannot call it"))
    }

    /// `resource` is as a policy names it: `pods`, `pods/resize` or `deployments.apps`.
    pub fn covers(&self, resource: &str, operation: Operation) -> bool {
        let (whole, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (plural, group) = whole.split_once('.').unwrap_or((whole, ""));
        self.rules.items().iter().any(|rule| {
            let lists = |field, wanted| {
                rule.get(field)
                    .strings()
                    .any(|it| it == "*" || it == wanted)
            };
            let names_it = rule.get("resources").strings().any(|listed| {
                let (main, part) = listed.split_once('/').unwrap_or((listed, ""));
                ["*", plural].contains(&main) && ["*", subresource].contains(&part)
            });
            names_it
                && lists("operations", operation.name())
                && (group.is_empty() || lists("apiGroups", group))
        })
    }
}
