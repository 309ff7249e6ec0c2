//! Adds tolerations, none twice, and each where it takes effect.

use std::collections::{BTreeMap, HashSet};

use super::remove;
use crate::document::{Invalid, Json, quoted};
use crate::engine::editor::Editor;
use crate::engine::refusal::{Halt, Refusal, deny};
use crate::engine::values;
use crate::kube::admission::patch::{Segment, child, path};
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::defaults;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::toleration::{self, Taint, Toleration};
use crate::policy::action::TolerationRange;

pub fn add<'a>(editor: &mut Editor<'_, 'a>, wanted: Vec<Json<'a>>) {
    let missing = missing(editor.pod(), &wanted);
    if missing.is_empty() {
        return;
    }
    for (index, json) in wanted.into_iter().enumerate() {
        if missing.binary_search(&index).is_err() {
            continue;
        }
        let mut fields = json.into_entries();
        fields.retain(|(_, value)| value.as_str() != Some(""));
        let json = Json::Object(fields);
        let wanted = Toleration::of(&json);
        let seconds = editor.setup.input.policies.default_toleration_seconds;
        let Some(position) = position_for(editor.pod(), wanted, seconds) else {
            editor.edits.left_out_entry = true;
            continue;
        };
        if let Some(why) = why_useless(editor.pod(), wanted, &position) {
            editor.warn(why);
        }
        put(editor, position, json);
    }
    drop_covered(editor);
}

pub fn put<'a>(editor: &mut Editor<'_, 'a>, position: Segment<'a>, toleration: Json<'a>) {
    let place = child(path(PodField::Tolerations.path()), position);
    editor.write(place, toleration);
}

/// Where PodTolerationRestriction runs, takes off each toleration that another covers. Two that the
/// pod came with are not ours to part.
pub fn drop_covered(editor: &mut Editor) {
    let original = Pod(editor.edits.original);
    if !defaults::has_tolerations_merged(original) {
        return;
    }
    let came_with: HashSet<Toleration> = original.tolerations().collect();
    let all: Vec<Toleration> = editor.pod().tolerations().collect();
    let mut new = all.clone();
    new.retain(|it| !came_with.contains(it));
    let mut covered = Vec::new();
    let mut has_left_out_new = false;
    for (index, toleration) in all.iter().enumerate() {
        let is_new = !came_with.contains(toleration);
        let others = if is_new { &all } else { &new };
        if others
            .iter()
            .any(|it| it != toleration && it.covers(*toleration))
        {
            covered.push(Segment::Index(index));
            has_left_out_new |= is_new;
        }
    }
    editor.edits.left_out_entry |= has_left_out_new;
    remove::take_off(editor, PodField::Tolerations, covered);
}

fn why_useless(pod: Pod, wanted: Toleration, position: &Segment) -> Option<String> {
    if !wanted.reaches_effect("NoExecute") {
        return None;
    }
    let mut ahead = pod.tolerations().take(match position {
        Segment::Index(index) => *index,
        Segment::Key(_) | Segment::End => usize::MAX,
    });
    let first = ahead.find(|own| own.hides(wanted))?;
    let hint = if first.is_eviction_delay() && first.seconds.is_some() {
        "; if that is the cluster's default, set defaultTolerationSeconds"
    } else {
        ""
    };
    Some(format!(
        "the toleration {wanted} does not decide eviction, as {first} comes first{hint}"
    ))
}

/// The indexes of those that the pod lacks, in order. Its own are read once, since a pod can make
/// both lists long.
fn missing(pod: Pod, wanted: &[Json]) -> Vec<usize> {
    let mut missing = BTreeMap::new();
    for (index, json) in wanted.iter().enumerate() {
        let toleration = Toleration::of(json).normalised();
        missing.entry(toleration).or_insert(index);
    }
    for own in pod.tolerations() {
        missing.remove(&own.normalised());
    }
    let mut indexes: Vec<usize> = missing.into_values().collect();
    indexes.sort_unstable();
    indexes
}

/// Eviction heeds only the first toleration that matches, so one after the API server's default
/// would do nothing. It takes the default's place.
fn position_for(pod: Pod, wanted: Toleration, default_seconds: i64) -> Option<Segment<'static>> {
    let is_alike = |other: Toleration| other.key == wanted.key && other.effect == wanted.effect;
    let mut defaults = toleration::defaults(default_seconds).into_iter();
    let hides = |it: &Toleration| {
        let (key, value, effect) = (it.key, "", it.effect);
        is_alike(*it) && wanted.tolerates(Taint { key, value, effect })
    };
    let Some(default) = defaults.find(hides) else {
        return Some(Segment::End);
    };
    // If an earlier rule replaced the default, it must not come back on a second pass.
    if wanted == default && pod.tolerations().any(is_alike) {
        return None;
    }
    let position = pod.tolerations().position(|own| own == default);
    Some(position.map_or(Segment::End, Segment::Index))
}

pub fn add_range(editor: &mut Editor, range: &TolerationRange) -> Result<(), Halt> {
    let key = values::text(editor.context(), &range.key)?;
    let down_to = values::text(editor.context(), &range.down_to)?;
    let (Some(key), Some(down_to)) = (key, down_to) else {
        return Ok(());
    };
    let Some(lowest) = down_to.parse().ok().filter(|it: &i64| *it >= range.min) else {
        let why = Invalid(format!("{} is below {}", quoted(&down_to), range.min));
        return deny(Refusal::Unusable(why.of(&range.down_to)));
    };
    if lowest > range.from {
        let from = range.from;
        editor.warn(format!(
            "no {key} taint is tolerated, as {lowest} is above {from}"
        ));
    }
    let mut tolerations = Vec::new();
    for number in (lowest..=range.from).rev() {
        tolerations.push(Toleration::equal(&key, &number.to_string(), &range.effect).to_json());
    }
    add(editor, tolerations);
    Ok(())
}
