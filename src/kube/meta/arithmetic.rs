//! The arithmetic on quantities that only the simulator needs.

use super::quantity::{NANOS_PER_UNIT, Quantity};

impl Quantity {
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn of_count(count: i64) -> Self {
        Self(i128::from(count) * NANOS_PER_UNIT)
    }

    /// How many times `part` goes into it. Nothing goes in any number of times.
    pub fn holds(self, part: Self) -> usize {
        match self.0.max(0).checked_div(part.0) {
            Some(count) => usize::try_from(count).unwrap_or(usize::MAX),
            None => usize::MAX,
        }
    }

    /// In whole steps of one `per_unit`th, rounded up as the scheduler rounds.
    pub fn in_steps(self, per_unit: i128) -> i64 {
        let step = (NANOS_PER_UNIT / per_unit).unsigned_abs();
        i64::try_from(self.0.max(0).unsigned_abs().div_ceil(step)).unwrap_or(i64::MAX)
    }

    pub fn times(self, count: usize) -> Self {
        Self(self.0.saturating_mul(count as i128))
    }

    /// The amount as a floating-point number, which is exact enough for a report.
    pub fn units(self) -> f64 {
        self.0 as f64 / NANOS_PER_UNIT as f64
    }
}
