//! `dedicate`: says whose pod this is, and sends a new one to its owner's nodes.

use super::{selector, tolerations};
use crate::engine::editor::Editor;
use crate::engine::halt::Halt;
use crate::engine::isolation::{Claim, Claims};
use crate::engine::phase::Phase;
use crate::engine::refusal::Refusal;
use crate::engine::values;
use crate::kube::toleration::Toleration;
use crate::policy::action::{Dedicate, OnConflict};

pub fn run<'a>(
    editor: &mut Editor<'_, 'a>,
    dedicate: &'a Dedicate,
    phase: &Phase,
    claims: &mut Claims<'a>,
) -> Result<(), Halt> {
    let (key, rule) = (dedicate.key.as_str(), editor.rule);
    if claims.is_exempt(key, rule.audit) {
        editor.note(|| "dedicate left out: the namespace is exempt".to_owned());
        return Ok(());
    }
    if let Some(claim) = claims.find(key, rule.audit) {
        editor.note(|| {
            format!(
                "dedicate left out: rule {} already owns the pod",
                claim.rule.id
            )
        });
        return Ok(());
    }
    let Some(value) = values::text(editor.evidence(), &dedicate.value)? else {
        return Ok(());
    };
    if phase.places() && dedicate.confines {
        selector::set(
            editor,
            key.into(),
            value.to_string().into(),
            OnConflict::Deny,
        )
        .map_err(|halt| match halt {
            Halt::Deny(refusal) => Halt::Deny(Refusal::ByDedicate(Box::new(refusal))),
            Halt::Pending(_) => halt,
        })?;
    }
    if phase.places() {
        let toleration = Toleration::equal(key, &value, &dedicate.effect);
        tolerations::add(editor, vec![toleration.to_json()]);
    }
    claims.add(Claim {
        key,
        value: value.into_owned(),
        confines: dedicate.confines,
        rule,
    });
    Ok(())
}
