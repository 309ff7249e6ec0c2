//! The steps of admission, in the API server's order.

use std::time::Instant;

use super::dry_run::{Admitted, ApiServer, DryRun, Refuser};
use super::{classes, limit_ranger, plugins, pod_security, quota};
use crate::admit::Admission;
use crate::cluster::CALL_TIMEOUT;
use crate::document::{Invalid, Json, quoted, require};
use crate::engine::{Endpoint, as_written};
use crate::kube::admission::patch;
use crate::kube::admission::request::Operation;
use crate::kube::controller::{MADE_UP, PodIdentity};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::defaults;
use crate::kube::pod::field::ScalarField;
use crate::policy::PolicySet;
use crate::preview::PreviewError;
use crate::preview::diff::{origin, placement};
use crate::preview::snapshot::{Snapshot, class};
use crate::preview::workload::Workload;

/// Tries pods under one set of policies.
#[derive(Clone, Copy)]
pub struct AdmissionChain<'a> {
    pub snapshot: &'a Snapshot,
    pub policies: &'a PolicySet,
    /// Whether each step says why.
    pub explain: bool,
}

impl<'a> AdmissionChain<'a> {
    pub fn new(snapshot: &'a Snapshot, policies: &'a PolicySet) -> Self {
        Self {
            snapshot,
            policies,
            explain: false,
        }
    }

    /// A pod of the workload's, as its creator sends it. Whether a quota has room for it is not asked
    /// here, since that depends on the other new pods.
    pub fn admit(self, workload: &Workload, pod: Json<'static>) -> Result<Admitted, PreviewError> {
        let mut admitted = self.create(self.dry_run(workload), workload, pod)?;
        if admitted.denial.is_none() {
            admitted.denial = self.refusal(workload, &admitted.after);
        }
        Ok(admitted)
    }

    /// What the API server's validating plugins make of a pod that has been through all the webhooks.
    pub fn refusal(self, workload: &Workload, pod: &Json) -> Option<(Refuser, String)> {
        let snapshot = self.snapshot;
        let namespace = &*workload.name.namespace;
        let refused =
            |checked: Result<(), Invalid>, by| checked.err().map(|why| (by, why.to_string()));
        let mut refusal = None;
        if let Some(meta) = snapshot.namespace_meta(namespace) {
            refusal = refused(pod_security::check(pod, &meta), Refuser::ApiServer);
        }
        refusal = refusal.or_else(|| {
            refused(
                self.check_service_account(Pod(pod), namespace),
                Refuser::ApiServer,
            )
        });
        let Some(limits) = snapshot.limits.get(namespace) else {
            return refusal;
        };
        for claim in workload.new_claims(pod, snapshot) {
            refusal = refusal.or(refused(
                limit_ranger::check_claim(&claim, limits),
                Refuser::ApiServer,
            ));
        }
        refusal
            .or_else(|| refused(limit_ranger::check(pod, limits), Refuser::ApiServer))
            .or_else(|| refused(quota::check_is_specified(pod, limits), Refuser::Quota))
    }

    /// Files have all of a namespace's accounts if they have `default`, which nobody writes by hand.
    fn check_service_account(self, pod: Pod, namespace: &str) -> Result<(), Invalid> {
        let limits = self.snapshot.limits.get(namespace);
        let exists = |name: &str| limits.is_some_and(|it| it.service_accounts.contains(name));
        let are_known = self.snapshot.has_all(Kind::ServiceAccount) || exists("default");
        let name = pod.service_account();
        require(
            !are_known || name == "default" || exists(name) || pod.claims_to_be_mirror(),
            || format!("there is no ServiceAccount {}", quoted(name)),
        )
    }

    /// The pod with the receipt that podberth would give it.
    pub fn with_receipt(
        self,
        workload: &Workload,
        pod: Json<'static>,
    ) -> Result<Json<'static>, PreviewError> {
        Ok(self
            .create(self.dry_run(workload).with_receipts(), workload, pod)?
            .after)
    }

    /// What a stored pod's owner wrote, and whether that is a guess. It is the workload's template, or
    /// else the pod less its receipt, or else the pod less what `placed_by` would have given it.
    pub fn as_written(
        stored: &Workload,
        workload: Option<&Workload>,
        placed_by: Option<Self>,
    ) -> Result<(Json<'static>, bool), PreviewError> {
        if let Some(workload) = workload {
            return Ok((workload.pod_for(PodIdentity::of(&stored.pod)), false));
        }
        if let Some(written) = origin::less_its_receipt(&stored.pod) {
            return Ok((written, false));
        }
        let Some(chain) = placed_by else {
            return Ok((stored.pod.clone(), true));
        };
        let place = |pod| {
            Ok::<_, PreviewError>(
                chain
                    .admit(stored, pod)?
                    .released_like(&stored.pod)
                    .into_owned(),
            )
        };
        Ok((
            as_written::unplace(&stored.pod, chain.policies, place)?,
            true,
        ))
    }

    /// Says which setting the policy takes from a name or a hash which only the controller will know.
    pub fn unknowable_setting(
        self,
        workload: &Workload,
        identity: PodIdentity,
        admitted: &Admitted,
    ) -> Result<Option<String>, PreviewError> {
        if workload.kind.is_none() || !patch::encode(&admitted.patch).contains(MADE_UP) {
            return Ok(None);
        }
        let other = self.admit(
            workload,
            workload.pod_for(PodIdentity {
                hash: "1111111111",
                ..identity
            }),
        )?;
        let [one, other] = [admitted, &other].map(|it| it.placed(workload));
        let differences = placement::differences(&one, &other);
        let Some(difference) = differences.first() else {
            return Ok(None);
        };
        let mut labels = admitted.before.at(&["metadata", "labels"]).pairs();
        let source = labels
            .find(|(_, value)| value.contains(MADE_UP))
            .map_or("the owner's name", |(key, _)| key);
        let why = format!(
            "its {} takes a value that only its controller will know, such as {source}",
            difference.setting
        );
        Ok(Some(why.replace(MADE_UP, "...")))
    }

    /// What the API server might do to an admitted pod that cannot be known, worded for `notJudged`.
    pub fn unknowns(self, pod: &Json<'static>) -> Vec<String> {
        let snapshot = self.snapshot;
        let mut unknown = Vec::new();
        let [priority, runtime] = ScalarField::CLASSES.map(|class| Pod(pod).scalar(class));
        let knows_priority = snapshot.priority_classes.contains_key(priority)
            || class::system_priority(priority).is_some();
        for (kind, name, is_known) in [
            (Kind::PriorityClass, priority, knows_priority),
            (
                Kind::RuntimeClass,
                runtime,
                snapshot.runtime_classes.contains_key(runtime),
            ),
        ] {
            unknown.extend(snapshot.unknown_field(kind, "", name));
            if !name.is_empty() && !is_known {
                unknown.push(format!(
                    "its {} {}, which is not among the objects",
                    kind.name(),
                    quoted(name)
                ));
            }
        }
        unknown.extend(plugins::unknown(pod, snapshot));
        unknown.extend(quota::unknown(pod, snapshot));
        unknown
    }

    /// Whether the registrations show this pod to neither endpoint.
    pub fn leaves_out(self, pod: &Json) -> bool {
        Endpoint::ALL
            .iter()
            .all(|endpoint| !self.calls(*endpoint, pod))
    }

    pub fn admission(self) -> Admission<'a> {
        Admission {
            explain: self.explain,
            ..Admission::new(
                self.policies,
                &self.snapshot.cluster,
                Instant::now() + CALL_TIMEOUT,
            )
        }
    }

    fn dry_run(self, workload: &'a Workload) -> DryRun<'a> {
        DryRun::new(Admission {
            new_owners: &workload.owners,
            ..self.admission()
        })
    }

    fn create(
        self,
        dry_run: DryRun,
        workload: &Workload,
        pod: Json<'static>,
    ) -> Result<Admitted, PreviewError> {
        let user = self
            .snapshot
            .user
            .clone()
            .unwrap_or_else(|| workload.creator(Pod(&pod)));
        let admitted = dry_run.create(pod, &user, &self);
        admitted.map_err(|failure| PreviewError::Undecided(workload.name.to_string(), failure))
    }
}

impl ApiServer for AdmissionChain<'_> {
    fn mutate(&self, pod: &mut Json<'static>) -> Result<(), Invalid> {
        let snapshot = self.snapshot;
        let namespace = pod.get("metadata").text("namespace");
        require(!snapshot.missing_namespaces.contains(namespace), || {
            format!(
                "there is no namespace {}; create it first, or add it to the manifests",
                quoted(namespace)
            )
        })?;
        if let Some(limits) = snapshot.limits.get(namespace) {
            limit_ranger::apply_defaults(pod, limits);
        }
        defaults::apply(pod, self.policies.default_toleration_seconds);
        classes::apply_priority_class(
            pod,
            &snapshot.priority_classes,
            snapshot.has_all(Kind::PriorityClass),
        )?;
        if let Some(set) = &snapshot.plugins {
            plugins::apply(set, pod, snapshot)?;
        }
        classes::apply_runtime_class(
            pod,
            &snapshot.runtime_classes,
            snapshot.has_all(Kind::RuntimeClass),
        )
    }

    /// With no registration, the API server is taken to call both endpoints.
    fn calls(&self, endpoint: Endpoint, pod: &Json) -> bool {
        let hooks = &self.snapshot.hooks;
        let own = hooks.get(&endpoint.registration()).into_iter().flatten();
        let mut for_pods: Vec<_> = own
            .filter(|hook| hook.covers("pods", Operation::Create))
            .collect();
        // An endpoint that is not registered is a gap which `serve` reports. The policy is judged whole.
        if for_pods.is_empty() {
            for_pods.extend(
                hooks
                    .values()
                    .flatten()
                    .filter(|hook| hook.covers("pods", Operation::Create)),
            );
        }
        if for_pods.is_empty() {
            return true;
        }
        let name = pod.get("metadata").text("namespace");
        for_pods.iter().any(|hook| {
            self.snapshot.selects_namespace(&hook.namespaces, name)
                && hook.objects.matches(|key| Pod(pod).tag(Tags::Labels, key))
        })
    }
}
