//! `inTree`: PodNodeSelector, PodTolerationRestriction and ExtendedResourceToleration, in the API server's order.

use std::collections::BTreeMap;

use super::walk::Run;
use super::{Endpoint, Halt};
use crate::document::view::View;
use crate::document::{Json, quoted};
use crate::kube::meta::Meta;
use crate::kube::patch::{Segment, child, path};
use crate::kube::selector::Tags;
use crate::kube::toleration::{DAEMON, DEFAULTS, HOST_NETWORK_DAEMON, MEMORY_PRESSURE, Toleration};
use crate::kube::{pod, resources, syntax};
use crate::policy::Rule;
use crate::policy::action::{Action, Field, InTree, OnConflict};

const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
const ALLOW_LIST: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

/// In one annotation, and of one pod's extended resources. A tenant chooses these, and each is work for us.
const MAX_ENTRIES: usize = 256;

impl<'a> Run<'a, '_> {
    pub fn in_tree_sees_update(&self, rule: &Rule) -> bool {
        self.update.is_some()
            && rule
                .actions()
                .iter()
                .any(|action| matches!(action, Action::InTree(_)))
            && self.new_tolerations().next().is_some()
    }

    pub fn in_tree(&mut self, rule: &'a Rule, plugins: &InTree) -> Result<(), Halt> {
        let review = self.question.review;
        if !review.is_for_pods() || !(self.edits || self.question.endpoint == Endpoint::Validate) {
            return Ok(());
        }
        let needs_namespace = plugins.node_selector || plugins.toleration_restriction;
        let namespace = if needs_namespace {
            self.subject().namespace()?.clone()
        } else {
            Meta::default()
        };
        if plugins.node_selector && review.creates_pod() {
            self.select_nodes(rule, &namespace)?;
        }
        if plugins.toleration_restriction && self.edits {
            self.add_default_tolerations(&namespace)?;
        }
        if plugins.extended_resources && self.edits {
            let names = resources::extended(self.work.pod());
            within_limit(names.len())
                .map_err(|why| format!("the pod's list of extended resources: {why}"))?;
            let tolerations = names
                .into_iter()
                .map(|name| Toleration::exists(name, "NoSchedule").to_json())
                .collect();
            self.tolerate(tolerations);
        }
        if plugins.toleration_restriction {
            Ok(self.check_allow_list(plugins, &namespace)?)
        } else {
            Ok(())
        }
    }

    fn select_nodes(&mut self, rule: &'a Rule, namespace: &Meta) -> Result<(), Halt> {
        let selector = node_selector(
            namespace
                .tag(Tags::Annotations, NODE_SELECTOR)
                .unwrap_or_default(),
        );
        for (key, value) in
            selector.map_err(|why| format!("the namespace's {NODE_SELECTOR}: {why}"))?
        {
            let own = self.work.pod().spec().get("nodeSelector").get(key).as_str();
            if let Some(own) = own.filter(|own| *own != value) {
                return Err(format!(
                    "the pod's node selector {key}={} conflicts with its namespace's {key}={value}",
                    quoted(own)
                )
                .into());
            }
            if self.edits {
                self.set_entry(
                    rule,
                    Field::NodeSelector,
                    key.to_owned().into(),
                    value.to_owned().into(),
                    OnConflict::Deny,
                )?;
            }
        }
        Ok(())
    }

    fn add_default_tolerations(&mut self, namespace: &Meta) -> Result<(), String> {
        let defaults = tolerations(namespace, DEFAULT_TOLERATIONS)?;
        let memory_pressure =
            (!resources::is_best_effort(self.work.pod())).then_some(MEMORY_PRESSURE);
        let wanted: Vec<Toleration> = defaults
            .items()
            .iter()
            .map(Toleration::of)
            .chain(memory_pressure)
            .collect();
        for toleration in wanted.iter().copied() {
            let own = self.work.pod().tolerations();
            let is_needless = |other: Toleration| other.covers(toleration);
            if own.clone().any(is_needless)
                || wanted
                    .iter()
                    .any(|other| *other != toleration && is_needless(*other))
            {
                continue;
            }
            toleration
                .validate()
                .map_err(|why| format!("the namespace's {DEFAULT_TOLERATIONS}: {why}"))?;
            // The plugin drops what the new one covers. That matters only for a time limit, which would come first.
            let place = { own }.position(|own| own.seconds.is_some() && toleration.covers(own));
            let place = place.map_or(Segment::End, Segment::Index);
            self.work.draft.set(
                child(path(&["spec", "tolerations"]), place),
                toleration.to_json(),
            );
        }
        Ok(())
    }

    fn check_allow_list(&self, plugins: &InTree, namespace: &Meta) -> Result<(), String> {
        let is_daemon = self
            .work
            .pod()
            .owner_kinds()
            .any(|kind| kind == "DaemonSet");
        let is_built_in = |toleration: Toleration| {
            DEFAULTS
                .iter()
                .chain([&MEMORY_PRESSURE])
                .any(|built_in| built_in.covers(toleration))
                || (is_daemon
                    && (DAEMON.contains(&toleration) || toleration == HOST_NETWORK_DAEMON))
        };
        let mut judged = self
            .new_tolerations()
            .filter(|toleration| !(plugins.allow_built_in && is_built_in(*toleration)))
            .peekable();
        if judged.peek().is_none() {
            return Ok(());
        }
        let list = tolerations(namespace, ALLOW_LIST)?;
        let is_allowed = |toleration| {
            list.items()
                .iter()
                .any(|allowed| Toleration::of(allowed).covers(toleration))
        };
        match judged.find(|toleration| !list.items().is_empty() && !is_allowed(*toleration)) {
            Some(toleration) => Err(format!(
                "the toleration {toleration} conflicts with the namespace's {ALLOW_LIST}"
            )),
            None => Ok(()),
        }
    }
}

/// Only `key=value` pairs: the plugin takes no other operator.
fn node_selector(text: &str) -> Result<BTreeMap<&str, &str>, String> {
    let pairs = text.split(',').filter(|_| !text.is_empty()).map(|pair| {
        let (key, value) = pair
            .split_once('=')
            .ok_or_else(|| format!("{} is not key=value", quoted(pair)))?;
        let (key, value) = (key.trim(), value.trim());
        syntax::label_key(key)
            .and(syntax::label_value(value))
            .map(|()| (key, value))
    });
    within_limit(text.split(',').count()).and_then(|()| pairs.collect())
}

fn within_limit(entries: usize) -> Result<(), String> {
    syntax::require(entries <= MAX_ENTRIES, || {
        format!("it has {entries} entries, and the limit is {MAX_ENTRIES}")
    })
}

/// A JSON list of tolerations, read as Go does: field names in any case.
fn tolerations(namespace: &Meta, annotation: &str) -> Result<Json<'static>, String> {
    const FIELDS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
    static LIST: View = View::List(&pod::TOLERATION);
    let Some(text) = namespace
        .tag(Tags::Annotations, annotation)
        .filter(|text| !text.is_empty())
    else {
        return Ok(Json::Null);
    };
    let invalid = |why: String| {
        format!("the namespace's {annotation} is not a JSON list of tolerations: {why}")
    };
    let mut list = View::Whole
        .read(text)
        .map_err(|error| invalid(error.to_string()))?;
    for item in list.items_mut() {
        if let Json::Object(fields) = item {
            for (name, _) in fields {
                if let Some(field) = FIELDS
                    .into_iter()
                    .find(|field| field.eq_ignore_ascii_case(name))
                {
                    *name = field.into();
                }
            }
        }
    }
    LIST.check(&list)
        .map_err(|why| invalid(why.trim().to_owned()))?;
    within_limit(list.items().len())
        .map_err(invalid)
        .map(|()| list.owned())
}
