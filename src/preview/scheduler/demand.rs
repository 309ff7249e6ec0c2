//! What new pods ask for, and the room that nodes have for it, in two measures.
//!
//! By number, every pod is taken to be as large as the largest. By weight, each pod counts for its largest
//! share of a typical node.

use super::filters::node_resources_fit::{Requests, UNLIMITED};
use super::node_index::NodeIndex;

/// What some pods ask for together.
#[derive(Clone, Default)]
pub struct Demand {
    pub pods: f64,
    pub weight: f64,
    /// For each column, the largest request of any pod, and then the sum of all requests.
    pub largest: Vec<f64>,
    pub total: Vec<f64>,
}

/// How much it takes to keep a pod off some nodes.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub pods: f64,
    pub weight: f64,
    /// Whether any of the nodes could be filled at all.
    pub is_tight: bool,
}

/// One of the two ways to measure room.
#[derive(Clone, Copy)]
pub enum Measure {
    Number,
    Weight,
}

/// By column, what a node that has the resource has on average.
pub fn typical_amounts(index: &NodeIndex) -> Vec<f64> {
    let mut typical = Vec::new();
    for column in 0..index.resources.len() {
        let nodes = index.nodes.iter().take(index.existing);
        let amounts = nodes.filter_map(|info| info.allocatable.get(column));
        let known: Vec<f64> = amounts
            .filter(|it| (1..UNLIMITED).contains(it))
            .map(|it| *it as f64)
            .collect();
        typical.push(if known.is_empty() {
            i64::MAX as f64
        } else {
            known.iter().sum::<f64>() / known.len() as f64
        });
    }
    typical
}

impl Demand {
    pub fn of(requests: &Requests, pods: usize, typical: &[f64]) -> Self {
        let pods = pods as f64;
        let mut largest = vec![0.0; typical.len()];
        for (column, amount) in requests {
            if let Some(largest) = largest.get_mut(*column) {
                *largest = *amount as f64;
            }
        }
        let shares = largest
            .iter()
            .zip(typical)
            .map(|(amount, typical)| amount / typical);
        Self {
            pods,
            weight: pods * shares.fold(0.0, f64::max),
            total: largest.iter().map(|amount| amount * pods).collect(),
            largest,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.pods += other.pods;
        self.weight += other.weight;
        self.largest
            .resize(self.largest.len().max(other.largest.len()), 0.0);
        self.total.resize(self.largest.len(), 0.0);
        for (own, other) in self.largest.iter_mut().zip(&other.largest) {
            *own = own.max(*other);
        }
        for (own, other) in self.total.iter_mut().zip(&other.total) {
            *own += other;
        }
    }
}

impl Room {
    pub fn add(&mut self, other: Self) {
        self.pods += other.pods;
        self.weight += other.weight;
        self.is_tight |= other.is_tight;
    }
}

impl Measure {
    pub const BOTH: [Self; 2] = [Self::Weight, Self::Number];

    pub fn of_room(self, room: Room) -> f64 {
        match self {
            Self::Number => room.pods,
            Self::Weight => room.weight,
        }
    }

    pub fn of_demand(self, demand: &Demand) -> f64 {
        match self {
            Self::Number => demand.pods,
            Self::Weight => demand.weight,
        }
    }
}
