//! `split`. The rule only claims the pod. Its pool is settled when every rule has run, since any of
//! them may rule one out.

use super::{split_hazards, tolerations};
use crate::document::{Invalid, Json};
use crate::engine::decision::Splitting;
use crate::engine::editor::Editor;
use crate::engine::halt::{Halt, Pending};
use crate::engine::refusal::Refusal;
use crate::engine::values;
use crate::kube::controller;
use crate::kube::meta::owner::OwnerReference;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::{defaults, setting};
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::policy::split::{SplitPool, floor, label_for, percent};
use crate::policy::templates::template::Template;
use crate::split::{self, ResolvedPool, ResolvedSplit};

pub fn claim(editor: &mut Editor, pools: &[SplitPool]) -> Result<(), Halt> {
    if let Some((owner, _)) = editor.edits.split {
        editor.note(|| format!("split left out: rule {} already owns the pod", owner.id));
        return Ok(());
    }
    if editor.pod().is_pinned() || NodeConstraints::of(editor.current()).name_one_node() {
        editor.note(|| "split left out: the pod's node is already chosen".to_owned());
        return Ok(());
    }
    if OwnerReference::controller_of(editor.current()).is_none() {
        editor.note(|| "split left out: the pod has no controller".to_owned());
        return Ok(());
    }
    let resolved = render(editor, pools)?;
    if editor.rule.audit {
        let names: Vec<&str> = pools.iter().map(|pool| &*pool.name).collect();
        editor.warn(format_args!(
            "(audit) would split between {}",
            names.join(", ")
        ));
    } else {
        editor.edits.split = Some((editor.rule, resolved));
    }
    Ok(())
}

/// Gates the pod, or puts it in a pool. Returns whether it is split.
pub fn settle(editor: &mut Editor, split: &ResolvedSplit) -> Result<bool, Pending> {
    let open = split.open_to(editor.current());
    let Some(&first) = open.first() else {
        editor.warn("the pod is not split, as its own constraints rule out every pool");
        return Ok(false);
    };
    if let Some(why) = split_hazards::why_indivisible(editor.context(), &open)? {
        editor.warn(format_args!("the pod is not split, as {why}"));
        return Ok(false);
    }
    if open.len() > 1 {
        for warning in split_hazards::warnings(editor.current()) {
            editor.warn(warning);
        }
    }
    let pod = editor.current();
    let pool = match (editor.input.splitting, controller::ordinal_of(pod)) {
        (Splitting::Into(name), _) => split.find(name).filter(|pool| open.contains(pool)),
        (Splitting::Gate | Splitting::FirstPool, Some(ordinal)) => split.pool_at(pod, ordinal),
        (Splitting::Gate, None) => None,
        (Splitting::FirstPool, None) => {
            editor.warn(format_args!(
                "the pod goes to {}, as the loop that splits pods is off or unwell",
                split.name(first)
            ));
            Some(first)
        }
    };
    for (index, candidate) in split.pools.iter().enumerate() {
        if pool.map_or(open.contains(&index), |pool| pool == index) {
            widen_tolerations(editor, candidate);
        }
    }
    let mut pod = editor.current().owned();
    match pool {
        Some(pool) => pod = split.placed(&pod, pool),
        None => split::gate(&mut pod, &split.label),
    }
    setting::adopt(&mut editor.edits.draft, &pod);
    Ok(true)
}

/// Under PodTolerationRestriction, a toleration that covers one of the pod's has to take its place.
/// That can be done only now, and not at the gate.
fn widen_tolerations(editor: &mut Editor, pool: &ResolvedPool) {
    if !defaults::has_tolerations_merged(Pod(editor.edits.original)) {
        return;
    }
    let mut wider = Vec::new();
    for wanted in Pod(&pool.placement).tolerations() {
        if editor.pod().tolerations().any(|own| wanted.covers(own)) {
            wider.push(wanted.to_json());
        }
    }
    tolerations::add(editor, wider);
}

fn render(editor: &Editor, pools: &[SplitPool]) -> Result<ResolvedSplit, Halt> {
    let unusable = |why| Halt::Deny(Refusal::Unusable(why));
    let number = |template: &Option<Template>, parse: fn(&str) -> Result<u64, Invalid>| {
        let Some(template) = template else {
            return Ok(None);
        };
        values::text(editor.context(), template)?
            .map(|text| parse(&text).map_err(unusable))
            .transpose()
    };
    let mut shares = Vec::new();
    for pool in pools {
        shares.push((
            number(&pool.percent, percent)?,
            number(&pool.at_least, floor)?.unwrap_or(0),
        ));
    }
    let mut resolved = ResolvedSplit {
        rule: editor.rule.id.clone(),
        label: label_for(&editor.rule.id),
        pools: Vec::new(),
    };
    for (pool, quota) in pools.iter().zip(split::quotas(&shares).map_err(unusable)?) {
        let mut placement = Json::Null;
        for (field, fragment) in pool.fragments() {
            if let Some(value) = values::json(editor.context(), fragment)? {
                placement.set_at(field.path(), value.owned());
            }
        }
        resolved.pools.push(ResolvedPool {
            name: pool.name.clone(),
            quota,
            placement,
            is_preferred: pool.is_preferred,
            fallback: pool.fallback,
        });
    }
    Ok(resolved)
}
