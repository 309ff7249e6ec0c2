//! The `split` action: its words, and what can be settled about it at load.

use core::time::Duration;
use std::collections::HashSet;

use ring::digest::{SHA256, digest};

use super::language::keyword::Operand;
use super::language::pod_grammar as pod;
use super::templates::fragment::Fragment;
use super::templates::template::Template;
use crate::document::shape::{Shape, optional, record, required};
use crate::document::{Invalid, Json, Node, Problems, did_you_mean, is_not, quoted, require};
use crate::kube::meta::{duration, syntax};
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::affinity::REQUIRED;
use crate::kube::scheduling::toleration::Toleration;
use crate::split::{Fallback, FallbackMethod, MAX_FLOOR, quotas};

/// Each is tried on every pod, and again at `/validate`.
const MAX_POOLS: usize = 32;
/// About as long as an autoscaler takes to bring a node.
const DEFAULT_WAIT: Duration = Duration::from_secs(300);
const SHORTEST_WAIT: Duration = Duration::from_secs(5);

pub static SPLIT: Shape = Shape::List(&POOL);

static POOL: Shape = record!("a pool":
    required("name", &Shape::Text(pool_name)),
    optional("percent", &Shape::Template(|text| percent(text).map(drop))),
    optional("atLeast", &Shape::Template(|text| floor(text).map(drop))),
    optional("nodeSelector", &pod::LABELS),
    optional("tolerations", &pod::TOLERATIONS),
    optional("affinity", &pod::AFFINITY),
    optional("preferred", &Shape::Flag),
    optional("fallback", &record!("a fallback":
        required("to", &Shape::Text(pool_name)),
        optional("after", &Shape::Text(|text| wait(text).map(drop))),
        optional("by", &Shape::Word(&["replacement", "toleration"])),
    )),
);

/// One pool of a `split`.
pub struct SplitPool {
    pub name: String,
    pub percent: Option<Template>,
    pub at_least: Option<Template>,
    pub node_selector: Option<Fragment>,
    pub tolerations: Option<Fragment>,
    pub affinity: Option<Fragment>,
    pub is_preferred: bool,
    pub fallback: Option<Fallback>,
}

impl SplitPool {
    /// Each field of a pod that it sets, with the value.
    pub fn fragments(&self) -> impl Iterator<Item = (PodField, &Fragment)> {
        let all = [
            (PodField::NodeSelector, &self.node_selector),
            (PodField::Tolerations, &self.tolerations),
            (PodField::Affinity, &self.affinity),
        ];
        all.into_iter()
            .filter_map(|(field, fragment)| Some((field, fragment.as_ref()?)))
    }

    pub fn falls_back_by(&self, method: FallbackMethod) -> bool {
        self.fallback.is_some_and(|it| it.by == method)
    }

    pub fn templates(&self) -> Vec<&Template> {
        self.fragments()
            .flat_map(|(_, fragment)| fragment.templates())
            .chain(&self.percent)
            .chain(&self.at_least)
            .collect()
    }
}

pub fn compile(list: &mut Operand) -> Vec<SplitPool> {
    let mut pools = Vec::new();
    let mut names = HashSet::new();
    for node in list.node.items() {
        let name = node.get("name").text();
        if !names.insert(name) {
            list.problems
                .push(node.problem(format!("duplicate pool name {}", quoted(name))));
        }
        check_affinity(node.get("affinity"), list.problems);
        let mut pool = Operand {
            node,
            shape: &POOL,
            values: list.values,
            problems: list.problems,
        };
        let mut template = |key| node.find(key).map(|_| pool.part(key).template());
        let percent = template("percent");
        let at_least = template("atLeast");
        let mut fragment = |key| node.find(key).map(|_| pool.part(key).fragment());
        pools.push(SplitPool {
            name: name.to_owned(),
            percent,
            at_least,
            node_selector: fragment("nodeSelector"),
            tolerations: fragment("tolerations"),
            affinity: fragment("affinity"),
            is_preferred: node.get("preferred").flag().unwrap_or(false),
            fallback: fallback(node, list.node.items(), list.problems),
        });
    }
    check_for_circles(&pools, list);
    if let Err(why) = check_shares(&pools) {
        list.problems.push(list.node.problem(why));
    }
    pools
}

/// A percentage that is still to be substituted could be the rest.
fn check_shares(pools: &[SplitPool]) -> Result<(), Invalid> {
    require((1..=MAX_POOLS).contains(&pools.len()), || {
        format!("a split has 1 to {MAX_POOLS} pools")
    })?;
    let literal = |pool: &SplitPool| percent(pool.percent.as_ref()?.as_literal()?).ok();
    let shares: Vec<_> = pools.iter().map(|pool| (literal(pool), 0)).collect();
    quotas(&shares).map(drop)
}

fn fallback(pool: &Node, pools: &[Node], problems: &mut Problems) -> Option<Fallback> {
    let node = pool.get("fallback");
    let name = node.find("to")?;
    let names = || pools.iter().map(|pool| pool.get("name").text());
    let Some(to) = names().position(|other| other == name.text()) else {
        let hint = did_you_mean(name.text(), names());
        problems.push(name.problem(format!(
            "this split has no pool {}{hint}",
            quoted(name.text())
        )));
        return None;
    };
    let after = node.find("after").and_then(|after| wait(after.text()).ok());
    let mut by = FallbackMethod::Replacement;
    if node.get("by").text() == "toleration" {
        by = FallbackMethod::Toleration;
        if let Some(Err(why)) = pools.get(to).map(|to| check_toleration(pool, to)) {
            problems.push(node.get("by").problem(why));
        }
    }
    Some(Fallback {
        to,
        by,
        after: after.unwrap_or(DEFAULT_WAIT),
    })
}

/// The pod has affinity for both pools from the start, so only a taint can keep it out of the second.
fn check_toleration(from: &Node, to: &Node) -> Result<(), Invalid> {
    let name = quoted(to.get("name").text());
    let [had, gained] = [from, to].map(|pool| pool.get("tolerations").to_json());
    let is_own = |toleration: &Json| {
        let toleration = Toleration::of(toleration);
        let mut had = had.items().iter().map(Toleration::of);
        toleration.effect != "PreferNoSchedule" && !had.any(|it| it.covers(toleration))
    };
    require(gained.items().iter().any(is_own), || {
        format!(
            "pool {name} has no toleration of its own, so nothing would keep pods out of it until they are late; taint its nodes, and give it the toleration"
        )
    })?;
    let selects = |pool: &Node| {
        let affinity = pool.get("affinity").get("nodeAffinity");
        !pool.get("nodeSelector").entries().is_empty() || affinity.find(REQUIRED).is_some()
    };
    require(selects(to) || !selects(from), || {
        format!(
            "pool {name} selects no nodes, so affinity for both pools would be affinity for any node; give it a nodeSelector"
        )
    })
}

fn check_for_circles(pools: &[SplitPool], list: &mut Operand) {
    for (start, node) in list.node.items().iter().enumerate() {
        let next = |pool: &usize| Some(pools.get(*pool)?.fallback?.to);
        if std::iter::successors(next(&start), next)
            .take(pools.len())
            .any(|pool| pool == start)
        {
            let why = format!(
                "the fallbacks make a circle, back to {}; the last pool must have none",
                quoted(node.get("name").text())
            );
            return list.problems.push(node.get("fallback").problem(why));
        }
    }
}

fn wait(text: &str) -> Result<Duration, Invalid> {
    let wait = duration::parse(text)?;
    require(wait >= SHORTEST_WAIT, || {
        format!(
            "{} is too short; a fallback waits at least 5s",
            quoted(text)
        )
    })?;
    Ok(wait)
}

fn check_affinity(affinity: &Node, problems: &mut Problems) {
    for (key, value) in affinity.entries() {
        if key.text() != "nodeAffinity" {
            problems.push(key.problem(format!(
                "a gated pod cannot gain {}; set it beside the split",
                key.text()
            )));
        } else if let Some(second) = value.get(REQUIRED).get("nodeSelectorTerms").items().get(1) {
            problems.push(
                second.problem("a gated pod cannot gain alternative terms; give each a pool"),
            );
        }
    }
}

/// A rule's name as a label's value, or else a hash of it.
pub fn label_for(rule: &str) -> String {
    let dotted = rule.replace('/', ".");
    if syntax::label_value(&dotted).is_ok() {
        return dotted;
    }
    hash(rule, 8)
}

/// The first bytes of a text's SHA-256, in hexadecimal.
pub fn hash(text: &str, bytes: usize) -> String {
    let digest = digest(&SHA256, text.as_bytes());
    let first = digest.as_ref().iter().take(bytes);
    first.map(|byte| format!("{byte:02x}")).collect()
}

/// Kubernetes writes one as `40%`, so the sign may be there.
pub fn percent(text: &str) -> Result<u64, Invalid> {
    whole_number(text.strip_suffix('%').unwrap_or(text), 100, "a percentage")
}

pub fn floor(text: &str) -> Result<u64, Invalid> {
    whole_number(text, MAX_FLOOR, "a number of pods")
}

fn whole_number(text: &str, most: u64, what: &str) -> Result<u64, Invalid> {
    let number = text.parse().ok().filter(|number| *number <= most);
    number.ok_or_else(|| is_not(text, format!("{what}: a whole number from 0 to {most}")))
}

fn pool_name(text: &str) -> Result<(), Invalid> {
    require(!text.is_empty(), || "a pool needs a name".to_owned())?;
    syntax::label_value(text)
}
