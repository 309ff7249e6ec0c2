//! Compares the placement of two pods, and takes a policy's edits back out of one.

use std::fmt;

use crate::document::Json;
use crate::kube::field::PodField;
use crate::kube::setting::{self, Setting};

/// A setting that one of two pods has and the other lacks. It displays with `+` or `-` in front.
#[derive(PartialEq)]
pub struct Difference<'p> {
    pub is_added: bool,
    pub setting: Setting<'p>,
}

/// What `old` has that `new` lacks, and then the reverse.
pub fn differences<'p>(old: &'p Json<'p>, new: &'p Json<'p>) -> Vec<Difference<'p>> {
    let (mut removed, mut added) = (Vec::new(), setting::all(new));
    for setting in setting::all(old) {
        match added.iter().position(|other| *other == setting) {
            Some(index) => {
                added.remove(index);
            }
            None => removed.push(setting),
        }
    }
    let mut differences = Vec::new();
    for (is_added, settings) in [(false, removed), (true, added)] {
        for setting in settings {
            // One requirement may go into several terms, and one variable into several containers.
            let difference = Difference { is_added, setting };
            if !differences.contains(&difference) {
                differences.push(difference);
            }
        }
    }
    differences
}

/// A stored pod without what a policy put there: without all that `place` would put back.
/// `with_tags` says whether that can be labels, annotations or variables.
///
/// A value that the owner wrote and the policy also wants cannot be told from the policy's own.
pub fn unplace<E>(
    stored: &Json<'static>,
    with_tags: bool,
    place: impl Fn(Json<'static>) -> Result<Json<'static>, E>,
) -> Result<Json<'static>, E> {
    let without = |removed: &[&Setting]| {
        let mut pod = stored.clone();
        for setting in removed {
            setting.remove_from(&mut pod);
        }
        pod
    };
    let all = setting::all(stored);
    let is_tag = |setting: &Setting| matches!(setting.field, PodField::Tags(_) | PodField::Env);
    // All at once first, since a rule may skip a pod that has any one of its edits.
    let mut removed: Vec<&Setting> = all.iter().filter(|setting| !is_tag(setting)).collect();
    loop {
        let (placed, count) = (place(without(&removed))?, removed.len());
        let restored = setting::all(&placed);
        removed.retain(|setting| restored.contains(setting));
        if removed.len() == count {
            break;
        }
    }
    // Then one by one, since a rule may have matched on a setting that is the owner's.
    for setting in &all {
        if removed.contains(&setting) || (is_tag(setting) && !with_tags) {
            continue;
        }
        removed.push(setting);
        let placed = place(without(&removed))?;
        let restored = setting::all(&placed);
        if !removed.iter().all(|setting| restored.contains(setting)) {
            removed.pop();
        }
    }
    Ok(without(&removed))
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.is_added { '+' } else { '-' };
        write!(
            f,
            "{mark} {}",
            self.setting.to_string().replace('\n', "\\n")
        )
    }
}
