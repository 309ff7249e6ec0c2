//! NodeAffinity: the weights of the preferred terms that a node matches, against the best node's.

pub const WEIGHT: i64 = 2;

pub fn normalize(raw: &mut [i64]) {
    let most = raw.iter().copied().max().unwrap_or(0);
    for score in raw {
        *score = (100 * *score).checked_div(most).unwrap_or(0);
    }
}
