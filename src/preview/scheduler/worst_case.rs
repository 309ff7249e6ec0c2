//! The fewest of a workload's pods that get a node, whatever its rivals do.
//!
//! Room is taken in both of the measures in `demand`, and the better result counts. For example,
//! a node with 4 CPUs free keeps out a pod of 1 CPU only once others have taken more than 3. Two such
//! nodes are safe for it unless the other new pods ask for more than 6 CPUs together.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::constraint::Constraint;
use super::demand::{Demand, Measure, Room};
use super::filters::node_resources_fit::Requests;
use super::node_set::{NodeId, SharedNodes};
use super::state::{Check, State};

/// Keeps a rounding error from passing for room.
const MARGIN: f64 = 1e-6;

/// Some replicas against their rivals.
pub struct Contest<'c, 'a> {
    pub state: &'c State<'a>,
    pub typical: &'c [f64],
    pub nodes: &'c SharedNodes,
    pub requests: &'c Requests,
    /// If set, the room that pods below it hold counts as free.
    pub priority: Option<i64>,
    pub own: Demand,
    /// The rivals' and the replicas' own.
    pub all: Demand,
    pub checks: &'c [Check<'c, 'a>],
    pub rivals_counted: &'c dyn Fn(&[Check]) -> usize,
}

/// The domains that new pods could close under some checks. The worst case is that the roomiest go first.
struct Closing {
    /// At `n`, the room in the `n` roomiest domains.
    lost: Vec<f64>,
    /// It takes at least this many counted pods to close one.
    pods_each: usize,
    rivals: usize,
    counts_own: bool,
    is_per_node: bool,
}

impl Contest<'_, '_> {
    pub fn total_room(&self) -> Room {
        let mut total = Room::default();
        for node in self.nodes.iter() {
            total.add(self.room_on(node));
        }
        total
    }

    /// For pods that only need room. `placed` is how many found it in one order.
    pub fn safe_in(&self, room: Room, placed: usize) -> usize {
        if !self.has_rivals() {
            return placed;
        }
        let by = |measure: Measure| {
            count_safe(placed, |earlier| {
                self.is_enough(measure, measure.of_room(room), earlier)
            })
        };
        by(Measure::Number).max(by(Measure::Weight))
    }

    /// The room on each node. Nodes that no check can tell apart, such as those of one zone under a spread
    /// by zone, are added up under the first of them.
    pub fn room_by_node(&self) -> Arc<[(NodeId, Room)]> {
        let topologies = || self.checks.iter().map(|check| &check.counter.topology);
        if topologies().any(|topology| topology.is_per_node) {
            let nodes = self.nodes.iter();
            return nodes.map(|node| (node, self.room_on(node))).collect();
        }
        let mut by_domains: HashMap<Vec<Option<NodeId>>, usize> = HashMap::new();
        let mut rooms: Vec<(NodeId, Room)> = Vec::new();
        for node in self.nodes.iter() {
            let domains = topologies().map(|topology| topology.domain(node)).collect();
            let position = *by_domains.entry(domains).or_insert(rooms.len());
            match rooms.get_mut(position) {
                Some((_, room)) => room.add(self.room_on(node)),
                None => rooms.push((node, self.room_on(node))),
            }
        }
        rooms.into()
    }

    pub fn safe_under_constraints(&self, rooms: &[(NodeId, Room)], placed: usize) -> usize {
        let is_contested = self.has_rivals() && rooms.iter().any(|(_, room)| room.is_tight);
        if !is_contested && (self.rivals_counted)(self.checks) == 0 && self.is_order_free() {
            return placed;
        }
        let mut safe = self.safe_anywhere(rooms, placed);
        let first_pods: Vec<&Check> = self
            .checks
            .iter()
            .filter(|check| check.awaits_first_pod())
            .collect();
        match *first_pods {
            [] => {}
            // A rival that the affinity matches could pick a domain that is of no use.
            [check, ..] if (self.rivals_counted)(&[*check]) > 0 => return 0,
            [check] => {
                return safe
                    .min(1)
                    .max(self.safe_in_any_domain(*check, rooms, placed));
            }
            [_, _, ..] => return safe.min(1),
        }
        for check in self.checks {
            if safe < placed && matches!(check.constraint, Constraint::Spread(_)) {
                safe = safe.max(self.safe_in_any_domain(*check, rooms, placed));
            }
        }
        safe
    }

    /// With no rival, the same number run in every order unless two constraints pull against each other.
    fn is_order_free(&self) -> bool {
        let mut excluded = Vec::new();
        let mut spreads = 0;
        for check in self.checks.iter().filter(|check| check.counts_itself) {
            let topology = Arc::as_ptr(&check.counter.topology);
            if check.awaits_first_pod() {
                return false;
            } else if matches!(check.constraint, Constraint::Spread(_)) {
                spreads += 1;
            } else if check.constraint.is_exclusion()
                && !check.counter.topology.is_per_node
                && !excluded.contains(&topology)
            {
                excluded.push(topology);
            }
        }
        excluded.len() + spreads <= 1
    }

    /// By the room on all the nodes that are open now, less the domains that could be closed.
    fn safe_anywhere(&self, rooms: &[(NodeId, Room)], placed: usize) -> usize {
        let open = self.open_nodes(rooms, None);
        // Then the replicas' own room is lost with the domains that they close, and must not count twice.
        let keep_apart = self.checks.iter().any(|check| {
            check.counts_itself
                && check.constraint.is_exclusion()
                && open
                    .iter()
                    .all(|(node, _)| check.counter.topology.domain(*node).is_some())
        });
        let mut safe = 0;
        for measure in Measure::BOTH {
            if safe == placed {
                break;
            }
            let closings = self.closings(&open, None, measure);
            let total: f64 = open.iter().map(|(_, room)| measure.of_room(*room)).sum();
            safe = safe.max(count_safe(placed, |earlier| {
                let lost: f64 = closings.iter().map(|closing| closing.lost(earlier)).sum();
                self.is_enough(measure, total - lost, if keep_apart { 0 } else { earlier })
            }));
        }
        safe
    }

    /// A spread always allows its emptiest domain, and an affinity the one that its first pod picked.
    /// That could be any, so each must have the room.
    fn safe_in_any_domain(&self, check: Check, rooms: &[(NodeId, Room)], placed: usize) -> usize {
        let open = self.open_nodes(rooms, Some(check.id));
        let mut domains: BTreeMap<Option<NodeId>, Room> = BTreeMap::new();
        for (node, room) in &open {
            domains
                .entry(check.counter.topology.domain(*node))
                .or_default()
                .add(*room);
        }
        let of_new_nodes = domains.remove(&None).unwrap_or_default();
        let mut counted_already = None;
        if let Constraint::Spread(spread) = check.constraint {
            if spread.domains.len() < spread.min_domains {
                return 0;
            }
            for domain in spread.domains.iter() {
                domains.entry(Some(domain)).or_default();
            }
            if check.counts_itself {
                counted_already = Some(
                    usize::try_from(check.counter.total()).unwrap_or(0)
                        + (self.rivals_counted)(&[check]),
                );
            }
        }
        let compared = match check.constraint {
            Constraint::Spread(spread) => spread.domains.len().max(1),
            _ => 1,
        };
        let mut safe = 0;
        for measure in Measure::BOTH {
            let closings = self.closings(&open, Some(check.id), measure);
            let is_safe_in = |domain: NodeId, room: Room, earlier: usize| {
                let mut own_here = earlier;
                // The emptiest domain has no more than the average.
                if let Some(counted) = counted_already {
                    let present = usize::try_from(check.counter.in_domain(domain)).unwrap_or(0);
                    let Some(most) = ((counted + earlier) / compared).checked_sub(present) else {
                        return true;
                    };
                    own_here = own_here.min(most);
                }
                let closers = |closing: &Closing| {
                    if closing.is_per_node {
                        own_here
                    } else {
                        earlier
                    }
                };
                let lost: f64 = closings
                    .iter()
                    .map(|closing| closing.lost(closers(closing)))
                    .sum();
                self.is_enough(
                    measure,
                    measure.of_room(room) + measure.of_room(of_new_nodes) - lost,
                    own_here,
                )
            };
            safe = safe.max(count_safe(placed, |earlier| {
                !domains.is_empty()
                    && domains
                        .iter()
                        .all(|(domain, room)| is_safe_in(domain.unwrap_or(0), *room, earlier))
            }));
        }
        safe
    }

    /// Those with room that pass every check now, but for one.
    fn open_nodes(&self, rooms: &[(NodeId, Room)], except: Option<usize>) -> Vec<(NodeId, Room)> {
        let passes = |node| {
            self.checks
                .iter()
                .all(|check| Some(check.id) == except || check.status(node).may_fit())
        };
        rooms
            .iter()
            .filter(|(node, room)| room.pods > 0.0 && passes(*node))
            .copied()
            .collect()
    }

    /// A pod that two exclusions count closes only one domain if they have the same topology.
    fn closings(
        &self,
        open: &[(NodeId, Room)],
        except: Option<usize>,
        measure: Measure,
    ) -> Vec<Closing> {
        let mut groups: Vec<Vec<Check>> = Vec::new();
        for check in self.checks {
            if Some(check.id) == except || matches!(check.constraint, Constraint::Affinity(..)) {
                continue;
            }
            let topology = &check.counter.topology;
            let is_alike = |other: &Check| {
                let other_topology = &other.counter.topology;
                check.constraint.is_exclusion()
                    && other.constraint.is_exclusion()
                    && Arc::ptr_eq(topology, other_topology)
            };
            match groups.iter_mut().find(|group| group.iter().all(is_alike)) {
                Some(group) => group.push(*check),
                None => groups.push(vec![*check]),
            }
        }
        groups
            .iter()
            .filter_map(|checks| self.closing(checks, open, measure))
            .collect()
    }

    fn closing(
        &self,
        checks: &[Check],
        open: &[(NodeId, Room)],
        measure: Measure,
    ) -> Option<Closing> {
        let check = checks.first()?;
        let rivals = (self.rivals_counted)(checks);
        let counts_own = checks.iter().any(|check| check.counts_itself);
        if rivals == 0 && !counts_own {
            return None;
        }
        let mut rooms = vec![0.0; self.state.scheduler.index.nodes.len()];
        let mut fullest = 0;
        for (node, room) in open {
            if let Some(domain) = check.counter.topology.domain(*node)
                && let Some(sum) = rooms.get_mut(domain)
            {
                *sum += measure.of_room(*room);
                fullest = fullest.max(check.counter.in_domain(domain));
            }
        }
        let mut pods_each = 1;
        if let Constraint::Spread(spread) = check.constraint {
            let to_close = spread.most(check.counter) - fullest + i64::from(!counts_own);
            pods_each = usize::try_from(to_close).unwrap_or(1).max(1);
        }
        rooms.retain(|room| *room > 0.0);
        let roomiest_first = |a: &f64, b: &f64| b.total_cmp(a);
        let most_closed = rivals.saturating_add(self.own.pods as usize);
        if most_closed < rooms.len() {
            rooms.select_nth_unstable_by(most_closed, roomiest_first);
            rooms.truncate(most_closed);
        }
        rooms.sort_unstable_by(roomiest_first);
        let mut lost = vec![0.0];
        for room in rooms {
            lost.push(lost.last().unwrap_or(&0.0) + room);
        }
        Some(Closing {
            lost,
            pods_each,
            rivals,
            counts_own,
            is_per_node: check.counter.topology.is_per_node,
        })
    }

    fn room_on(&self, node: NodeId) -> Room {
        let reclaimed = self
            .priority
            .map(|priority| self.state.free_for(node, priority));
        let free = reclaimed.as_deref().unwrap_or(self.state.free(node));
        // This is more than all the new pods together can fill.
        let mut room = Room {
            pods: self.all.pods + 1.0,
            weight: self.all.weight + 1.0,
            is_tight: false,
        };
        for (column, amount) in self.requests {
            let at = |amounts: &[f64]| amounts.get(*column).copied().unwrap_or(0.0);
            let free = free.get(*column).map_or(f64::MAX, |free| *free as f64);
            let slack = free - *amount as f64;
            if slack < 0.0 {
                return Room::default();
            }
            if free < at(&self.all.total) {
                room.pods = room.pods.min((slack / at(&self.all.largest)).floor() + 1.0);
                room.weight = room.weight.min(slack / at(self.typical));
                room.is_tight = true;
            }
        }
        room
    }

    fn has_rivals(&self) -> bool {
        self.all.pods > self.own.pods
    }

    /// Whether this much room outlasts all the rivals and so many of the replicas.
    fn is_enough(&self, measure: Measure, room: f64, earlier: usize) -> bool {
        let own = measure.of_demand(&self.own);
        let taken = measure.of_demand(&self.all) - own + own / self.own.pods * earlier as f64;
        room > taken + MARGIN
    }
}

impl Closing {
    fn lost(&self, own_pods: usize) -> f64 {
        let counted = self.rivals + if self.counts_own { own_pods } else { 0 };
        self.lost
            .get(counted / self.pods_each)
            .or(self.lost.last())
            .copied()
            .unwrap_or(0.0)
    }
}

/// `is_safe` says whether a pod is, after so many earlier ones. Once one is not, no later one is.
fn count_safe(most: usize, is_safe: impl Fn(usize) -> bool) -> usize {
    let mut low = 0;
    let mut high = most;
    while low < high {
        let middle = high - (high - low) / 2;
        if is_safe(middle - 1) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}
