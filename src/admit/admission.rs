//! Asks the engine, and fetches the facts that it needs.

use std::time::Instant;

use super::calls::{Answers, Call};
use super::failure::Failure;
use crate::cluster::keptn::KeptnWrites;
use crate::cluster::{self, Cluster};
use crate::engine::fact::{Fact, FactKey};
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
    /// A worker of the server has these, and stops with [`Failure::Needs`] at any other call. Without them, it calls by itself.
    pub answers: Option<&'a Answers>,
    pub writes: KeptnWrites,
    pub receipts: Receipts,
    pub splitting: Splitting<'a>,
    /// Whether the trace says why each rule did or did not apply.
    pub explain: bool,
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
            answers: None,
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
        let mut of_a_cached_copy = None;
        if let Some(fact) = self
            .answer(&FactKey::Namespace)
            .or_else(|| self.cluster.known(namespace, &FactKey::Namespace))
        {
            let is_cached = matches!(fact, Fact::Found(_))
                && self.answer(&FactKey::Namespace).is_none()
                && self.cluster.cache_of(namespace).is_some();
            of_a_cached_copy = self.answers.filter(|_| is_cached);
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
            let fresh = match of_a_cached_copy.take().map(|it| &it.reread) {
                Some(None) => return Err(Failure::Needs(Call::Reread(namespace.to_owned()))),
                Some(Some(Some(fresh))) => fresh.clone(),
                Some(Some(None)) | None => return Ok(decision),
            };
            facts.learn(FactKey::Namespace, fresh);
        }
    }

    fn fact(self, namespace: &str, fact_key: &FactKey) -> Result<Fact, Failure> {
        match self
            .answer(fact_key)
            .or_else(|| self.cluster.known(namespace, fact_key))
        {
            Some(fact) => Ok(fact),
            None if self.answers.is_some() => Err(Failure::Needs(Call::Fetch(
                namespace.to_owned(),
                fact_key.clone(),
            ))),
            None => Ok(self.cluster.fetch(namespace, fact_key, self.deadline)),
        }
    }

    fn answer(self, fact_key: &FactKey) -> Option<Fact> {
        let (_, fact) = self
            .answers?
            .facts
            .iter()
            .find(|(key, _)| key == fact_key)?;
        Some(fact.clone())
    }
}
