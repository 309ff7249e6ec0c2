//! A review's calls to the API server. A worker never makes one: it names the call, the connection's thread makes it, and the
//! review is decided again with the answer. So a slow API server holds up only the reviews that need it.

use std::fmt;
use std::time::Instant;

use crate::cluster::Cluster;
use crate::cluster::keptn::{self, KeptnWrites, WriteError};
use crate::document::{Invalid, Json};
use crate::engine::Facts;
use crate::engine::fact::{FactKey, Outage};
use crate::keptn::Effect;
use crate::kube::meta::kind::Kind;
use crate::telemetry::trace::Context;

/// What a decision cannot go on without.
pub enum Call {
    /// A fact of this namespace.
    Fetch(String, FactKey),
    /// This namespace, whose cached copy would get the pod refused.
    Reread(String),
    Write(Box<Effect>),
}

/// What one review's calls have brought so far.
#[derive(Clone, Default)]
pub struct Answers {
    pub(super) facts: Facts,
    /// If the namespace could not be read again in time, its cached copy stands.
    pub(super) has_reread: bool,
    pub writes: Vec<(Kind, Result<Option<Json<'static>>, WriteError>)>,
}

impl Answers {
    /// Makes the call. `span` is the review's.
    pub fn add(
        &mut self,
        call: Call,
        cluster: &Cluster,
        writes: KeptnWrites,
        span: Context,
        deadline: Instant,
    ) {
        match call {
            Call::Fetch(namespace, key) => {
                let fact = cluster.fetch(&namespace, &key, deadline);
                self.facts.learn(key, fact);
            }
            Call::Reread(namespace) => {
                let cache = cluster.cache_of(&namespace);
                if let Some(fresh) = cache.and_then(|it| it.reread(&namespace, deadline)) {
                    self.facts.learn(FactKey::Namespace, fresh);
                }
                self.has_reread = true;
            }
            Call::Write(effect) => {
                let written = keptn::ensure(cluster, &effect, writes, span, deadline);
                self.writes.push((effect.kind, written));
            }
        }
    }
}

/// None of these is a denial, so the registration's `failurePolicy` decides.
pub enum Failure {
    Malformed(Invalid),
    Unavailable(Outage),
    /// The review is to be decided again once this call has been made.
    Needs(Call),
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(error) => error.fmt(f),
            Self::Unavailable(outage) => f.write_str(&outage.cause),
            Self::Needs(_) => f.write_str("the API server has to be asked"),
        }
    }
}
