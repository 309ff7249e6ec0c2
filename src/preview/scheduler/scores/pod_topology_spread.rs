//! PodTopologySpread: the fewer matching pods a node's domains have, the better.

pub const WEIGHT: i64 = 2;
/// The raw score of a node that lacks one of the keys.
pub const IGNORED: i64 = -1;

/// A pod counts for more where there are more domains to choose from.
pub fn weight_of_a_pod(domains: usize) -> f64 {
    (domains as f64 + 2.0).ln()
}

pub fn raw(pods: i64, weight_of_a_pod: f64, max_skew: i64) -> f64 {
    pods as f64 * weight_of_a_pod + (max_skew - 1) as f64
}

pub fn normalize(raw: &mut [i64]) {
    let counted = || raw.iter().copied().filter(|it| *it != IGNORED);
    let (least, most) = (counted().min().unwrap_or(0), counted().max().unwrap_or(0));
    for score in raw {
        *score = match *score {
            IGNORED => 0,
            own if own == least => 100,
            own => (most - own + least).saturating_mul(100) / most,
        };
    }
}
