//! The ResourceQuota plugin: what a pod is charged, and how many more such pods a namespace may have.

use std::collections::BTreeMap;

use crate::document::{Invalid, Json, quoted};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::ScalarField;
use crate::kube::pod::resources;
use crate::kube::scheduling::affinity::PREFERRED;
use crate::preview::snapshot::limits::{NamespaceLimits, ResourceQuota};
use crate::preview::snapshot::storage::VolumeClaim;
use crate::preview::snapshot::{Snapshot, amounts};

/// A quota that names one of these refuses a container that does not state it.
const MUST_BE_SPECIFIED: [&str; 6] = [
    "cpu",
    "memory",
    "requests.cpu",
    "requests.memory",
    "limits.cpu",
    "limits.memory",
];

/// One limit of one quota: the quota's name, and the resource's.
type QuotaKey<'s> = (&'s str, &'s str);

/// What one pod is charged.
#[derive(Default)]
pub struct Charges<'s>(Vec<(QuotaKey<'s>, Quantity)>);

/// The quotas of one namespace, and what is used of them.
#[derive(Clone, Default)]
pub struct QuotaUsage<'s> {
    /// What is used, and the limit.
    lines: BTreeMap<QuotaKey<'s>, (Quantity, Quantity)>,
}

impl<'s> Charges<'s> {
    pub fn of(pod: &Json, snapshot: &'s Snapshot) -> Self {
        let mut charges = Self::default();
        let limits = snapshot.limits.get(pod.get("metadata").text("namespace"));
        let Some(limits) = limits.filter(|it| !it.quotas.is_empty()) else {
            return charges;
        };
        let requested = amounts::requests_of(pod);
        let limited = amounts::limits_of(pod);
        for (name, quota) in limits
            .quotas
            .iter()
            .filter(|(_, quota)| is_in_scope(Pod(pod), quota))
        {
            for resource in quota.hard.keys() {
                let amount = match resource.split_once('.') {
                    _ if resource == "pods" || resource == "count/pods" => {
                        Some(Quantity::of_count(1))
                    }
                    Some(("requests", name)) => requested.get(name).copied(),
                    Some(("limits", name)) if !name.contains('/') => limited.get(name).copied(),
                    Some(_) => None,
                    None => requested.get(resource).copied(),
                };
                if let Some(amount) = amount
                    && amount > Quantity::ZERO
                {
                    charges.0.push(((name, resource), amount));
                }
            }
        }
        charges
    }

    /// For a claim that is made together with the pod.
    pub fn add_claim(&mut self, claim: &VolumeClaim, namespace: &str, snapshot: &'s Snapshot) {
        let class = snapshot.storage.class_of(claim).map_or("", |it| &it.name);
        let of_class = format!("{class}.storageclass.storage.k8s.io/");
        let quotas = snapshot
            .limits
            .get(namespace)
            .into_iter()
            .flat_map(|it| &it.quotas);
        for (name, quota) in quotas.filter(|(_, quota)| quota.scopes.is_empty()) {
            for resource in quota.hard.keys() {
                let amount = match resource.strip_prefix(&of_class).unwrap_or(resource) {
                    "persistentvolumeclaims" | "count/persistentvolumeclaims" => {
                        Quantity::of_count(1)
                    }
                    "requests.storage" => claim.wanted.size,
                    _ => continue,
                };
                match self
                    .0
                    .iter_mut()
                    .find(|(line, _)| *line == (&**name, &**resource))
                {
                    Some((_, sum)) => *sum = sum.plus(amount),
                    None => self.0.push(((name, resource), amount)),
                }
            }
        }
    }

    /// For an object that has to be made before any pod can be.
    pub fn of_object(kind: WorkloadKind, namespace: &str, snapshot: &'s Snapshot) -> Self {
        let plural = kind.api().plural;
        let counted = format!("count/{plural}.{}", Kind::Workload(kind).group());
        let mut charges = Self::default();
        for (name, quota) in snapshot
            .limits
            .get(namespace)
            .into_iter()
            .flat_map(|it| &it.quotas)
        {
            for resource in quota
                .hard
                .keys()
                .filter(|it| *it == counted.trim_end_matches('.') || *it == plural)
            {
                charges.0.push(((name, resource), Quantity::of_count(1)));
            }
        }
        charges
    }
}

impl<'s> QuotaUsage<'s> {
    /// `pods` are those that are known in the namespace, each with how many there are. A quota's
    /// status counts if it says more, since there may be pods that are not known.
    pub fn of<'c>(
        namespace: &str,
        snapshot: &'s Snapshot,
        pods: impl Iterator<Item = (&'c Charges<'s>, usize)>,
    ) -> Self
    where
        's: 'c,
    {
        let mut quota_usage = Self::default();
        let Some(limits) = snapshot.limits.get(namespace) else {
            return quota_usage;
        };
        for (name, quota) in &limits.quotas {
            for (resource, hard) in &quota.hard {
                quota_usage
                    .lines
                    .insert((name, resource), (Quantity::ZERO, *hard));
            }
        }
        for (charges, count) in pods {
            quota_usage.charge(charges, count);
        }
        for ((name, resource), (used, _)) in &mut quota_usage.lines {
            if let Some(reported) = limits
                .quotas
                .get(*name)
                .and_then(|quota| quota.used.get(*resource))
            {
                *used = *reported.max(used);
            }
        }
        quota_usage
    }

    pub fn charge(&mut self, charges: &Charges<'s>, pods: usize) {
        for (line, amount) in &charges.0 {
            if let Some((used, _)) = self.lines.get_mut(line) {
                *used = used.plus(amount.times(pods));
            }
        }
    }

    pub fn refund(&mut self, charges: &Charges<'s>, pods: usize) {
        for (line, amount) in &charges.0 {
            if let Some((used, _)) = self.lines.get_mut(line) {
                *used = used.minus(amount.times(pods));
            }
        }
    }

    /// How many more such pods it admits.
    pub fn room_for(&self, charges: &Charges<'s>) -> usize {
        let rooms = charges
            .0
            .iter()
            .map(|(line, amount)| self.left(*line).holds(*amount));
        rooms.min().unwrap_or(usize::MAX)
    }

    /// `None` if it admits one more.
    pub fn refusal(&self, charges: &Charges<'s>) -> Option<String> {
        let (line, amount) = charges
            .0
            .iter()
            .find(|(line, amount)| self.left(*line) < *amount)?;
        let (name, resource) = line;
        let (_, hard) = self.lines.get(line)?;
        let left = self.left(*line).max(Quantity::ZERO);
        let needer = if resource.starts_with("count/") && *resource != "count/pods" {
            "it"
        } else {
            "a pod"
        };
        Some(format!(
            "ResourceQuota {} has {left} of its {hard} {resource} left, and {needer} needs {amount}",
            quoted(name)
        ))
    }

    fn left(&self, line: QuotaKey<'s>) -> Quantity {
        self.lines
            .get(&line)
            .map_or(Quantity::ZERO, |(used, hard)| hard.minus(*used))
    }
}

pub fn check_is_specified(pod: &Json, limits: &NamespaceLimits) -> Result<(), Invalid> {
    // Pod-level resources waive it.
    if pod
        .at(&["spec", "resources"])
        .entries()
        .iter()
        .any(|(_, amounts)| !amounts.entries().is_empty())
    {
        return Ok(());
    }
    for (name, quota) in limits
        .quotas
        .iter()
        .filter(|(_, quota)| is_in_scope(Pod(pod), quota))
    {
        for line in MUST_BE_SPECIFIED
            .into_iter()
            .filter(|line| quota.hard.contains_key(*line))
        {
            let (field, resource) = line.split_once('.').unwrap_or(("requests", line));
            // A limit stands in for a missing request.
            let states_it = |container: &Json| {
                [field, "limits"]
                    .iter()
                    .any(|it| !container.at(&["resources", it, resource]).is_null())
            };
            if let Some(container) = Pod(pod)
                .containers()
                .find(|container| !states_it(container))
            {
                let container = quoted(container.text("name"));
                return Err(Invalid(format!(
                    "ResourceQuota {} needs container {container} to state {field}.{resource}",
                    quoted(name)
                )));
            }
        }
    }
    Ok(())
}

/// An ephemeral volume's claim is charged after its pod is made. Worded for `notJudged`.
pub fn unknown(pod: &Json, snapshot: &Snapshot) -> Option<String> {
    let namespace = pod.get("metadata").text("namespace");
    let mut lines = snapshot
        .limits
        .get(namespace)?
        .quotas
        .values()
        .flat_map(|quota| quota.hard.keys());
    let mut claims = Pod(pod).spec().get("resourceClaims").items().iter();
    if claims.any(|it| it.entry_text("resourceClaimName").is_none())
        && lines.clone().any(|it| it.contains(".resource.k8s.io"))
    {
        return Some("whether the namespace's quota admits its new device claims".to_owned());
    }
    let needs_a_claim = Pod(pod).volume_types().any(|it| it == "ephemeral");
    let limits_claims = lines
        .any(|line| line.ends_with("requests.storage") || line.ends_with("persistentvolumeclaims"));
    (needs_a_claim && limits_claims)
        .then(|| "whether the namespace's storage quota admits its new claims".to_owned())
}

fn is_in_scope(pod: Pod, quota: &ResourceQuota) -> bool {
    let has_deadline = pod.spec().get("activeDeadlineSeconds").as_i64() >= Some(0);
    quota.scopes.iter().all(|scope| match &*scope.key {
        "Terminating" => has_deadline,
        "NotTerminating" => !has_deadline,
        "BestEffort" => resources::is_best_effort(pod),
        "NotBestEffort" => !resources::is_best_effort(pod),
        "PriorityClass" => scope
            .accepts(Some(pod.scalar(ScalarField::PriorityClass)).filter(|name| !name.is_empty())),
        "CrossNamespacePodAffinity" => has_cross_namespace_affinity(pod),
        _ => false,
    })
}

fn has_cross_namespace_affinity(pod: Pod) -> bool {
    ["podAffinity", "podAntiAffinity"].into_iter().any(|kind| {
        let preferred = pod.spec().at(&["affinity", kind, PREFERRED]).items().iter();
        let mut terms = pod
            .required_terms(kind)
            .iter()
            .chain(preferred.map(|it| it.get("podAffinityTerm")));
        terms.any(|term| {
            !term.get("namespaces").items().is_empty() || !term.get("namespaceSelector").is_null()
        })
    })
}
