//! Single things: an entry of a map, a name, a spread constraint or a gate.

use std::borrow::Cow;

use crate::document::Json;
use crate::engine::editor::{Editor, Existing};
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::kube::admission::patch::{Segment, child, path};
use crate::kube::meta::metadata::{self, MAX_ANNOTATION_BYTES, RECEIPT};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::DEFAULT_SCHEDULER;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::policy::action::{OnConflict, Then};
use crate::policy::templates::glob::Globs;

/// An entry of `nodeSelector`, `labels` or `annotations`.
pub fn set<'a>(
    editor: &mut Editor<'_, 'a>,
    field: PodField,
    key: Cow<'a, str>,
    value: Json<'a>,
    on_conflict: OnConflict,
) -> Result<(), Halt> {
    if key == RECEIPT && field == PodField::Tags(Tags::Annotations) {
        editor.note(format_args!(
            "{RECEIPT} left out: only podberth itself writes it"
        ));
        return Ok(());
    }
    let own = editor.pod().field(field).entry_text(&key);
    let existing = Existing::compare(own, value.as_str().unwrap_or_default());
    let path = child(path(field.path()), Segment::Key(key));
    editor.set(path, value, existing, on_conflict)?;
    if field == PodField::Tags(Tags::Annotations)
        && metadata::annotation_bytes(editor.current()) > MAX_ANNOTATION_BYTES
    {
        return deny(Refusal::AnnotationsTooLarge);
    }
    Ok(())
}

/// The scheduler, or a class. The names in `unset` count as none.
pub fn set_name<'a>(
    editor: &mut Editor<'_, 'a>,
    field: ScalarField,
    name: Cow<'a, str>,
    on_conflict: OnConflict,
    unset: &Globs,
) -> Result<(), Halt> {
    let own = editor.pod().scalar(field);
    let path = path(PodField::Scalar(field).path());
    // The API server fills in the default scheduler before any webhook sees the pod.
    let is_default = field == ScalarField::Scheduler && own == DEFAULT_SCHEDULER;
    let is_unset = own.is_empty() || is_default || unset.matches(own);
    let existing = if is_unset && !editor.is_locked(&path) {
        Existing::Unset
    } else {
        Existing::compare(Some(own), &name)
    };
    editor.set(path, Json::String(name), existing, on_conflict)
}

/// The pod's own constraint on a topology key stands, whatever its `whenUnsatisfiable`.
pub fn add_spread<'a>(editor: &mut Editor<'_, 'a>, then: &Then, mut wanted: Vec<Json<'a>>) {
    let own = editor.pod().field(PodField::Spread).items();
    let own: Vec<&str> = own.iter().map(|it| it.text("topologyKey")).collect();
    wanted.retain(|it| !own.contains(&it.text("topologyKey")));
    for constraint in wanted {
        let narrows = constraint.text("whenUnsatisfiable") == "DoNotSchedule";
        if !(narrows && editor.is_pinned(then, "a DoNotSchedule spread constraint")) {
            editor.append(PodField::Spread.path(), constraint);
        }
    }
}

/// The API server refuses a gate on a pod that has a node.
pub fn add_gate<'a>(editor: &mut Editor<'_, 'a>, gate: Json<'a>) {
    let pod = editor.pod();
    let name = gate.text("name");
    let own = pod.field(PodField::Gates).items();
    if pod.node_name().is_some() {
        editor.warn(format!(
            "the gate {name} was left out, as the pod has a nodeName"
        ));
    } else if own.iter().all(|own| own.text("name") != name) {
        editor.append(PodField::Gates.path(), gate);
    }
}
