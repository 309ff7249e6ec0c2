//! Asks the engine, and fetches the facts that it needs.

use std::time::Instant;

use super::failure::Failure;
use crate::cluster::keptn::KeptnWrites;
use crate::cluster::{self, Cluster};
use crate::engine::fact::{Fact, FactKey, Outage};
use crate::engine::{self, Decision, DecisionInput, Endpoint, Facts, Pending, Receipts, Splitting};
use crate::kube::admission::review::Review;
use crate::objects::Objects;
use crate::policy::PolicySet;

/// All that one review is decided with.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub policies: &'a PolicySet,
    pub cluster: &'a Cluster,
    /// Owners that the cluster does not have yet.
    pub new_owners: Option<&'a Objects>,
    pub endpoint: Endpoint,
    /// When all of this review's calls to the API server must have ended.
    pub deadline: Instant,
    pub wait_policy: WaitPolicy,
    pub writes: KeptnWrites,
    pub receipts: Receipts,
    pub splitting: Splitting<'a>,
    /// Whether the trace says why each rule did or did not apply.
    pub explain: bool,
}

/// What to do when the API server has to be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitPolicy {
    Wait,
    /// Stop with [`Failure::MustWait`], so that a worker that may wait takes over.
    Defer,
    /// No such worker is free: go on as if the API server were down.
    Never,
}

impl<'a> Admission<'a> {
    /// At `/mutate`, with no receipts. It waits for the API server, and writes nothing to it.
    pub fn new(policies: &'a PolicySet, cluster: &'a Cluster, deadline: Instant) -> Self {
        Self {
            policies,
            cluster,
            new_owners: None,
            endpoint: Endpoint::Mutate,
            deadline,
            wait_policy: WaitPolicy::Wait,
            writes: KeptnWrites::Skip,
            receipts: Receipts::Off,
            splitting: Splitting::Gate,
            explain: false,
        }
    }

    /// Asks the engine until it has all the facts it needs.
    pub fn decide<'r>(self, review: &'r Review<'r>) -> Result<Decision<'r>, Failure>
    where
        'a: 'r,
    {
        let input = DecisionInput {
            policies: self.policies,
            review,
            endpoint: self.endpoint,
            explain: self.explain,
            receipts: self.receipts,
            splitting: self.splitting,
        };
        let namespace = review.namespace();
        let mut facts = Facts::default();
        // A command's cluster has no cache that could be stale.
        let mut cache = None;
        if let Some(fact) = self.cluster.known(namespace, &FactKey::Namespace) {
            if matches!(fact, Fact::Found(_)) && self.writes == KeptnWrites::Perform {
                cache = self.cluster.cache_of(namespace);
            }
            facts.learn(FactKey::Namespace, fact);
        }
        loop {
            let decision = match engine::decide(input, &facts) {
                Ok(decision) => decision,
                Err(Pending::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(Pending::Need(fact_key)) => {
                    let fact = match self
                        .new_owners
                        .and_then(|owners| cluster::among(owners, namespace, &fact_key))
                    {
                        Some(fact) => fact,
                        None => self.fact(namespace, &fact_key)?,
                    };
                    facts.learn(fact_key, fact);
                    continue;
                }
            };
            // Another replica may have placed this pod by a newer copy of the namespace than ours.
            let may_be_stale = decision.denial().is_some() && facts.namespace_was_read();
            if !may_be_stale {
                return Ok(decision);
            }
            let Some(cache) = cache.take() else {
                return Ok(decision);
            };
            let fresh = match self.wait_policy {
                WaitPolicy::Defer => return Err(Failure::MustWait(None)),
                WaitPolicy::Wait => cache.reread(namespace, self.deadline),
                WaitPolicy::Never => None,
            };
            let Some(fact) = fresh else {
                return Ok(decision);
            };
            facts.learn(FactKey::Namespace, fact);
        }
    }

    fn fact(self, namespace: &str, fact_key: &FactKey) -> Result<Fact, Failure> {
        if let Some(fact) = self.cluster.known(namespace, fact_key) {
            return Ok(fact);
        }
        match self.may_wait() {
            Ok(()) => Ok(self.cluster.fetch(namespace, fact_key, self.deadline)),
            Err(Failure::Unavailable(outage)) => Ok(self
                .cluster
                .last_copy(namespace, fact_key)
                .unwrap_or(Fact::Unavailable(outage))),
            Err(Failure::MustWait(_))
                if !matches!(fact_key, FactKey::Current(_) | FactKey::Volume(_)) =>
            {
                Err(Failure::MustWait(Some(format!("{namespace} {fact_key:?}"))))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Whether this worker may call the API server.
    pub(super) fn may_wait(self) -> Result<(), Failure> {
        if self.cluster.live.is_none() {
            return Ok(());
        }
        match self.wait_policy {
            WaitPolicy::Wait => Ok(()),
            WaitPolicy::Defer => Err(Failure::MustWait(None)),
            WaitPolicy::Never => Err(Failure::Unavailable(Outage {
                cause: "too many reviews are waiting for the API server".to_owned(),
                is_brief: true,
            })),
        }
    }
}
