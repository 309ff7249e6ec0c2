//! Variables, in every container and init container.

use std::collections::HashMap;

use crate::document::Json;
use crate::engine::editor::{Editor, Existing};
use crate::engine::refusal::Halt;
use crate::kube::admission::patch::{Segment, child, path};
use crate::kube::pod::accessors::CONTAINER_LISTS;
use crate::policy::action::OnConflict;

/// `wanted` is a list as in a pod, or a map.
pub fn set(editor: &mut Editor, wanted: &Json, on_conflict: OnConflict) -> Result<(), Halt> {
    let listed = wanted.items().iter();
    let listed = listed.map(|it| (it.text("name"), it.text("value")));
    let wanted: Vec<(&str, &str)> = listed.chain(wanted.pairs()).collect();
    // Of two with one name, the last counts.
    let last: HashMap<&str, &str> = wanted.iter().copied().collect();
    for (name, value) in wanted
        .into_iter()
        .filter(|it| last.get(it.0) == Some(&it.1))
    {
        let mut variable = Json::object([("name", name.to_owned().into())]);
        if !value.is_empty() {
            variable.set("value", value.to_owned().into());
        }
        for list in CONTAINER_LISTS {
            for index in 0..editor.pod().spec().get(list).items().len() {
                let container = editor.pod().spec().get(list).items().get(index);
                let container = container.unwrap_or(&Json::Null);
                let (position, mut existing) = find(container.get("env").items(), name, value);
                let mut path = child(path(&["spec", list]), Segment::Index(index));
                path.extend([Segment::Key("env".into()), Segment::Index(position)]);
                let container = container.text("name").to_owned();
                if editor.yields(&container, name) {
                    existing = Existing::Unset;
                }
                editor.set(path, variable.clone(), existing, on_conflict)?;
            }
        }
    }
    Ok(())
}

/// Where the variable is or would go. Of two entries with one name, the last counts.
fn find(env: &[Json], name: &str, value: &str) -> (usize, Existing) {
    let mut numbered = env.iter().enumerate();
    let Some((position, own)) = numbered.rfind(|(_, own)| own.text("name") == name) else {
        return (env.len(), Existing::Unset);
    };
    if own.text("value") == value && own.get("valueFrom").is_null() {
        return (position, Existing::Same);
    }
    // It may be a secret, and a denial is logged.
    (position, Existing::Other("another value".to_owned()))
}
