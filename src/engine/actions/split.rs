//! `split`. The rule only claims the pod. Its pool is settled when every rule has run, since any of
//! them may rule one out.

use super::{split_hazards, tolerations};
use crate::document::{Invalid, Json};
use crate::engine::decision::Splitting;
use crate::engine::editor::Editor;
use crate::engine::fact::Pending;
use crate::engine::refusal::Halt;
use crate::engine::values;
use crate::kube::controller;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::{defaults, setting};
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::policy::split::{SplitPool, floor, label_for, percent};
use crate::policy::templates::template::Template;
use crate::split::{self, FallbackMethod, ResolvedPool, ResolvedSplit};

pub fn claim(editor: &mut Editor, pools: &[SplitPool]) -> Result<(), Halt> {
    if let Some((owner, _)) = editor.edits.split {
        editor.note(format_args!(
            "split left out: rule {} already owns the pod",
            owner.id
        ));
        return Ok(());
    }
    if editor.pod().is_pinned() || NodeConstraints::of(editor.current()).name_one_node() {
        editor.note("split left out: the pod's node is already chosen");
        return Ok(());
    }
    let has_controller = OwnerReference::controller_of(editor.current()).is_some();
    let mut resolved = None;
    let by_toleration = |pool: &SplitPool| pool.falls_back_by(FallbackMethod::Toleration);
    if has_controller || pools.iter().any(by_toleration) {
        resolved = Some(render(editor, pools)?);
    }
    let Some(resolved) = resolved.filter(|it| has_controller || uncounted_pool(it).is_some())
    else {
        editor.note("split left out: the pod has no controller");
        return Ok(());
    };
    if editor.rule.audit {
        let names = Vec::from_iter(pools.iter().map(|pool| &*pool.name)).join(", ");
        editor.warn(format_args!("(audit) would split between {names}"));
    } else {
        editor.edits.split = Some((editor.rule, resolved));
    }
    Ok(())
}

/// Gates the pod, or puts it in a pool. Returns whether it is split.
pub fn settle(editor: &mut Editor, split: &mut ResolvedSplit) -> Result<bool, Pending> {
    if editor.setup.input.splitting == Splitting::Placed {
        return Ok(split_hazards::why_indivisible(editor.context(), &[])?.is_none());
    }
    if let Some(why) = split_hazards::rule_out_by_volumes(editor.context(), split)? {
        editor.warn(format_args!("the pod is not split, as {why}"));
        return Ok(false);
    }
    let open = split.open_to(editor.current());
    if open.is_empty() {
        editor.warn("the pod is not split, as its own constraints rule out every pool");
        return Ok(false);
    }
    if let Some(why) = split_hazards::why_indivisible(editor.context(), &open)? {
        editor.warn(format_args!("the pod is not split, as {why}"));
        return Ok(false);
    }
    for warning in warnings(editor.current(), split, &open) {
        editor.warn(warning);
    }
    let pool = pool_at_admission(editor, split, &open)?;
    for (index, candidate) in split.pools.iter().enumerate() {
        if pool.map_or(open.contains(&index), |pool| pool == index) {
            widen_tolerations(editor, candidate);
        }
    }
    let mut pod = editor.current().owned();
    match pool {
        Some(pool) => pod = split.placed(&pod, pool),
        None => {
            split.add_terms_for_later(&mut pod);
            split::gate(&mut pod, &split.label);
        }
    }
    setting::adopt(&mut editor.edits.draft, &pod);
    Ok(true)
}

/// `None` if the pod has to wait for the controller, which counts its siblings.
fn pool_at_admission(
    editor: &mut Editor,
    split: &ResolvedSplit,
    open: &[usize],
) -> Result<Option<usize>, Pending> {
    let pod = editor.current();
    if let Splitting::Into(name) = editor.setup.input.splitting {
        return Ok(split.find(name).filter(|pool| open.contains(pool)));
    }
    let owner = OwnerReference::controller_of(pod).and_then(|it| it.workload());
    let position = match controller::ordinal_of(pod) {
        Some(ordinal) => Some(ordinal.saturating_sub(first_ordinal(editor)?)),
        // A ReplicaSet's pod waits all the same, for its deletion cost.
        None if owner == Some(WorkloadKind::ReplicaSet) => None,
        None => uncounted_pool(split).map(|_| 0),
    };
    if let Some(position) = position {
        // On a second pass, a pod that has affinity for several pools must not be placed anew among those.
        let own = split::pool_of(pod).and_then(|name| split.find(name));
        let own =
            own.filter(|pool| split.falls_back_by_toleration(*pool) && split.holds(pod, *pool));
        return Ok(own.or_else(|| split.pool_at(pod, position)));
    }
    let has_no_controller = editor.setup.input.splitting == Splitting::FirstPool;
    let first = open.first().copied().filter(|_| has_no_controller);
    if let Some(name) = first.map(|pool| split.name(pool)) {
        let why = "the split's controller is not running, or cannot reach the API server";
        editor.warn(format_args!("the pod goes to {name}, because {why}"));
    }
    Ok(first)
}

/// Nearly every StatefulSet starts at zero, so that is taken if it cannot be read.
fn first_ordinal(editor: &Editor) -> Result<usize, Pending> {
    match editor.context().controller() {
        Ok(controller) => Ok(controller.map_or(0, |it| it.first_ordinal)),
        Err(need @ Pending::Need(_)) => Err(need),
        Err(Pending::Unavailable(_)) => Ok(0),
    }
}

/// A pool that takes every pod, and falls back by toleration, needs neither a count nor a controller.
fn uncounted_pool(split: &ResolvedSplit) -> Option<usize> {
    split
        .sole_pool()
        .filter(|pool| split.falls_back_by_toleration(*pool))
}

fn warnings(pod: &Json, split: &ResolvedSplit, open: &[usize]) -> Vec<String> {
    let mut warnings = Vec::new();
    if open.len() > 1 && uncounted_pool(split).is_none() {
        warnings = split_hazards::warnings(pod);
    }
    if open
        .iter()
        .any(|pool| split.falls_back_by_toleration(*pool))
    {
        warnings.extend(split_hazards::warning_for_toleration(pod));
    }
    warnings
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
    let number = |template: &Option<Template>, parse: fn(&str) -> Result<u64, Invalid>| {
        let Some(template) = template else {
            return Ok(None);
        };
        values::text(editor.context(), template)?
            .map(|text| parse(&text).map_err(Halt::unusable))
            .transpose()
    };
    let mut shares = Vec::new();
    for pool in pools {
        let percent = number(&pool.percent, percent)?;
        shares.push((percent, number(&pool.at_least, floor)?.unwrap_or(0)));
    }
    let mut resolved = ResolvedSplit {
        rule: editor.rule.id.clone(),
        label: label_for(&editor.rule.id),
        pools: Vec::new(),
    };
    let quotas = split::quotas(&shares).map_err(Halt::unusable)?;
    for (pool, quota) in pools.iter().zip(quotas) {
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
            is_out_of_reach: false,
        });
    }
    Ok(resolved)
}
