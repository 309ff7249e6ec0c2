//! `dedicate`: says whose pod this is, and sends a new one to its owner's nodes.

use super::{affinity, tolerations};
use crate::engine::editor::Editor;
use crate::engine::isolation::Dedication;
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::engine::values;
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::action::{Dedicate, OnConflict};

pub fn run<'a>(editor: &mut Editor<'_, 'a>, dedicate: &'a Dedicate) -> Result<(), Halt> {
    let key = dedicate.key.as_str();
    let rule = editor.rule;
    if editor.dedications.is_exempt(key, rule.audit) {
        editor.note("dedicate left out: the namespace is exempt");
        return Ok(());
    }
    if let Some(dedication) = editor.dedications.find(key, rule.audit) {
        let owner = &dedication.rule.id;
        editor.note(format_args!(
            "dedicate left out: rule {owner} already owns the pod"
        ));
        return Ok(());
    }
    let Some(value) = values::text(editor.context(), &dedicate.value)? else {
        return Ok(());
    };
    if editor.setup.phase.places() {
        if dedicate.confines {
            let label = value.to_string().into();
            match affinity::select(editor, key.into(), label, OnConflict::Deny) {
                Err(Halt::Deny(refusal)) => return deny(Refusal::ByDedicate(Box::new(refusal))),
                other => other?,
            }
        }
        let toleration = Toleration::equal(key, &value, &dedicate.effect);
        tolerations::add(editor, vec![toleration.to_json()]);
    }
    editor.dedications.add(Dedication {
        key,
        value: value.into_owned(),
        confines: dedicate.confines,
        rule,
    });
    Ok(())
}
