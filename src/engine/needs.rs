//! The registrations that a policy needs, and the features of Kubernetes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::decision::Endpoint;
use crate::kube::admission::registration::Hook;
use crate::kube::admission::request::{EPHEMERAL_CONTAINERS, Operation, RESIZE};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::NAME_LABEL;
use crate::kube::pod::field::PodField;
use crate::kube::version::{Feature, Minor};
use crate::policy::action::Action;
use crate::policy::analysis::access::{Read, Role};
use crate::policy::condition::{Names, Test};
use crate::policy::{PolicySet, Rule};
use crate::split::FallbackMethod;

/// The sum of what its tests and actions declare.
#[derive(Default)]
pub struct Needs {
    /// The operations that have to be registered, by endpoint and resource.
    pub registrations: BTreeMap<(Endpoint, String), BTreeSet<Operation>>,
    pub has_side_effects: bool,
    pub must_fail_closed: bool,
    pub splits: bool,
    /// The first rule whose split has a fallback by replacement.
    pub fallback: Option<String>,
    /// The features of Kubernetes that it uses, each with the first rule that does.
    features: BTreeMap<Feature, String>,
}

/// What a rule and the groups around it have narrowed its requests to. Empty is the default.
#[derive(Default)]
struct Requests<'p> {
    resources: Vec<&'p str>,
    operations: Vec<Operation>,
    /// The subresources through which the tested fields can be changed.
    subresources: BTreeSet<&'static str>,
}

const DEFAULT_RESOURCE: &str = "pods";
const DEFAULT_OPERATIONS: [Operation; 2] = [Operation::Create, Operation::Update];

impl Needs {
    pub fn of<'p>(sets: impl IntoIterator<Item = &'p PolicySet>) -> Self {
        let mut needs = Self::default();
        for policy in sets.into_iter().flat_map(|set| &set.policies) {
            for rule in &policy.rules {
                needs.add_rule(rule, &Requests::default());
            }
        }
        needs
    }

    /// A warning for each thing that a cluster of this version lacks. `runs_splits` is `serve`'s `--split`.
    pub fn lacking_in(&self, version: Minor, runs_splits: bool) -> Vec<String> {
        let mut users = vec![(Feature::MatchConditions, "podberth".to_owned())];
        if runs_splits || self.splits {
            users.push((Feature::ValidatingAdmissionPolicy, "a split".to_owned()));
        }
        for (feature, rule) in &self.features {
            users.push((*feature, format!("rule \"{rule}\"")));
        }
        let mut warnings = Vec::new();
        for (feature, user) in users {
            if version < feature.since() {
                warnings.push(format!(
                    "{user} needs Kubernetes {}, and this cluster is {version}: {}",
                    feature.since(),
                    feature.without_it()
                ));
            }
        }
        warnings
    }

    /// Each way in which these webhooks, by the kind of their registration, fall short.
    pub fn gaps(&self, hooks: &HashMap<Kind, Vec<Hook>>) -> BTreeSet<String> {
        let mut gaps = BTreeSet::new();
        gaps.extend(hooks.values().flatten().filter_map(Hook::missing_ca));
        for ((endpoint, resource), operations) in &self.registrations {
            for operation in operations.iter().filter(|_| !resource.contains('*')) {
                let mut own = hooks.get(&endpoint.registration()).into_iter().flatten();
                if let Some(hook) = own.find(|hook| hook.covers(resource, *operation)) {
                    self.add_gaps_of(hook, *endpoint, &mut gaps);
                } else {
                    let (path, verb) = (endpoint.name(), operation.name());
                    gaps.insert(format!(
                        "/{path} is not registered for {verb} of {resource}"
                    ));
                }
            }
        }
        gaps
    }

    fn add_gaps_of(&self, hook: &Hook, endpoint: Endpoint, gaps: &mut BTreeSet<String>) {
        let mut add = |gap: &str| gaps.insert(format!("{} {gap}", hook.name));
        if endpoint == Endpoint::Mutate {
            if self.has_side_effects && !hook.has_side_effects {
                add("needs sideEffects: NoneOnDryRun");
            }
            return;
        }
        // Whoever can set such a label can get past a refusal.
        let labels = hook.namespaces.0.iter().chain(&hook.objects.0);
        for label in labels.filter(|it| it.key != NAME_LABEL) {
            add(&format!(
                "is called only where {label}, so a label can get a pod past it"
            ));
        }
        if self.must_fail_closed && !hook.fails_closed {
            add("fails open, and dedicate needs failurePolicy: Fail");
        }
    }

    fn add_rule(&mut self, rule: &Rule, outer: &Requests) {
        let requests = outer.narrowed_by(rule);
        for action in rule.actions() {
            self.add_role(action.role(), &requests);
            if let Some(feature) = feature_of(action) {
                self.features.entry(feature).or_insert(rule.id.clone());
            }
            self.has_side_effects |= matches!(action, Action::Keptn(_));
            if action.falls_back_by(FallbackMethod::Replacement) {
                self.fallback.get_or_insert(rule.id.clone());
            }
        }
        for member in rule.members() {
            self.add_rule(member, &requests);
        }
    }

    fn add_role(&mut self, role: Role, requests: &Requests) {
        let is_plain = requests.resources.is_empty() && requests.operations.is_empty();
        let (at_mutate, at_validate) = match role {
            Role::Edit | Role::Split => (true, false),
            Role::Warn => (is_plain, !is_plain),
            Role::Deny => (false, true),
            Role::EditAndVerify | Role::Isolate => (true, true),
        };
        if at_mutate {
            self.register(Endpoint::Mutate, DEFAULT_RESOURCE, &[Operation::Create]);
        }
        if at_validate {
            for resource in requests.resources() {
                self.register(Endpoint::Validate, resource, requests.operations());
            }
            let judges_updates = requests.resources().contains(&DEFAULT_RESOURCE)
                && requests.operations().contains(&Operation::Update);
            if judges_updates {
                for subresource in &requests.subresources {
                    self.register(Endpoint::Validate, subresource, &[Operation::Update]);
                }
            }
        }
        self.must_fail_closed |= role == Role::Isolate;
        self.splits |= role == Role::Split;
    }

    fn register(&mut self, endpoint: Endpoint, resource: &str, operations: &[Operation]) {
        let known = self.registrations.entry((endpoint, resource.to_owned()));
        known.or_default().extend(operations);
    }
}

impl<'p> Requests<'p> {
    fn narrowed_by(&self, rule: &'p Rule) -> Self {
        let mut resources = Vec::new();
        let mut operations = Vec::new();
        let mut inherits_resources = false;
        let mut inherits_operations = false;
        for clause in &rule.when {
            match clause.names(Names::Resource) {
                Some(names) => resources.extend(names.patterns()),
                None => inherits_resources = true,
            }
            match clause.names(Names::Operation) {
                Some(names) => {
                    operations.extend(Operation::ALL.iter().filter(|it| names.matches(it.name())))
                }
                None => inherits_operations = true,
            }
        }
        // The default has to be spelt out only beside something else.
        if inherits_resources && resources.is_empty() {
            resources.extend(&self.resources);
        } else if inherits_resources {
            resources.extend(self.resources());
        }
        if inherits_operations && operations.is_empty() {
            operations.extend(&self.operations);
        } else if inherits_operations {
            operations.extend(self.operations());
        }
        let mut subresources = self.subresources.clone();
        subresources.extend(rule.tests().flat_map(subresources_of));
        Self {
            resources,
            operations,
            subresources,
        }
    }

    fn resources(&self) -> &[&'p str] {
        if self.resources.is_empty() {
            &[DEFAULT_RESOURCE]
        } else {
            &self.resources
        }
    }

    fn operations(&self) -> &[Operation] {
        if self.operations.is_empty() {
            &DEFAULT_OPERATIONS
        } else {
            &self.operations
        }
    }
}

fn feature_of(action: &Action) -> Option<Feature> {
    let policies = ["nodeAffinityPolicy", "nodeTaintsPolicy"];
    if let Action::Gates(_) | Action::Split(_) = action {
        Some(Feature::SchedulingGates)
    } else if let Action::Spread(spread) = action
        && (spread.has_field(&["matchLabelKeys", "minDomains"]) || spread.has_field(&policies))
    {
        Some(Feature::SpreadOptions)
    } else if let Action::Affinity(affinity) = action
        && affinity.has_field(&["matchLabelKeys", "mismatchLabelKeys"])
    {
        Some(Feature::PodAffinityLabelKeys)
    } else {
        None
    }
}

pub(super) fn subresources_of(test: &Test) -> &'static [&'static str] {
    if let Test::Field(path, _) = test {
        return match path.top() {
            "ephemeralContainers" => &[EPHEMERAL_CONTAINERS],
            "containers" | "initContainers" | "resources" => &[RESIZE],
            _ => &[],
        };
    }
    if let Read::Pod(PodField::Images, _) = test.read() {
        &[EPHEMERAL_CONTAINERS]
    } else if let Read::Pod(PodField::Resources, _) = test.read() {
        &[RESIZE]
    } else {
        &[]
    }
}
