//! `inTree`: PodNodeSelector, PodTolerationRestriction and ExtendedResourceToleration, in the API
//! server's order.

use std::collections::BTreeMap;

use super::{entries, tolerations};
use crate::document::{Invalid, Json, View, invalid, is_not, require};
use crate::engine::editor::Editor;
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::kube::admission::patch::Segment;
use crate::kube::meta::selector::Tags;
use crate::kube::meta::syntax;
use crate::kube::pod::field::PodField;
use crate::kube::pod::resources;
use crate::kube::scheduling::toleration::{
    self, DAEMON, HOST_NETWORK_DAEMON, MEMORY_PRESSURE, Toleration,
};
use crate::policy::action::{ALLOW_LIST, DEFAULT_TOLERATIONS, InTree, OnConflict};

/// In one annotation, and of one pod's extended resources. A tenant chooses these, and each is work
/// for us.
const MAX_ENTRIES: usize = 256;

pub fn run(editor: &mut Editor, plugins: &InTree) -> Result<(), Halt> {
    let review = editor.context().review;
    if !review.is_for_pods() {
        return Ok(());
    }
    if plugins.node_selector && review.creates_pod() {
        select_nodes(editor, &plugins.selector_annotation)?;
    }
    if plugins.toleration_restriction && editor.setup.phase.places() {
        add_default_tolerations(editor)?;
    }
    if plugins.extended_resources && editor.setup.phase.places() {
        tolerate_extended_resources(editor)?;
    }
    if plugins.toleration_restriction {
        check_allow_list(editor, plugins)?;
    }
    Ok(())
}

fn select_nodes(editor: &mut Editor, source: &str) -> Result<(), Halt> {
    let text = annotation(editor, source)?;
    let selector = parse_selector(&text).map_err(unusable(source))?;
    for (key, value) in selector {
        let (key, wanted) = (key.to_owned(), value.to_owned());
        let field = PodField::NodeSelector;
        if let Some(own) = editor.pod().field(field).get(&key).as_str()
            && own != wanted
        {
            let own = own.to_owned();
            return deny(Refusal::SelectorAgainstNamespace { key, own, wanted });
        }
        if editor.setup.phase.places() {
            entries::set(editor, field, key.into(), wanted.into(), OnConflict::Deny)?;
        }
    }
    Ok(())
}

fn add_default_tolerations(editor: &mut Editor) -> Result<(), Halt> {
    let defaults = listed_tolerations(editor, DEFAULT_TOLERATIONS)?;
    let mut wanted: Vec<Toleration> = defaults.items().iter().map(Toleration::of).collect();
    if !resources::is_best_effort(editor.pod()) {
        wanted.push(MEMORY_PRESSURE);
    }
    for &toleration in &wanted {
        let pod = editor.pod();
        let others = wanted.iter().copied().filter(|other| *other != toleration);
        if pod
            .tolerations()
            .chain(others)
            .any(|it| it.covers(toleration))
        {
            continue;
        }
        toleration
            .validate()
            .map_err(unusable(DEFAULT_TOLERATIONS))?;
        // The plugin drops what the new one covers. That matters only for a time limit, which would
        // come first.
        let is_covered = |own: Toleration| own.seconds.is_some() && toleration.covers(own);
        let covered = pod.tolerations().position(is_covered);
        let position = covered.map_or(Segment::End, Segment::Index);
        tolerations::put(editor, position, toleration.to_json());
    }
    tolerations::drop_covered(editor);
    Ok(())
}

fn tolerate_extended_resources(editor: &mut Editor) -> Result<(), Halt> {
    let names = resources::extended(editor.pod());
    within_limit(names.len())
        .map_err(|why| Halt::unusable(why.of("the pod's list of extended resources")))?;
    let tolerate = |name| Toleration::exists(name, "NoSchedule").to_json();
    let wanted = names.into_iter().map(tolerate).collect();
    tolerations::add(editor, wanted);
    Ok(())
}

fn check_allow_list(editor: &Editor, plugins: &InTree) -> Result<(), Halt> {
    let is_daemon = editor.pod().is_daemon();
    let is_built_in = |toleration: Toleration| {
        toleration::defaults(editor.setup.input.policies.default_toleration_seconds)
            .iter()
            .chain([&MEMORY_PRESSURE])
            .any(|built_in| built_in.covers(toleration))
            || (is_daemon && (DAEMON.contains(&toleration) || toleration == HOST_NETWORK_DAEMON))
    };
    // A namespace that does not exist denies, even if there is nothing to judge.
    editor.context().namespace()?;
    let mut judged = editor
        .setup
        .phase
        .new_tolerations(editor.context().review, editor.pod());
    if plugins.allow_built_in {
        judged.retain(|toleration| !is_built_in(*toleration));
    }
    if judged.is_empty() {
        return Ok(());
    }
    let list = listed_tolerations(editor, ALLOW_LIST)?;
    let allowed: Vec<Toleration> = list.items().iter().map(Toleration::of).collect();
    for toleration in judged {
        if !allowed.is_empty() && !allowed.iter().any(|allowed| allowed.covers(toleration)) {
            return deny(Refusal::TolerationNotAllowed(toleration.to_string()));
        }
    }
    Ok(())
}

/// An annotation of the namespace. Empty if it is not set.
fn annotation(editor: &Editor, key: &str) -> Result<String, Halt> {
    let namespace = editor.context().namespace()?;
    let text = namespace.tag(Tags::Annotations, key);
    Ok(text.unwrap_or_default().to_owned())
}

fn unusable(annotation: &str) -> impl Fn(Invalid) -> Halt {
    move |why| Halt::unusable(why.of(format_args!("the namespace's {annotation}")))
}

fn listed_tolerations(editor: &Editor, key: &str) -> Result<Json<'static>, Halt> {
    let what = format!("{key} is not a JSON list of tolerations");
    parse_tolerations(&annotation(editor, key)?).map_err(unusable(&what))
}

/// Only `key=value` pairs: the plugin takes no other operator.
fn parse_selector(text: &str) -> Result<BTreeMap<&str, &str>, Invalid> {
    let mut selector = BTreeMap::new();
    if text.is_empty() {
        return Ok(selector);
    }
    within_limit(text.split(',').count())?;
    for pair in text.split(',') {
        let (key, value) = pair
            .split_once('=')
            .ok_or_else(|| is_not(pair, "key=value"))?;
        let (key, value) = (key.trim(), value.trim());
        syntax::label_key(key)?;
        syntax::label_value(value)?;
        selector.insert(key, value);
    }
    Ok(selector)
}

/// A JSON list, read as Go does: field names in any case.
fn parse_tolerations(text: &str) -> Result<Json<'static>, Invalid> {
    const FIELDS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
    if text.is_empty() {
        return Ok(Json::Null);
    }
    let mut list = View::Whole
        .read(text)
        .map_err(|error| Invalid(error.to_string()))?;
    for item in list.items_mut() {
        let Json::Object(fields) = item else { continue };
        for (name, _) in fields {
            if let Some(field) = FIELDS.into_iter().find(|it| it.eq_ignore_ascii_case(name)) {
                *name = field.into();
            }
        }
    }
    if let Err(Invalid(why)) = View::list(Toleration::view()).check(&list) {
        return invalid(why.trim());
    }
    within_limit(list.items().len())?;
    Ok(list.owned())
}

fn within_limit(entries: usize) -> Result<(), Invalid> {
    require(entries <= MAX_ENTRIES, || {
        format!("it has {entries} entries, and the limit is {MAX_ENTRIES}")
    })
}
