//! The node selector. An entry that contradicts the pod's required affinity is a conflict too.

use std::borrow::Cow;

use super::entries;
use crate::document::Json;
use crate::engine::editor::Editor;
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::affinity::REQUIRED_TERMS;
use crate::kube::scheduling::constraints::{Contradiction, NodeConstraints};
use crate::policy::action::OnConflict;

pub fn set<'a>(
    editor: &mut Editor<'_, 'a>,
    key: Cow<'a, str>,
    value: Json<'a>,
    on_conflict: OnConflict,
) -> Result<(), Halt> {
    let wanted = value.as_str().unwrap_or_default();
    let would_write = match editor.pod().field(PodField::NodeSelector).entry_text(&key) {
        Some(own) => own != wanted && on_conflict == OnConflict::Override,
        None => true,
    };
    if would_write && !editor.current().at(&REQUIRED_TERMS).is_null() {
        let mut constraints = NodeConstraints::of(editor.current());
        let was_possible = constraints.contradiction().is_none();
        constraints.select(&key, wanted);
        // A pod that had no node to begin with is not this entry's doing.
        let is_caused_by_it = |why: &Contradiction| {
            was_possible || matches!(why, Contradiction::OnKey(on) if *on == key)
        };
        if let Some(why) = constraints.contradiction().filter(is_caused_by_it) {
            let refusal = Refusal::NoPossibleNode(
                format!("nodeSelector {key}={wanted} beside its required affinity"),
                why,
            );
            match on_conflict {
                OnConflict::Keep => {
                    editor.note(|| format!("left out: {refusal}"));
                    editor.edits.left_out_entry = true;
                    return Ok(());
                }
                OnConflict::Override => editor.warn(refusal),
                OnConflict::Deny => return deny(refusal),
            }
        }
    }
    entries::set(editor, PodField::NodeSelector, key, value, on_conflict)
}
