//! The actions. Each gets an [`Editor`], and knows nothing of the walk.

mod affinity;
mod dedicate;
mod entries;
mod env;
mod in_tree;
mod keptn;
mod remove;
pub mod split;
mod split_hazards;
mod tolerations;

use super::editor::Editor;
use super::refusal::Refusal;
use super::values;
use crate::document::Json;
use crate::engine::refusal::{Halt, deny};
use crate::kube::pod::field::PodField;
use crate::policy::action::{Action, Then};
use crate::policy::templates::fragment::Fragment;

/// Carries out one action of `then`. That it runs at all is the phase's decision.
pub fn run<'a>(
    editor: &mut Editor<'_, 'a>,
    action: &'a Action,
    then: &'a Then,
) -> Result<(), Halt> {
    match action {
        Action::Remove(remove) => remove::run(editor, remove),
        Action::Tolerations(list) => merge(editor, PodField::Tolerations, list, |editor, list| {
            tolerations::add(editor, list.into_items());
            Ok(())
        }),
        Action::TolerationRange(range) => tolerations::add_range(editor, range),
        Action::NodeSelector(_) if editor.is_pinned(then, "nodeSelector") => Ok(()),
        Action::NodeSelector(map) => merge(editor, PodField::NodeSelector, map, |editor, map| {
            for (key, value) in map.into_entries() {
                affinity::select(editor, key, value, then.on_conflict)?;
            }
            Ok(())
        }),
        Action::Tags(tags, map) => merge(editor, PodField::Tags(*tags), map, |editor, map| {
            for (key, value) in map.into_entries() {
                entries::set(editor, PodField::Tags(*tags), key, value, then.on_conflict)?;
            }
            Ok(())
        }),
        Action::Env(env) => merge(editor, PodField::Env, env, |editor, env| {
            env::set(editor, &env, then.on_conflict)
        }),
        Action::Affinity(_) if editor.is_pinned(then, "affinity") => Ok(()),
        Action::Affinity(wanted) => merge(editor, PodField::Affinity, wanted, |editor, wanted| {
            affinity::merge(editor, wanted, then.on_conflict)
        }),
        Action::Spread(list) => merge(editor, PodField::Spread, list, |editor, list| {
            entries::add_spread(editor, then, list.into_items());
            Ok(())
        }),
        Action::Gates(list) => merge(editor, PodField::Gates, list, |editor, list| {
            for gate in list.into_items() {
                entries::add_gate(editor, gate);
            }
            Ok(())
        }),
        Action::Scalar(field, name) => match values::text(editor.context(), name)? {
            Some(name) => {
                entries::set_name(editor, *field, name, then.on_conflict, &then.treat_as_unset)
            }
            None => left_out(editor, PodField::Scalar(*field)),
        },
        Action::Dedicate(settings) => dedicate::run(editor, settings),
        Action::Split(pools) => split::claim(editor, pools),
        Action::Deny(text) => {
            let message = values::message(editor.context(), text)?;
            deny(Refusal::AsTold(message.unwrap_or("denied".to_owned())))
        }
        Action::Warn(text) => {
            if let Some(message) = values::message(editor.context(), text)? {
                editor.warn(message);
            }
            Ok(())
        }
        Action::InTree(plugins) => in_tree::run(editor, plugins),
        Action::Keptn(settings) => keptn::run(editor, settings),
    }
}

/// Fills in the fragment's values, and has `apply` merge it into the pod's field.
fn merge<'e, 'a>(
    editor: &mut Editor<'e, 'a>,
    field: PodField,
    fragment: &'a Fragment,
    apply: impl FnOnce(&mut Editor<'e, 'a>, Json<'a>) -> Result<(), Halt>,
) -> Result<(), Halt> {
    let Some(wanted) = values::json(editor.context(), fragment)? else {
        return left_out(editor, field);
    };
    apply(editor, wanted)?;
    editor.check_size()
}

fn left_out(editor: &mut Editor, field: PodField) -> Result<(), Halt> {
    editor.note(format_args!(
        "{} left out: an optional value is not set",
        field.name()
    ));
    Ok(())
}
