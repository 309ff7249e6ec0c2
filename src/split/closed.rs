//! Which pools are closed to which ReplicaSets, as the ConfigMap of `--split-fallback` stores it.
//!
//! Without this memory, the pod that replaces a late one would be sent to the same full pool. Tenants
//! cause the entries, so they are capped, and they expire.

use serde::{Deserialize, Serialize};

use crate::document::{Invalid, require};

/// The ConfigMap's key that holds the record.
pub const CLOSED_KEY: &str = "closed.json";
const VERSION: u64 = 1;
/// In seconds. A pool is closed twice as long each time that it is found full again.
const FIRST_CLOSURE: u64 = 5 * 60;
const LONGEST_CLOSURE: u64 = 30 * 60;
/// A closure has at least this long left when a pod is deleted, so that the replacement meets it.
const MARGIN: u64 = 60;
/// A pool that is opened must be open by every replica's clock.
const CLOCK_SKEW: u64 = 5;
/// An entry is under 300 bytes, and a ConfigMap holds a megabyte.
const MAX_CLOSURES: usize = 3000;
const MAX_IN_NAMESPACE: usize = 100;

/// Every pool that is closed, for every controller.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ClosedPools {
    v: u64,
    #[serde(default)]
    closed: Vec<ClosedPool>,
}

/// One pool, for one ReplicaSet. Times are in seconds since 1970.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ClosedPool {
    namespace: String,
    /// The uid of the pods' controller.
    owner: String,
    pool: String,
    since: u64,
    until: u64,
    /// How often it has been closed again soon after it opened.
    repeats: u32,
}

/// A ReplicaSet's namespace and uid, and a pool's name.
#[derive(Clone, Copy)]
pub struct PoolKey<'k> {
    pub namespace: &'k str,
    pub owner: &'k str,
    pub pool: &'k str,
}

impl Default for ClosedPools {
    fn default() -> Self {
        Self {
            v: VERSION,
            closed: Vec::new(),
        }
    }
}

impl ClosedPools {
    /// A later release's record is an error, so that it is never overwritten. A damaged one is begun anew.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let version = serde_json::from_str::<serde_json::Value>(text)
            .ok()
            .and_then(|it| it.get("v")?.as_u64());
        require(version <= Some(VERSION), || {
            format!("{CLOSED_KEY} is from a later release of podberth")
        })?;
        Ok(serde_json::from_str(text).unwrap_or_default())
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// When it was closed, if it is closed now.
    pub fn closed_since(&self, key: PoolKey, now: u64) -> Option<u64> {
        self.closed
            .iter()
            .find(|it| it.is(key) && it.until > now)
            .map(|it| it.since)
    }

    /// How often it has been found full again, soon after it opened.
    pub fn repeats(&self, key: PoolKey) -> u32 {
        self.closed
            .iter()
            .find(|it| it.is(key))
            .map_or(0, |it| it.repeats)
    }

    /// `later_waits` is how long a pod can wait in the pools after this one, which the closure must
    /// outlast. It changes nothing if the pool is closed for long enough already.
    pub fn close(&mut self, key: PoolKey, now: u64, later_waits: u64) -> Result<(), Invalid> {
        if self.keep_closed(key, now) {
            return Ok(());
        }
        self.closed
            .retain(|it| it.until.saturating_add(LONGEST_CLOSURE) > now);
        let repeats = self
            .closed
            .iter()
            .find(|it| it.is(key))
            .map_or(0, |it| it.repeats.saturating_add(1));
        self.closed.retain(|it| !it.is(key));
        if !self.has_room_in(key.namespace) {
            self.closed.retain(|it| it.until > now);
        }
        require(self.has_room_in(key.namespace), || {
            "too many pools are closed already".to_owned()
        })?;
        let length = FIRST_CLOSURE
            .saturating_mul(2_u64.saturating_pow(repeats))
            .min(LONGEST_CLOSURE);
        self.closed.push(ClosedPool {
            namespace: key.namespace.to_owned(),
            owner: key.owner.to_owned(),
            pool: key.pool.to_owned(),
            since: now,
            until: now + length.max(later_waits + 2 * MARGIN),
            repeats,
        });
        Ok(())
    }

    /// Sees that a closure is not about to end. Returns whether the pool is closed.
    pub fn keep_closed(&mut self, key: PoolKey, now: u64) -> bool {
        let Some(closure) = self
            .closed
            .iter_mut()
            .find(|it| it.is(key) && it.until > now)
        else {
            return false;
        };
        if closure.until < now + MARGIN {
            closure.until = now + 2 * MARGIN;
        }
        true
    }

    /// Ends a closure early. If the pool is found full again, that counts as a repeat.
    pub fn expire(&mut self, key: PoolKey, now: u64) {
        for closure in self.closed.iter_mut().filter(|it| it.is(key)) {
            closure.until = closure.until.min(now.saturating_sub(CLOCK_SKEW));
        }
    }

    /// For a pool that is known to have room.
    #[cfg(feature = "commands")]
    pub fn reopen(&mut self, key: PoolKey) {
        self.closed.retain(|it| !it.is(key));
    }

    fn has_room_in(&self, namespace: &str) -> bool {
        self.closed.len() < MAX_CLOSURES
            && self
                .closed
                .iter()
                .filter(|it| it.namespace == namespace)
                .count()
                < MAX_IN_NAMESPACE
    }
}

impl ClosedPool {
    fn is(&self, key: PoolKey) -> bool {
        self.owner == key.owner && self.pool == key.pool && self.namespace == key.namespace
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPOT: PoolKey = PoolKey {
        namespace: "shop",
        owner: "u",
        pool: "spot",
    };

    fn open_at(record: &ClosedPools, from: u64) -> u64 {
        (from..)
            .find(|now| record.closed_since(SPOT, *now).is_none())
            .unwrap()
    }

    #[test]
    fn a_released_record_is_read_whole() {
        let text = include_str!("../../testdata/released/0.3.0/closed.json");
        let record = ClosedPools::parse(text).unwrap();
        let owner = "7f3c2a1e-5b0d-4c8e-9a41-0d2f6b7c8e91";
        assert_eq!(
            record.closed_since(PoolKey { owner, ..SPOT }, 1_798_502_500),
            Some(1_798_502_400)
        );
        assert_eq!(record.text(), text);
    }

    #[test]
    fn a_pool_is_closed_twice_as_long_each_time_and_is_then_forgotten() {
        let mut record = ClosedPools::default();
        let mut now = 1000;
        for minutes in [5, 10, 20, 30, 30] {
            record.close(SPOT, now, 0).unwrap();
            assert_eq!(open_at(&record, now) - now, minutes * 60);
            now += minutes * 60 + 10;
        }
        now += LONGEST_CLOSURE;
        record.close(SPOT, now, 0).unwrap();
        assert_eq!(open_at(&record, now) - now, FIRST_CLOSURE);
        assert_eq!(
            record.closed_since(
                PoolKey {
                    namespace: "other",
                    ..SPOT
                },
                now
            ),
            None
        );
    }

    #[test]
    fn a_closure_outlasts_later_waits_and_the_last_deletion() {
        let mut record = ClosedPools::default();
        record.close(SPOT, 0, 900).unwrap();
        let unchanged = record.clone();
        record.close(SPOT, 500, 900).unwrap();
        assert!(record == unchanged && open_at(&record, 0) == 1020);
        record.close(SPOT, 1010, 900).unwrap();
        assert_eq!(
            (record.closed_since(SPOT, 1100), open_at(&record, 0)),
            (Some(0), 1130)
        );
    }

    #[test]
    fn one_namespace_cannot_fill_the_record() {
        let mut record = ClosedPools::default();
        let mut close = |number: usize, now| {
            record.close(
                PoolKey {
                    owner: &number.to_string(),
                    ..SPOT
                },
                now,
                0,
            )
        };
        assert_eq!(
            (0..500).filter(|number| close(*number, 0).is_ok()).count(),
            MAX_IN_NAMESPACE
        );
        assert!(close(500, FIRST_CLOSURE).is_ok());
        assert!(
            record
                .close(
                    PoolKey {
                        namespace: "other",
                        ..SPOT
                    },
                    0,
                    0
                )
                .is_ok()
        );
    }

    #[test]
    fn the_stored_form_is_fixed_and_a_later_one_is_refused() {
        let stored = r#"{"v":1,"closed":[{"namespace":"shop","owner":"u","pool":"spot","since":7,"until":307,"repeats":0}]}"#;
        let mut record = ClosedPools::default();
        record.close(SPOT, 7, 0).unwrap();
        assert_eq!(record.text(), stored);
        assert!(ClosedPools::parse(stored) == Ok(record));
        assert!(ClosedPools::parse(r#"{"v":2,"closed":{}}"#).is_err());
        for damaged in ["", "{", r#"{"v":1,"closed":7}"#] {
            assert!(ClosedPools::parse(damaged) == Ok(ClosedPools::default()));
        }
    }
}
