//! Carries out the `keptn` action's plan on the pod.

use super::entries;
use crate::document::Json;
use crate::engine::editor::Editor;
use crate::engine::fact::{FactKey, OwnerKey};
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::keptn::{self, Hold, KeptnSettings, PlanError};
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::policy::action::OnConflict::Override;
use crate::policy::templates::glob::Globs;

pub fn run(editor: &mut Editor, settings: &KeptnSettings) -> Result<(), Halt> {
    let context = editor.context();
    if !keptn::is_enabled(context.namespace()?) {
        editor.note("the namespace has not enabled Keptn");
        return Ok(());
    }
    // A cached parent would give the version from before a rollout.
    let read = |kind, reference: &OwnerReference| {
        context
            .facts
            .meta(FactKey::Current(OwnerKey::as_kind(kind, reference)))
    };
    let plan = match keptn::plan(settings, context.review.namespace(), context.pod(), read) {
        Ok(Some(plan)) => plan,
        Ok(None) => {
            editor.note("Keptn does not manage this pod");
            return Ok(());
        }
        Err(PlanError::Invalid(why)) => return deny(Refusal::Keptn(why)),
        Err(PlanError::Unread(pending)) => return Err(pending.into()),
    };
    let annotations = PodField::Tags(Tags::Annotations);
    for (key, value) in plan.annotations {
        entries::set(editor, annotations, key.into(), value.into(), Override)?;
    }
    match plan.hold {
        Hold::Gate(name) => entries::add_gate(editor, Json::object([("name", name.into())])),
        Hold::Scheduler(name) => {
            let (field, unset) = (ScalarField::Scheduler, Globs::default());
            entries::set_name(editor, field, name.into(), Override, &unset)?;
        }
    }
    editor.edits.effects.extend(plan.effects);
    Ok(())
}
