//! `remove`: takes entries of the selector and tolerations off a new pod.

use std::collections::HashSet;

use crate::document::Json;
use crate::engine::editor::Editor;
use crate::engine::refusal::Halt;
use crate::engine::values;
use crate::kube::admission::patch::{Segment, child, path};
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::action::Remove;

/// A pod chooses how many it has. Past this many, the field is written anew in one operation.
const MAX_OPERATIONS: usize = 64;

pub fn run(editor: &mut Editor, remove: &Remove) -> Result<(), Halt> {
    let keys = values::names(editor.context(), &remove.node_selector)?;
    let mut going = Vec::new();
    for (key, _) in editor.pod().field(PodField::NodeSelector).pairs() {
        if keys.matches(key) && !is_locked(editor, key) {
            going.push(Segment::Key(key.to_owned().into()));
        }
    }
    take_off(editor, PodField::NodeSelector, going);

    let keys = values::names(editor.context(), &remove.tolerations)?;
    let pod = editor.pod();
    let policies = editor.setup.input.policies;
    // Without these a pod is evicted at a node's first hiccup, or cannot get onto its own nodes.
    let is_vital = |toleration: Toleration| {
        let selected = pod.field(PodField::NodeSelector).entry_text(toleration.key);
        pod.gets_from_kubernetes(toleration, policies.default_toleration_seconds)
            || (is_locked(editor, toleration.key) && selected == toleration.only_value())
    };
    let mut going = Vec::new();
    for (index, toleration) in pod.tolerations().enumerate() {
        if keys.names_exactly(toleration.key)
            || (keys.matches(toleration.key) && !is_vital(toleration))
        {
            going.push(Segment::Index(index));
        }
    }
    take_off(editor, PodField::Tolerations, going);
    editor.check_size()
}

/// Whether a rule insists on this entry of the selector.
fn is_locked(editor: &Editor, key: &str) -> bool {
    let entry = Segment::Key(key.to_owned().into());
    editor.is_locked(&child(path(PodField::NodeSelector.path()), entry))
}

/// Removes these keys or indexes from the field. The indexes are in rising order.
pub fn take_off(editor: &mut Editor, field: PodField, going: Vec<Segment<'static>>) {
    let place = path(field.path());
    let own = editor.pod().field(field);
    if going.is_empty() {
        return;
    }
    if going.len() == own.items().len() + own.entries().len() {
        editor.edits.draft.remove(place);
    } else if going.len() <= MAX_OPERATIONS {
        for step in going.into_iter().rev() {
            editor.edits.draft.remove(child(place.clone(), step));
        }
    } else {
        let going: HashSet<Segment> = going.into_iter().collect();
        let mut rest = own.owned();
        if let Json::Object(entries) = &mut rest {
            entries.retain(|(key, _)| !going.contains(&Segment::Key(key.clone())));
        } else if let Json::Array(items) = &mut rest {
            let mut steps = (0..).map(Segment::Index);
            items.retain(|_| steps.next().is_some_and(|step| !going.contains(&step)));
        }
        editor.write(place, rest);
    }
}
