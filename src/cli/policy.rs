//! What `serve` does about its policy while it runs: reloading it, and checking the registrations by it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::cluster::{ApiError, CALL_TIMEOUT, Client, EVENTS, Event, address};
use crate::config::origins::{self, Origin};
use crate::config::reload::{self, Rejection};
use crate::controller::Controller;
use crate::document::Json;
use crate::engine::needs::Needs;
use crate::kube::admission::registration::{DEFAULT_NAME, Hook};
use crate::kube::meta::kind::Kind;
use crate::policy::load::{self, LoadError, Source};
use crate::policy::{POLICY_CONFIG_MAP, PolicySet};
use crate::server::Webhook;
use crate::system::clock::random;
use crate::system::threads;
use crate::telemetry::metrics;

const REGISTRATION_INTERVAL: Duration = Duration::from_secs(30);

pub fn load(sources: &[Source]) -> Result<PolicySet, LoadError> {
    let loaded = load::load(sources)?;
    for warning in &loaded.warnings {
        log::warn!("{warning}");
    }
    Ok(loaded.set)
}

pub fn warn_of_idle_fallback(webhook: &Webhook) {
    let controller = webhook.controller.as_deref();
    if !controller.is_some_and(Controller::falls_back)
        && let Some(rule) = Needs::of([&*webhook.policies.get()]).fallback
    {
        log::warn!(rule = rule.as_str(); "a fallback only warns without --split-fallback; components/split-fallback sets it");
    }
}

pub fn watch_files(loaded: Vec<Source>, webhook: &Arc<Webhook>) -> io::Result<()> {
    // A pipe cannot be read twice.
    let mut paths = webhook.origins.iter().filter_map(Origin::path);
    if !paths.all(|path| path.is_file() || path.is_dir()) {
        return Ok(());
    }
    let [reading, applying, reporting] = [(); 3].map(|()| Arc::clone(webhook));
    let read = move || origins::read_sources(&reading.origins);
    let apply = move |sources: &Vec<Source>| replace(&applying, sources);
    let report = move |why: &str| report(&reporting, why);
    reload::watch("policy", loaded, read, apply, report)
}

/// Puts a reloaded policy into service, and returns its digest.
fn replace(webhook: &Webhook, sources: &[Source]) -> Result<String, Rejection> {
    let set = load(sources).map_err(Rejection::lasting)?;
    let digest = set.digest.clone();
    let keys = set.namespace_keys();
    let cache = webhook.cluster.live.as_ref().map(|live| &live.namespaces);
    if let Some(Err(error)) = cache.map(|cache| cache.keep_also(&keys)) {
        return Err(Rejection {
            why: format!("it reads more of each namespace, and they cannot be listed: {error}"),
            may_pass: true,
        });
    }
    webhook.policies.set(set);
    warn_of_idle_fallback(webhook);
    if let Some(cache) = cache {
        cache.keep_only(keys);
    }
    metrics::POLICY.set_only(&[&digest], 1.0);
    Ok(digest)
}

fn report(webhook: &Webhook, why: &str) {
    let namespace = webhook.cluster.own_namespace();
    let metadata = &Json::texts([("namespace", namespace), ("name", POLICY_CONFIG_MAP)]);
    let message = &format!("the last good policy stays in service: {why}");
    let occasion = &format!("{:016x}", random());
    EVENTS.push(|| Event::warning("ConfigMap", metadata, "ReloadFailed", message, occasion));
}

/// Others edit registrations too, and a new policy can need more than they, or the cluster's version, give.
pub fn watch_registrations(mut names: Vec<String>, webhook: &Arc<Webhook>) -> io::Result<()> {
    let Some(client) = webhook.cluster.client().cloned() else {
        return Ok(());
    };
    if names.is_empty() {
        names.push(DEFAULT_NAME.to_owned());
    }
    let policies = Arc::clone(&webhook.policies);
    let runs_splits = webhook.controller.is_some();
    threads::spawn_vital("registration watcher", move || {
        let mut reported = BTreeSet::new();
        let mut checked_digest = None;
        loop {
            let set = policies.get();
            let started = Instant::now();
            let needs = Needs::of([&*set]);
            if checked_digest.as_ref() != Some(&set.digest)
                && let Ok(version) = client.server_version()
            {
                for lack in needs.lacking_in(version, runs_splits) {
                    log::warn!("{lack}");
                }
                checked_digest = Some(set.digest.clone());
            }
            let found = read_hooks(&client, &names).map(|hooks| needs.gaps(&hooks));
            // What cannot be read cannot be called whole.
            let gaps =
                found.unwrap_or_else(|error| [format!("they cannot be read: {error}")].into());
            for gap in gaps.difference(&reported) {
                log::warn!("the registrations may not serve this policy: {gap}");
            }
            metrics::REGISTRATION_GAPS.set(&[], gaps.len() as f64);
            reported = gaps;
            while started.elapsed() < REGISTRATION_INTERVAL && Arc::ptr_eq(&set, &policies.get()) {
                thread::sleep(Duration::from_secs(1));
            }
        }
    })
}

fn read_hooks(client: &Client, names: &[String]) -> Result<HashMap<Kind, Vec<Hook>>, ApiError> {
    let mut hooks = HashMap::new();
    for kind in Kind::REGISTRATIONS {
        let mut of_kind = Vec::new();
        for name in names {
            let found = client.get(&address::of(kind, "", name), Instant::now() + CALL_TIMEOUT)?;
            of_kind.extend(found.iter().flat_map(Hook::all_in));
        }
        hooks.insert(kind, of_kind);
    }
    Ok(hooks)
}
