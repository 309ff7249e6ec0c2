//! Asks the engine, and fetches the facts that it needs.

use std::sync::Arc;
use std::time::Instant;

use super::calls::{Answers, Call, Failure};
use crate::cluster::Cluster;
use crate::engine::fact::{Fact, FactKey};
use crate::engine::{self, Decision, DecisionInput, Endpoint, Facts, Pending, Receipts, Splitting};
use crate::kube::admission::review::Review;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::Meta;
use crate::policy::PolicySet;

/// All that one review is decided with.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub policies: &'a PolicySet,
    pub cluster: &'a Cluster,
    /// Owners that the cluster does not have yet.
    pub new_owners: &'a [(WorkloadKind, Arc<Meta>)],
    pub endpoint: Endpoint,
    /// When all of this review's calls to the API server must have ended.
    pub deadline: Instant,
    /// A worker of the server has these, and stops with [`Failure::Needs`] at any other call. Without them, it calls by itself.
    pub answers: Option<&'a Answers>,
    pub receipts: Receipts,
    pub splitting: Splitting<'a>,
    /// Whether the trace says why each rule did or did not apply.
    pub explain: bool,
}

impl<'a> Admission<'a> {
    /// At `/mutate`, with no receipts. It waits for the API server.
    pub fn new(policies: &'a PolicySet, cluster: &'a Cluster, deadline: Instant) -> Self {
        Self {
            policies,
            cluster,
            new_owners: &[],
            endpoint: Endpoint::Mutate,
            deadline,
            answers: None,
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
        let mut is_from_the_cache = false;
        if let Some(fact) = self.answer(&FactKey::Namespace) {
            facts.learn(FactKey::Namespace, fact);
        } else if let Some(fact) = self.cluster.known(namespace, &FactKey::Namespace) {
            is_from_the_cache =
                matches!(fact, Fact::Found(_)) && self.cluster.cache_of(namespace).is_some();
            facts.learn(FactKey::Namespace, fact);
        }
        loop {
            let decision = match engine::decide(input, &facts) {
                Ok(decision) => decision,
                Err(Pending::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(Pending::Need(key)) => {
                    facts.learn(key.clone(), self.fact(namespace, key)?);
                    continue;
                }
            };
            // Another replica may have placed this pod by a newer copy of the namespace than ours.
            let may_be_stale = is_from_the_cache && facts.namespace_was_read();
            if may_be_stale
                && decision.denial().is_some()
                && self.answers.is_some_and(|it| !it.has_reread)
            {
                return Err(Failure::Needs(Call::Reread(namespace.to_owned())));
            }
            return Ok(decision);
        }
    }

    fn fact(self, namespace: &str, key: FactKey) -> Result<Fact, Failure> {
        if let FactKey::Owner(owner) | FactKey::Selector(owner) | FactKey::Current(owner) = &key {
            for (kind, meta) in self.new_owners {
                if *kind == owner.kind && *meta.name == owner.name {
                    return Ok(Fact::Found(Arc::clone(meta)));
                }
            }
        }
        let answered = self.answer(&key);
        match answered.or_else(|| self.cluster.known(namespace, &key)) {
            Some(fact) => Ok(fact),
            None if self.answers.is_none() => {
                Ok(self.cluster.fetch(namespace, &key, self.deadline))
            }
            None => Err(Failure::Needs(Call::Fetch(namespace.to_owned(), key))),
        }
    }

    fn answer(self, key: &FactKey) -> Option<Fact> {
        self.answers?.facts.get(key).cloned()
    }
}
