//! Pods whose node is already chosen. A constraint that the node does not meet would only keep one
//! from running.

use crate::engine::editor::Editor;
use crate::policy::action::Then;

/// Whether `what`, which narrows a pod's nodes, is to be left out.
pub fn is_left_out(editor: &mut Editor, then: &Then, what: &str) -> bool {
    let is_left_out = !then.narrow_pinned && editor.pod().is_pinned();
    if is_left_out {
        editor.note(|| {
            format!("{what} left out: the pod's node is already chosen (see narrowPinned)")
        });
    }
    is_left_out
}
