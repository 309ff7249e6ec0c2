//! `split`. The rule only claims the pod. Its pool is settled when every rule has run, since any of
//! them may rule one out.

use crate::document::{Invalid, Json};
use crate::engine::decision::Splitting;
use crate::engine::editor::Editor;
use crate::engine::halt::Halt;
use crate::engine::refusal::Refusal;
use crate::engine::values;
use crate::kube::constraints::NodeConstraints;
use crate::kube::field::PodField;
use crate::kube::owner::OwnerReference;
use crate::kube::{controller, setting};
use crate::policy::split::{SplitPool, floor, label_for, percent};
use crate::policy::template::Template;
use crate::split::{self, Offer, OfferedPool};

pub fn claim(editor: &mut Editor, pools: &[SplitPool]) -> Result<(), Halt> {
    if let Some((owner, _)) = editor.edits.split {
        editor.note(|| format!("split left out: rule {} already owns the pod", owner.id));
        return Ok(());
    }
    if editor.pod().is_pinned() || NodeConstraints::of(editor.current()).name_one_node() {
        editor.note(|| "split left out: the pod's node is already chosen".to_owned());
        return Ok(());
    }
    if !OwnerReference::all_of(editor.current())
        .iter()
        .any(|owner| owner.controller)
    {
        editor.note(|| "split left out: the pod has no controller".to_owned());
        return Ok(());
    }
    let offer = render(editor, pools)?;
    if editor.rule.audit {
        let names: Vec<&str> = pools.iter().map(|pool| &*pool.name).collect();
        editor.warn(format_args!(
            "(audit) would split between {}",
            names.join(", ")
        ));
    } else {
        editor.edits.split = Some((editor.rule, offer));
    }
    Ok(())
}

/// Gates the pod, or puts it in a pool. Returns whether any could take it.
pub fn settle(editor: &mut Editor, offer: &Offer) -> bool {
    let mut pod = editor.current().owned();
    let open = offer.open_to(&pod);
    let Some(&first) = open.first() else {
        editor.warn("the pod is not split, as its own constraints rule out every pool");
        return false;
    };
    let pool = match (editor.question.splitting, controller::ordinal_of(&pod)) {
        (Splitting::Into(name), _) => offer.find(name).filter(|pool| open.contains(pool)),
        (Splitting::Gate | Splitting::FirstPool, Some(ordinal)) => offer.pool_at(&pod, ordinal),
        (Splitting::Gate, None) => None,
        (Splitting::FirstPool, None) => {
            editor.warn(format_args!(
                "the pod goes to {}, as the loop that splits pods is off or unwell",
                offer.name(first)
            ));
            Some(first)
        }
    };
    match pool {
        Some(pool) => pod = offer.placed(&pod, pool),
        None => split::gate(&mut pod, &offer.label),
    }
    setting::adopt(&mut editor.edits.draft, &pod);
    true
}

fn render(editor: &Editor, pools: &[SplitPool]) -> Result<Offer, Halt> {
    let unusable = |why| Halt::Deny(Refusal::Unusable(why));
    let number = |template: &Option<Template>, parse: fn(&str) -> Result<u64, Invalid>| {
        let Some(template) = template else {
            return Ok(None);
        };
        values::text(editor.evidence(), template)?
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
    let mut offer = Offer {
        rule: editor.rule.id.clone(),
        label: label_for(&editor.rule.id),
        pools: Vec::new(),
    };
    for (pool, quota) in pools.iter().zip(split::quotas(&shares).map_err(unusable)?) {
        let mut placement = Json::Null;
        for (field, fragment) in [
            (PodField::NodeSelector, &pool.node_selector),
            (PodField::Tolerations, &pool.tolerations),
            (PodField::Affinity, &pool.affinity),
        ] {
            if let Some(fragment) = fragment
                && let Some(value) = values::json(editor.evidence(), fragment)?
            {
                placement.set_at(field.path(), value.owned());
            }
        }
        offer.pools.push(OfferedPool {
            name: pool.name.clone(),
            quota,
            placement,
            is_preferred: pool.is_preferred,
        });
    }
    Ok(offer)
}
