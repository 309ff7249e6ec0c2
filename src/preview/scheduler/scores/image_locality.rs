//! ImageLocality: a node that has the pod's images is better, the more so the larger and the more common they are.

use std::borrow::Cow;

const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_FOR_EACH: i64 = 1000 << 20;

pub fn full_name(image: &str) -> Cow<'_, str> {
    if image.rfind(':') <= image.rfind('/') {
        format!("{image}:latest").into()
    } else {
        image.into()
    }
}

pub fn weight(bytes: i64, nodes_with_it: usize, nodes: usize) -> i64 {
    (bytes as f64 * (nodes_with_it as f64 / nodes as f64)) as i64
}

pub fn score(weights: i64, containers: usize) -> i64 {
    let most = MOST_BYTES_FOR_EACH * containers.max(1) as i64;
    100 * (weights.clamp(LEAST_BYTES, most) - LEAST_BYTES) / (most - LEAST_BYTES)
}
