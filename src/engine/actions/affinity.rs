//! Affinity: required node affinity is ANDed with the pod's, and all else is added unless there.

use crate::document::Json;
use crate::engine::editor::Editor;
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::kube::admission::patch::path;
use crate::kube::pod::field::{Layout, PodField};
use crate::kube::scheduling::affinity::{self, REQUIRED};
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::policy::action::OnConflict;

/// Users confine pods with it, so it is never left out. If that leaves no node, it warns or denies.
pub fn merge<'a>(
    editor: &mut Editor<'_, 'a>,
    wanted: Json<'a>,
    on_conflict: OnConflict,
) -> Result<(), Halt> {
    let before = editor.current().at(&affinity::REQUIRED_TERMS).clone();
    add(editor, wanted)?;
    if *editor.current().at(&affinity::REQUIRED_TERMS) != before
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
    let own = editor
        .current()
        .at(&["spec", "affinity", "nodeAffinity", REQUIRED]);
    let narrowed = if own.is_null() {
        Some(wanted.items().to_vec())
    } else {
        affinity::narrow(own.get("nodeSelectorTerms").items(), wanted.items())
            .map_err(|why| Halt::Deny(Refusal::TooLarge(why)))?
    };
    if let Some(terms) = narrowed {
        editor.write(path(&affinity::REQUIRED_TERMS), Json::Array(terms));
    }
    Ok(())
}
