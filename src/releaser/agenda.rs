//! All that admission and the loop share: where to look next, and whether the loop is well.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::system::sync::Monitor;
use crate::telemetry::metrics;

/// A pod is stored only after its admission, so a namespace is looked at a little later, and then at
/// growing intervals for as long as an admission can take.
const FIRST_LOOK: Duration = Duration::from_millis(30);
const LONGEST_ADMISSION: Duration = Duration::from_secs(35);
/// By then, all but a very slow admission has ended.
const USUAL_ADMISSION: Duration = Duration::from_millis(500);
/// For this long the loop may fail or hang, before pods stop being gated.
const GRACE: Duration = Duration::from_secs(10);
/// Reviews can name any namespace. The sweep finds what is left out.
const MAX_NAMESPACES: usize = 10_000;

/// One replica's.
#[derive(Default)]
pub struct Agenda(Monitor<Visits>);

/// What the monitor guards.
#[derive(Default)]
struct Visits {
    by_namespace: HashMap<String, Appointment>,
    /// `None` before the first success, and without the rights.
    last_well: Option<Instant>,
}

/// When to look at a namespace.
struct Appointment {
    due: Instant,
    /// When a pod was last gated there.
    woken: Instant,
    looked: Option<Instant>,
}

impl Agenda {
    /// Whether a pod that is gated now can be expected to be released.
    pub fn is_well(&self) -> bool {
        let mut last_well = None;
        self.0.change(|entries| last_well = entries.last_well);
        last_well.is_some_and(|at| at.elapsed() < GRACE)
    }

    pub(super) fn set_well(&self, is_well: bool) {
        self.0
            .change(|entries| entries.last_well = is_well.then(Instant::now));
    }

    pub fn report(&self) {
        metrics::SPLIT_READY.set(&[], f64::from(self.is_well()));
    }

    pub fn wake(&self, namespace: &str) {
        let now = Instant::now();
        self.0.update(|Visits { by_namespace, .. }| {
            if let Some(appointment) = by_namespace.get_mut(namespace) {
                appointment.due = appointment.due.min(now + FIRST_LOOK);
                appointment.woken = now;
            } else if by_namespace.len() < MAX_NAMESPACES {
                by_namespace.insert(
                    namespace.to_owned(),
                    Appointment {
                        due: now + FIRST_LOOK,
                        woken: now,
                        looked: None,
                    },
                );
            }
        });
    }

    /// For a namespace where work is left.
    pub(super) fn look_again(&self, namespace: &str, after: Duration) {
        let now = Instant::now();
        self.0.change(|entries| {
            let long_ago = now.checked_sub(LONGEST_ADMISSION).unwrap_or(now);
            let fresh = Appointment {
                due: now,
                woken: long_ago,
                looked: Some(now),
            };
            entries
                .by_namespace
                .entry(namespace.to_owned())
                .or_insert(fresh)
                .due = now + after;
        });
    }

    /// The namespace that is most overdue. Otherwise it waits, for a second at most.
    pub(super) fn next(&self) -> Option<String> {
        let first_due = |entries: &Visits| entries.by_namespace.values().map(|it| it.due).min();
        let mut due = None;
        self.0.change(|entries| due = first_due(entries));
        let tick = Instant::now() + Duration::from_secs(1);
        self.0.wait(
            due.map_or(tick, |due| due.min(tick)),
            usize::MAX,
            |entries| (first_due(entries) != due).then_some(()),
        );
        let mut found = None;
        self.0.update(|entries| found = entries.take_due());
        found
    }

    /// Before the process exits: what this replica gated should not have to wait for another's sweep.
    pub fn flush(&self, patience: Duration) {
        self.0
            .wait(Instant::now() + patience, usize::MAX, |entries| {
                let is_done =
                    |it: &Appointment| it.looked.is_some_and(|at| at > it.woken + USUAL_ADMISSION);
                entries.by_namespace.values().all(is_done).then_some(())
            });
    }
}

impl Visits {
    fn take_due(&mut self) -> Option<String> {
        let now = Instant::now();
        let (namespace, appointment) = self
            .by_namespace
            .iter_mut()
            .filter(|(_, it)| it.due <= now)
            .min_by_key(|(_, it)| it.due)?;
        let (namespace, waited) = (namespace.clone(), appointment.woken.elapsed());
        (appointment.due, appointment.looked) = (now + waited.max(FIRST_LOOK), Some(now));
        if waited > LONGEST_ADMISSION / 2 {
            self.by_namespace.remove(&namespace);
        }
        Some(namespace)
    }
}
