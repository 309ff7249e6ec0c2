//! TaintToleration: the fewer PreferNoSchedule taints a node has that the pod does not tolerate, the better.

pub const WEIGHT: i64 = 3;

pub fn normalize(raw: &mut [i64]) {
    super::node_affinity::normalize(raw);
    for score in raw {
        *score = 100 - *score;
    }
}
