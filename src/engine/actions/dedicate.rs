//! `dedicate`: says whose pod this is, and sends a new one to its owner's nodes.

use super::{selector, tolerations};
use crate::engine::editor::Editor;
use crate::engine::isolation::{Dedication, Dedications};
use crate::engine::phase::Phase;
use crate::engine::refusal::{Halt, Refusal};
use crate::engine::values;
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::action::{Dedicate, OnConflict};

pub fn run<'a>(
    editor: &mut Editor<'_, 'a>,
    dedicate: &'a Dedicate,
    phase: &Phase,
    dedications: &mut Dedications<'a>,
) -> Result<(), Halt> {
    let key = dedicate.key.as_str();
    let rule = editor.rule;
    if dedications.is_exempt(key, rule.audit) {
        editor.note(|| "dedicate left out: the namespace is exempt".to_owned());
        return Ok(());
    }
    if let Some(dedication) = dedications.find(key, rule.audit) {
        editor.note(|| {
            format!(
                "dedicate left out: rule {} already owns the pod",
                dedication.rule.id
            )
        });
        return Ok(());
    }
    let Some(value) = values::text(editor.context(), &dedicate.value)? else {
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
    dedications.add(Dedication {
        key,
        value: value.into_owned(),
        confines: dedicate.confines,
        rule,
    });
    Ok(())
}
