//! InterPodAffinity: each pod in a node's domain adds the weights of the terms that link it with the new pod.

pub const WEIGHT: i64 = 2;

pub fn normalize(raw: &mut [i64]) {
    let least = raw.iter().copied().min().unwrap_or(0) as f64;
    let range = raw.iter().copied().max().unwrap_or(0) as f64 - least;
    for score in raw {
        *score = if range > 0.0 {
            (100.0 * ((*score as f64 - least) / range)) as i64
        } else {
            0
        };
    }
}
