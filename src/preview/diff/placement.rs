//! Compares the placement of two pods.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::document::Json;
use crate::kube::pod::field::{Layout, PLACES, Place};
use crate::kube::pod::setting::{self, Identity, Setting};

/// A setting that one of two pods has and the other lacks. It displays with `+` or `-` in front.
pub struct Difference<'p> {
    pub is_added: bool,
    pub setting: Setting<'p>,
    pub identity: Identity,
}

/// What `old` has that `new` lacks, and then the reverse.
pub fn differences<'p>(old: &'p Json<'p>, new: &'p Json<'p>) -> Vec<Difference<'p>> {
    let mut old = setting::all(old);
    let mut new = setting::all(new);
    for (_, place) in &*PLACES {
        if place.layout != Layout::Terms {
            drop_common_start(&mut old, &mut new, place);
        }
    }
    let old = identified(old);
    let new = identified(new);
    let mut surplus: HashMap<&Identity, isize> = HashMap::new();
    for (settings, step) in [(&old, -1), (&new, 1)] {
        for (identity, _) in settings {
            *surplus.entry(identity).or_default() += step;
        }
    }
    let in_old: HashSet<&Identity> = old.iter().map(|(identity, _)| identity).collect();
    let mut differences = Vec::new();
    for (is_added, settings) in [(false, &old), (true, &new)] {
        for (identity, setting) in settings {
            // One requirement may go into several terms, and one variable into several containers.
            let count = surplus.get(identity).copied().unwrap_or(0);
            let is_a_copy =
                is_added && setting.place.layout == Layout::Terms && in_old.contains(identity);
            if count != 0 && (count > 0) == is_added && !is_a_copy {
                surplus.remove(identity);
                differences.push(Difference {
                    is_added,
                    setting: setting.clone(),
                    identity: identity.clone(),
                });
            }
        }
    }
    differences
}

/// A place mostly starts with the same to the letter, which is quicker to see than what each setting means.
fn drop_common_start<'p>(old: &mut Vec<Setting<'p>>, new: &mut Vec<Setting<'p>>, place: &Place) {
    let is_there = |setting: &Setting| setting.place.name == place.name;
    let [in_old, in_new] = [&*old, &*new].map(|all| all.iter().filter(|it| is_there(it)));
    let common = in_old
        .zip(in_new)
        .take_while(|(a, b)| a.key == b.key && a.value == b.value)
        .count();
    for settings in [old, new] {
        let mut left = common;
        settings.retain(|setting| {
            let goes = left > 0 && is_there(setting);
            left -= usize::from(goes);
            !goes
        });
    }
}

fn identified(settings: Vec<Setting>) -> Vec<(Identity, Setting)> {
    settings.into_iter().map(|it| (it.identity(), it)).collect()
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
