//! Looks for devices for all of a pod's requests on one node. As in the scheduler, it backtracks, and the first solution wins.

use super::inventory::DeviceId;
use super::requests::{Alternative, Request, Requests};

/// A search that could take more steps on some node is not made. Devices that are alike count as one, so real claims take a few dozen.
const MAX_STEPS: usize = 2000;
const MAX_IN_A_CLAIM: usize = 32;

/// A device, and the position of the claim that gets it.
pub type Allocated = (usize, DeviceId);

/// One node's devices, and the requests that are to be met there.
#[derive(Clone, Copy)]
pub struct Task<'t> {
    pub requests: &'t Requests,
    pub devices: &'t [DeviceId],
    pub is_due: &'t dyn Fn(&Request) -> bool,
    pub is_taken: &'t dyn Fn(DeviceId) -> bool,
}

/// A search so far.
struct Search<'t> {
    task: Task<'t>,
    chosen: Vec<(Allocated, &'t Alternative)>,
    steps: usize,
    /// It passes over every solution, to learn how long any search could be.
    is_exhaustive: bool,
}

impl Task<'_> {
    pub fn solve(self) -> Option<Vec<Allocated>> {
        let mut search = Search::new(self, false);
        search
            .meet(0)
            .then(|| search.chosen.iter().map(|(it, _)| *it).collect())
    }

    /// The usual claim needs only a count.
    pub fn is_solvable(self) -> bool {
        if let [request] = &*self.requests.list
            && let [only] = &*request.alternatives
            && let Some(count @ ..=MAX_IN_A_CLAIM) = only.count
            && only.attributes.is_empty()
        {
            let mut free = self
                .devices
                .iter()
                .filter(|it| only.can_use(**it) && !(self.is_taken)(**it));
            return !(self.is_due)(request) || free.nth(count - 1).is_some();
        }
        Search::new(self, false).meet(0)
    }

    pub fn is_too_large(self) -> bool {
        let mut search = Search::new(self, true);
        search.meet(0);
        search.steps > MAX_STEPS
    }
}

impl<'t> Search<'t> {
    fn new(task: Task<'t>, is_exhaustive: bool) -> Self {
        Self {
            task,
            chosen: Vec::new(),
            steps: 0,
            is_exhaustive,
        }
    }

    /// The request at this position, and all after it.
    fn meet(&mut self, position: usize) -> bool {
        let Task {
            requests,
            devices,
            is_due,
            ..
        } = self.task;
        let mut rest = requests.list.iter().enumerate().skip(position);
        let Some((position, request)) = rest.find(|(_, it)| is_due(it)) else {
            return !self.is_exhaustive;
        };
        let earlier = self
            .chosen
            .iter()
            .filter(|((claim, _), _)| *claim == request.claim)
            .count();
        for alternative in &request.alternatives {
            let selected = || {
                devices
                    .iter()
                    .filter(|it| alternative.selects(**it))
                    .count()
            };
            let count = alternative.count.unwrap_or_else(selected);
            if count > 0
                && count <= MAX_IN_A_CLAIM - earlier
                && self.choose((position, request.claim), alternative, count, devices)
            {
                return true;
            }
        }
        false
    }

    /// So many more devices for one alternative, from among `devices`.
    fn choose(
        &mut self,
        request: (usize, usize),
        alternative: &'t Alternative,
        count: usize,
        devices: &[DeviceId],
    ) -> bool {
        let (position, claim) = request;
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return false;
        }
        if count == 0 {
            return self.meet(position + 1);
        }
        let mut left = devices
            .iter()
            .filter(|it| self.is_open(alternative, **it))
            .count();
        let mut failed_sorts = Vec::new();
        let mut rest = devices;
        while left >= count
            && let Some((device, later)) = rest.split_first()
        {
            rest = later;
            if !self.is_open(alternative, *device) {
                continue;
            }
            left -= 1;
            let sort = self.task.requests.sorts.get(*device);
            if !failed_sorts.contains(&sort) {
                self.chosen.push(((claim, *device), alternative));
                if self.choose(request, alternative, count - 1, later) {
                    return true;
                }
                self.chosen.pop();
                failed_sorts.push(sort);
            }
        }
        false
    }

    fn is_open(&self, alternative: &Alternative, device: DeviceId) -> bool {
        let agrees = |attribute: &usize| {
            let value =
                |device: DeviceId| *self.task.requests.attributes.get(*attribute)?.get(device)?;
            let first = self
                .chosen
                .iter()
                .find(|(_, it)| it.attributes.contains(attribute));
            value(device).is_some()
                && first.is_none_or(|((_, other), _)| value(*other) == value(device))
        };
        alternative.can_use(device)
            && !(self.task.is_taken)(device)
            && self.chosen.iter().all(|((_, other), _)| *other != device)
            && alternative.attributes.iter().all(agrees)
    }
}
