//! Prometheus metrics. Label values come from podberth and the policy, never from a request.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::sync::Mutex;
use std::time::Duration;

use crate::system::threads::lock;

/// Per metric. Only rule names, over many reloads, could reach it. Later series are counted as `other`.
const MAX_SERIES: usize = 10_000;
const BUCKETS: [f64; 12] = [
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.05,
    0.25,
    1.0,
    5.0,
    f64::INFINITY,
];

macro_rules! metrics {
    ($($constant:ident: $kind:ident $name:literal [$($label:literal),*] $help:literal;)+) => {
        $(pub static $constant: Metric = Metric {
            name: concat!("podberth_", $name),
            kind: MetricKind::$kind,
            help: $help,
            labels: &[$($label),*],
            series: Mutex::new(BTreeMap::new()),
        };)+
        static ALL: &[&Metric] = &[$(&$constant),+];
    };
}

metrics! {
    BUILD: Gauge "build_info" ["version"] "Always 1.";
    POLICY: Gauge "policy_info" ["digest"] "Always 1. The digest is that of the policy in service.";
    READY: Gauge "ready" [] "1 while /readyz passes.";
    REVIEWS: Counter "reviews_total" ["endpoint", "outcome"] "Reviews answered.";
    DECISIONS: Counter "rule_decisions_total" ["endpoint", "rule", "outcome"] "Rules that applied.";
    LATENCY: Histogram "review_duration_seconds" ["endpoint"] "From a review's last byte to its reply, waits included.";
    SHED: Counter "shed_total" ["reason"] "Requests and connections turned away under load.";
    REFUSED: Counter "bad_requests_total" ["code"] "Requests refused for their HTTP framing, route or caller.";
    CONNECTIONS: Gauge "connections" [] "Open client connections.";
    API_CALLS: Counter "api_requests_total" ["method", "code"] "Calls to the API server; code is error without a reply.";
    NAMESPACES: Gauge "namespace_cache_size" [] "Namespaces in the last complete list.";
    CACHE_AGE: Gauge "namespace_cache_age_seconds" [] "Since the last complete list began, or since start-up.";
    RELOAD_OK: Gauge "reload_ok" ["source"] "0 while the last good policy or certificate stands in for a bad one.";
    RELOADS: Counter "reloads_total" ["source", "result"] "Changes of policy or certificate.";
    EXPIRY: Gauge "certificate_expiry_timestamp_seconds" ["certificate"] "When the certificate in service expires.";
    SPLIT_READY: Gauge "split_ready" [] "0 while this replica can release no gated pod, so that new ones go to a split's first pool.";
    SPLIT_FAILING: Gauge "split_failing_namespaces" [] "Namespaces whose new pods go to the first pool, as releases there have failed for 10 s.";
    SPLIT_WAITING: Gauge "split_waiting_pods" [] "Pods at the split's gate, when this replica last looked.";
    SPLIT_OLDEST: Gauge "split_oldest_gate_seconds" [] "How long the oldest of them had waited then.";
    SPLIT_RELEASES: Counter "split_releases_total" ["outcome"] "Patches that lift the split's gate.";
    SPLIT_CONFLICTS: Counter "split_conflicts_total" [] "Patches for a pod that had changed since it was listed.";
    SPLIT_UNSCHEDULABLE: Gauge "split_unschedulable_pods" ["rule", "pool"] "Pods that have had no node in their pool for its fallback's wait, or for 60 s.";
    SPLIT_FALLBACKS: Counter "split_fallbacks_total" ["rule", "pool"] "Late pods that this replica deleted, by the pool that they left.";
    REGISTRATION_GAPS: Gauge "registration_gaps" [] "Ways in which the registrations fall short of what the policy needs.";
    DROPPED: Counter "dropped_total" ["queue"] "Log lines, events and spans that were not delivered.";
}

/// One name, with a series for each set of label values.
pub struct Metric {
    name: &'static str,
    kind: MetricKind,
    help: &'static str,
    labels: &'static [&'static str],
    /// The series, by their label values, each of which is followed by a newline.
    series: Mutex<BTreeMap<String, Series>>,
}

/// The numbers for one set of label values.
#[derive(Clone, Default)]
struct Series {
    /// A counter's or a gauge's value, or a histogram's sum.
    value: f64,
    buckets: [u64; BUCKETS.len()],
}

named! {
    /// Prometheus' `TYPE`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum MetricKind {
        Counter = "counter",
        Gauge = "gauge",
        Histogram = "histogram",
    }
}

impl Metric {
    pub fn add(&self, labels: &[&str], amount: f64) {
        self.change(labels, |series| series.value += amount);
    }

    pub fn set(&self, labels: &[&str], value: f64) {
        self.change(labels, |series| series.value = value);
    }

    /// Sets one series, and drops every other.
    pub fn set_only(&self, labels: &[&str], value: f64) {
        lock(&self.series).clear();
        self.set(labels, value);
    }

    /// Every other series that it has had goes to zero.
    pub fn set_all<'l, const N: usize>(&self, values: impl Iterator<Item = ([&'l str; N], f64)>) {
        let mut series = lock(&self.series);
        for old in series.values_mut() {
            old.value = 0.0;
        }
        for (labels, value) in values {
            series.entry(labels.join("\n") + "\n").or_default().value = value;
        }
    }

    pub fn observe(&self, labels: &[&str], duration: Duration) {
        let seconds = duration.as_secs_f64();
        self.change(labels, |series| {
            series.value += seconds;
            for (count, bound) in series.buckets.iter_mut().zip(BUCKETS) {
                if seconds <= bound {
                    *count += 1;
                }
            }
        });
    }

    fn change(&self, labels: &[&str], change: impl FnOnce(&mut Series)) {
        let mut key = String::with_capacity(96);
        key.extend(labels.iter().flat_map(|label| [label, "\n"]));
        let mut series = lock(&self.series);
        if series.len() >= MAX_SERIES && !series.contains_key(&key) {
            key = "other\n".repeat(labels.len());
        }
        change(series.entry(key).or_default());
    }

    fn write(&self, out: &mut String) -> std::fmt::Result {
        let name = self.name;
        let kind = self.kind.name();
        writeln!(out, "# HELP {name} {}\n# TYPE {name} {kind}", self.help)?;
        let all = lock(&self.series).clone();
        for (key, Series { value, buckets }) in all {
            let mut pairs = Vec::new();
            for (label, text) in self.labels.iter().zip(key.split('\n')) {
                let text = text.replace('\\', "\\\\").replace('"', "\\\"");
                pairs.push(format!("{label}=\"{text}\""));
            }
            let labels = pairs.join(",");
            if self.kind == MetricKind::Histogram {
                for (count, bound) in buckets.iter().zip(BUCKETS) {
                    let bound = bound.to_string().replace("inf", "+Inf");
                    writeln!(out, "{name}_bucket{{{labels},le=\"{bound}\"}} {count}")?;
                }
                let count = buckets.last().unwrap_or(&0);
                writeln!(out, "{name}_sum{{{labels}}} {value}")?;
                writeln!(out, "{name}_count{{{labels}}} {count}")?;
            } else if labels.is_empty() {
                writeln!(out, "{name} {value}")?;
            } else {
                writeln!(out, "{name}{{{labels}}} {value}")?;
            }
        }
        Ok(())
    }
}

/// All metrics, in Prometheus' text exposition format.
pub fn render() -> String {
    let mut out = String::new();
    for metric in ALL {
        // Writing to a String cannot fail.
        _ = metric.write(&mut out);
    }
    out
}

named! {
    /// What had run out when a request or a connection was turned away.
    #[derive(Clone, Copy)]
    pub enum Shed {
        Workers = "workers",
        Waiting = "waiting",
        Memory = "memory",
        Deadline = "deadline",
        Lookups = "lookups",
        Connections = "connections",
        Evicted = "evicted",
        Threads = "threads",
    }
}

impl Shed {
    pub fn count(self) {
        SHED.add(&[self.name()], 1.0);
    }
}

/// Prometheus sees no increase in a series that begins above zero, so an alert would miss the first fault.
pub fn start_at_zero() {
    for reason in Shed::ALL {
        SHED.add(&[reason.name()], 0.0);
    }
    for endpoint in ["mutate", "validate"] {
        for outcome in ["unavailable", "panicked"] {
            REVIEWS.add(&[endpoint, outcome], 0.0);
        }
    }
    for outcome in ["unplaced", "refused"] {
        SPLIT_RELEASES.add(&[outcome], 0.0);
    }
    SPLIT_CONFLICTS.add(&[], 0.0);
}
