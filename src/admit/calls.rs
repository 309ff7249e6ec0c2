//! A review's calls to the API server. A worker never makes one: it names the call, the connection's thread makes it, and the
//! review is decided again with the answer. So a slow API server holds up only the reviews that need it.

use std::time::Instant;

use crate::cluster::Cluster;
use crate::cluster::keptn::{self, KeptnWrites, WriteError};
use crate::document::Json;
use crate::engine::fact::{Fact, FactKey};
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
    pub(super) facts: Vec<(FactKey, Fact)>,
    /// It holds `None` if the namespace could not be read again in time.
    pub(super) reread: Option<Option<Fact>>,
    pub(super) writes: Vec<(Kind, Result<Option<Json<'static>>, WriteError>)>,
}

impl Answers {
    /// Makes the call. `span` is the review's.
    pub fn add(&mut self, call: Call, cluster: &Cluster, span: Context, deadline: Instant) {
        match call {
            Call::Fetch(namespace, key) => {
                let fact = cluster.fetch(&namespace, &key, deadline);
                self.facts.push((key, fact));
            }
            Call::Reread(namespace) => {
                let cache = cluster.cache_of(&namespace);
                self.reread = Some(cache.and_then(|it| it.reread(&namespace, deadline)));
            }
            Call::Write(effect) => {
                let written = keptn::ensure(cluster, &effect, KeptnWrites::Perform, span, deadline);
                self.writes.push((effect.kind, written));
            }
        }
    }
}
