//! Variables, in every container and init container.

use std::collections::HashMap;

use crate::document::Json;
use crate::engine::editor::{Desired, Editor, Existing};
use crate::engine::refusal::Halt;
use crate::kube::admission::patch::{Segment, path};
use crate::kube::pod::accessors::CONTAINER_LISTS;
use crate::policy::action::OnConflict;

/// `wanted` is a list as in a pod, or a map.
pub fn set(editor: &mut Editor, wanted: &Json, on_conflict: OnConflict) -> Result<(), Halt> {
    let listed = wanted
        .items()
        .iter()
        .map(|variable| (variable.text("name"), variable.text("value")));
    let wanted: Vec<(&str, &str)> = listed.chain(wanted.pairs()).collect();
    // Of two with one name, the last counts.
    let last: HashMap<&str, &str> = wanted.iter().copied().collect();
    for (name, value) in wanted
        .into_iter()
        .filter(|(name, value)| last.get(name) == Some(value))
    {
        let mut variable = Json::object([("name", name.to_owned().into())]);
        if !value.is_empty() {
            variable.set("value", value.to_owned().into());
        }
        for list in CONTAINER_LISTS {
            for index in 0..editor.pod().spec().get(list).items().len() {
                let container = editor.pod().spec().get(list).items().get(index);
                let own = container.map_or(&[][..], |container| container.get("env").items());
                let (position, mut existing) = find(own, name, value);
                let mut path = path(&["spec", list]);
                path.extend([
                    Segment::Index(index),
                    Segment::Key("env".into()),
                    Segment::Index(position),
                ]);
                let container = container
                    .map_or("", |container| container.text("name"))
                    .to_owned();
                if editor.yields(&container, name) {
                    existing = Existing::Unset;
                }
                editor.set(
                    Desired {
                        path,
                        value: variable.clone(),
                        existing,
                    },
                    on_conflict,
                )?;
            }
        }
    }
    Ok(())
}

/// Where the variable is or would go. Of two entries with one name, the last counts.
fn find(env: &[Json], name: &str, value: &str) -> (usize, Existing) {
    let Some((position, own)) = env
        .iter()
        .enumerate()
        .rfind(|(_, own)| own.text("name") == name)
    else {
        return (env.len(), Existing::Unset);
    };
    if own.text("value") == value && own.get("valueFrom").is_null() {
        return (position, Existing::Same);
    }
    // It may be a secret, and a denial is logged.
    (position, Existing::Other("another value".to_owned()))
}
