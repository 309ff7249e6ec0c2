//! Compares the placement of two pods.

use std::collections::HashMap;
use std::fmt;

use crate::document::Json;
use crate::kube::field::Layout;
use crate::kube::setting::{self, Identity, Setting};

/// A setting that one of two pods has and the other lacks. It displays with `+` or `-` in front.
pub struct Difference<'p> {
    pub is_added: bool,
    pub setting: Setting<'p>,
}

/// What `old` has that `new` lacks, and then the reverse.
pub fn differences<'p>(old: &'p Json<'p>, new: &'p Json<'p>) -> Vec<Difference<'p>> {
    let (old, new) = (setting::all(old), setting::all(new));
    let mut surplus: HashMap<Identity, isize> = HashMap::new();
    for (settings, step) in [(&old, -1), (&new, 1)] {
        for setting in settings {
            *surplus.entry(setting.identity()).or_default() += step;
        }
    }
    let in_old = setting::identities(&old);
    let mut differences = Vec::new();
    for (is_added, settings) in [(false, old), (true, new)] {
        for setting in settings {
            // One requirement may go into several terms, and one variable into several containers.
            let identity = setting.identity();
            let count = surplus.get(&identity).copied().unwrap_or(0);
            let is_a_copy =
                is_added && setting.place.layout == Layout::Terms && in_old.contains(&identity);
            if count != 0 && (count > 0) == is_added && !is_a_copy {
                surplus.remove(&identity);
                differences.push(Difference { is_added, setting });
            }
        }
    }
    differences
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
