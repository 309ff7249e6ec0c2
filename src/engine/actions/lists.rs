//! Spread constraints and gates: lists that a rule adds to without repeating them.

use super::pinned;
use crate::document::Json;
use crate::engine::editor::Editor;
use crate::kube::pod::field::PodField;
use crate::policy::action::Then;

/// The pod's own constraint on a topology key stands, whatever its `whenUnsatisfiable`.
pub fn add_spread<'a>(editor: &mut Editor<'_, 'a>, then: &Then, mut wanted: Vec<Json<'a>>) {
    let own = editor.pod().field(PodField::Spread).items();
    wanted.retain(|wanted| {
        own.iter()
            .all(|own| own.text("topologyKey") != wanted.text("topologyKey"))
    });
    for constraint in wanted {
        let narrows = constraint.text("whenUnsatisfiable") == "DoNotSchedule";
        if !(narrows && pinned::is_left_out(editor, then, "a DoNotSchedule spread constraint")) {
            editor.append(PodField::Spread.path(), constraint);
        }
    }
}

/// The API server refuses a gate on a pod that has a node.
pub fn add_gate<'a>(editor: &mut Editor<'_, 'a>, gate: Json<'a>) {
    let pod = editor.pod();
    let name = gate.text("name");
    if pod.node_name().is_some() {
        editor.warn(format_args!(
            "the gate {name} was left out, as the pod has a nodeName"
        ));
    } else if pod
        .field(PodField::Gates)
        .items()
        .iter()
        .all(|own| own.text("name") != name)
    {
        editor.append(PodField::Gates.path(), gate);
    }
}
