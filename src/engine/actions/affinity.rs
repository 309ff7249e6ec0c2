//! The node selector and affinity. Required node affinity is ANDed with the pod's, and all else is added unless there.

use std::borrow::Cow;

use super::entries;
use crate::document::Json;
use crate::engine::editor::Editor;
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::kube::admission::patch::path;
use crate::kube::pod::field::{Layout, PodField};
use crate::kube::scheduling::affinity::{self, REQUIRED, REQUIRED_TERMS};
use crate::kube::scheduling::constraints::{Contradiction, NodeConstraints};
use crate::policy::action::OnConflict;

/// Users confine pods with it, so it is never left out. If that leaves no node, it warns or denies.
pub fn merge<'a>(
    editor: &mut Editor<'_, 'a>,
    wanted: Json<'a>,
    on_conflict: OnConflict,
) -> Result<(), Halt> {
    let before = editor.current().at(&REQUIRED_TERMS).clone();
    add(editor, wanted)?;
    if *editor.current().at(&REQUIRED_TERMS) != before
        && let Some(why) = NodeConstraints::of(editor.current()).contradiction()
    {
        let refusal = Refusal::NoPossibleNode("this required affinity".to_owned(), why);
        match on_conflict {
            OnConflict::Keep | OnConflict::Override => editor.warn(refusal),
            OnConflict::Deny => return deny(refusal),
        }
    }
    Ok(())
}

fn add<'a>(editor: &mut Editor<'_, 'a>, wanted: Json<'a>) -> Result<(), Halt> {
    let row = PodField::Affinity.row();
    if editor.current().at(row.path).is_null() {
        editor.write(path(row.path), wanted);
        return Ok(());
    }
    for place in row.places {
        let items = wanted.at(place.path.strip_prefix(row.path).unwrap_or_default());
        if place.layout == Layout::Terms {
            narrow(editor, items)?;
            continue;
        }
        for item in items.items() {
            if !affinity::has(editor.current().at(place.path).items(), item) {
                editor.append(place.path, item.clone());
            }
        }
    }
    Ok(())
}

fn narrow<'a>(editor: &mut Editor<'_, 'a>, wanted: &Json<'a>) -> Result<(), Halt> {
    if wanted.is_null() {
        return Ok(());
    }
    let own = editor.current().at(PodField::Affinity.path());
    let own = own.at(&["nodeAffinity", REQUIRED]);
    let narrowed = if own.is_null() {
        Some(wanted.items().to_vec())
    } else {
        affinity::narrow(own.get("nodeSelectorTerms").items(), wanted.items())
            .map_err(|why| Halt::Deny(Refusal::TooLarge(why)))?
    };
    if let Some(terms) = narrowed {
        editor.write(path(&REQUIRED_TERMS), Json::Array(terms));
    }
    Ok(())
}

/// An entry that contradicts the pod's required affinity is a conflict too.
pub fn select<'a>(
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
            let what = format!("nodeSelector {key}={wanted} beside its required affinity");
            let refusal = Refusal::NoPossibleNode(what, why);
            match on_conflict {
                OnConflict::Keep => {
                    editor.note(format_args!("left out: {refusal}"));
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
