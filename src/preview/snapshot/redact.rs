//! Takes out of an object whatever is likely to hold a secret, so that a snapshot can be handed on.

use crate::document::Json;
use crate::kube::meta::metadata::RECEIPT;
use crate::kube::pod::path::PodPath;
use crate::policy::PolicySet;
use crate::policy::condition::Test;

/// Stands for a variable's value.
pub const LEFT_OUT: &str = "(left out)";
/// Lists that are dropped wherever they are: in containers, probes, hooks and a Rollout's analyses.
const DROPPED_LISTS: [&str; 4] = ["args", "command", "httpHeaders", "managedFields"];
/// Parts of the keys under which tools keep a copy of the object, or the command that changed it.
const COPIES: [&str; 3] = ["applied", "original", "change-cause"];

pub fn redact(json: &mut Json) {
    for item in json.items_mut() {
        redact(item);
    }
    let Json::Object(entries) = json else {
        return;
    };
    // A label may have one of these names, and its value is text.
    entries.retain(|(key, value)| {
        !(DROPPED_LISTS.contains(&&**key) && matches!(value, Json::Array(_)))
    });
    for (key, value) in entries {
        match (&**key, &mut *value) {
            ("env", Json::Array(variables)) => {
                for own in variables.iter_mut().filter_map(|it| it.get_mut("value")) {
                    *own = LEFT_OUT.into();
                }
            }
            ("annotations", Json::Object(annotations)) => {
                annotations
                    .retain(|(key, text)| !is_a_copy(key, text.as_str().unwrap_or_default()));
            }
            // It is the end of the container's log.
            ("terminated", state) => _ = state.take("message"),
            // A driver's own settings for a device.
            ("opaque", config) => _ = config.take("parameters"),
            _ => redact(value),
        }
    }
}

/// The first rule with a condition on something that `redact` takes out.
pub fn rule_that_reads_it(set: &PolicySet) -> Option<&str> {
    let is_redacted = |path: &PodPath| {
        let goes_through = |key: &str| path.steps.iter().any(|step| step == key);
        DROPPED_LISTS.iter().any(|list| goes_through(list))
            || (goes_through("env") && !goes_through("name"))
    };
    let reads_it = |test: &Test| matches!(test, Test::Field(path, _) if is_redacted(path));
    let rule = set
        .rules()
        .into_iter()
        .find(|rule| rule.tests().any(reads_it))?;
    Some(&rule.id)
}

/// A receipt names variables, and never has their values.
fn is_a_copy(key: &str, text: &str) -> bool {
    let has_field =
        |field| text.contains(&format!("\"{field}\"")) || text.contains(&format!("{field}:\n"));
    key != RECEIPT
        && (COPIES.iter().any(|part| key.contains(part))
            || ["env", "args", "command"].into_iter().any(has_field))
}
