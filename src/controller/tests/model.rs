//! A cluster of three pools, with controllers, a scheduler and two replicas that act on what `decide` returns.

use std::collections::VecDeque;
use std::time::Duration;

use crate::controller::decide::{Action, RecordChange, decide};
use crate::controller::observed::{Next, Observed, Sibling, Waiting};
use crate::dice::Dice;
use crate::document::{Json, parse_one};
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::affinity::REQUIRED_TERMS;
use crate::split::{
    self, ClosedPools, Fallback, FallbackMethod, ResolvedPool, ResolvedSplit, quotas,
};

pub const POOLS: usize = 3;

/// One second passes in each step.
pub struct Model {
    pub now: u64,
    pub dice: Dice,
    pub room: [usize; POOLS],
    pub split: ResolvedSplit,
    pub owners: Vec<Owner>,
    pub pods: Vec<ModelPod>,
    pub closed: ClosedPools,
    pub faults: Faults,
    /// What each replica has yet to write, about gated pods and about unschedulable ones.
    pub writes: [VecDeque<(u64, Write)>; 4],
    /// Release 0.3 never sent a pod back, and spared one that was younger than its pool's closure.
    pub acts_as_0_3: bool,
    next_id: u64,
}

pub struct Owner {
    pub uid: String,
    pub kind: &'static str,
    pub replicas: usize,
    /// The pool that its own affinity rules out.
    pub avoids: Option<usize>,
    /// When each of its pods was deleted by podberth.
    pub deletions: VecDeque<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// The most seconds that a write takes.
    pub slowness: usize,
    pub record_delay: u64,
    pub some_writes_fail: bool,
    /// New pods go to the first pool at admission.
    pub releases_fail: bool,
}

pub struct ModelPod {
    pub owner: usize,
    pub json: Json<'static>,
    pub node_pool: Option<usize>,
    /// The pools whose nodes the scheduler may give it.
    pub usable: Vec<usize>,
    pub sibling: Option<Sibling>,
    /// Any write renews it.
    version: u64,
    created: u64,
    waiting: Option<Waiting>,
}

/// Each names the version of a pod.
pub enum Write {
    Update(u64, Json<'static>, Option<usize>),
    Record(String, RecordChange, Duration),
    Delete(u64),
}

/// Each pool is its percentage, its floor and its fallback. All have a taint of their own.
pub fn split_of(prefix: &str, pools: [(u64, u64, Option<Fallback>); POOLS]) -> ResolvedSplit {
    let shares = quotas(&pools.map(|(percent, floor, _)| (Some(percent), floor))).unwrap();
    let pool = |number: usize| ResolvedPool {
        name: format!("{prefix}{number}"),
        quota: shares[number],
        placement: json(&format!(
            "spec: {{nodeSelector: {{pool: p{number}}}, tolerations: [{{key: p{number}, operator: Exists}}]}}"
        )),
        is_preferred: false,
        fallback: pools[number].2,
        is_out_of_reach: false,
    };
    ResolvedSplit {
        rule: "r".into(),
        label: "r".into(),
        pools: (0..POOLS).map(pool).collect(),
    }
}

pub fn to(pool: usize, seconds: u64, by: FallbackMethod) -> Option<Fallback> {
    Some(Fallback {
        to: pool,
        after: Duration::from_secs(seconds),
        by,
    })
}

fn json(text: &str) -> Json<'static> {
    parse_one(text).unwrap().to_json()
}

impl Model {
    pub fn new(seed: u64, split: ResolvedSplit, room: [usize; POOLS]) -> Self {
        Self {
            now: 1_000_000,
            dice: Dice(seed),
            room,
            split,
            owners: Vec::new(),
            pods: Vec::new(),
            closed: ClosedPools::default(),
            faults: Faults::default(),
            writes: Default::default(),
            acts_as_0_3: false,
            next_id: 0,
        }
    }

    pub fn add_owner(&mut self, kind: &'static str, replicas: usize, avoids: Option<usize>) {
        let uid = self.new_id().to_string();
        self.owners.push(Owner {
            uid,
            kind,
            replicas,
            avoids,
            deletions: VecDeque::new(),
        });
    }

    pub fn roll(&mut self, owner: usize) {
        self.owners[owner].uid = self.new_id().to_string();
        self.pods.retain(|pod| pod.owner != owner);
    }

    pub fn set_policy(&mut self, split: ResolvedSplit) {
        self.split = split;
        for pod in &mut self.pods {
            pod.observe(&self.split, pod.sibling.and_then(|it| it.slot), None);
        }
    }

    pub fn has_room(&self, pool: usize) -> bool {
        self.pods
            .iter()
            .filter(|it| it.node_pool == Some(pool))
            .count()
            < self.room[pool]
    }

    pub fn unbound(&self) -> usize {
        self.pods.iter().filter(|it| it.node_pool.is_none()).count()
    }

    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += 1;
            for owner in 0..self.owners.len() {
                self.scale(owner);
            }
            for task in 0..self.writes.len() {
                if self.writes[task].is_empty() {
                    self.reconcile(task);
                }
            }
            // Pods are bound between a decision and its writes.
            self.schedule();
            for task in 0..self.writes.len() {
                self.write(task);
            }
        }
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    fn scale(&mut self, number: usize) {
        let count = self.pods.iter().filter(|it| it.owner == number).count();
        for _ in self.owners[number].replicas..count {
            let own = self
                .pods
                .iter()
                .enumerate()
                .filter(|(_, it)| it.owner == number);
            let (last, _) = own
                .max_by_key(|(_, it)| (it.node_pool.is_none(), it.sibling.map(|it| it.slot)))
                .unwrap();
            self.pods.remove(last);
        }
        for _ in count..self.owners[number].replicas {
            let Owner { kind, avoids, .. } = self.owners[number];
            let mut pod = json(&format!(
                "metadata: {{ownerReferences: [{{apiVersion: apps/v1, kind: {kind}, name: w, controller: true}}]}}"
            ));
            if let Some(pool) = avoids {
                pod.set_at(&REQUIRED_TERMS, json(&format!("[{{matchExpressions: [{{key: pool, operator: NotIn, values: [p{pool}]}}]}}]")));
            }
            if self.faults.releases_fail {
                pod = self.split.placed(&pod, self.split.open_to(&pod)[0]);
            } else {
                self.split.add_terms_for_later(&mut pod);
                split::gate(&mut pod, "r");
            }
            let version = self.new_id();
            let mut pod = ModelPod {
                owner: number,
                json: pod,
                node_pool: None,
                usable: Vec::new(),
                sibling: None,
                version,
                created: self.now,
                waiting: None,
            };
            pod.observe(&self.split, None, Some(self.now));
            self.pods.push(pod);
        }
    }

    fn schedule(&mut self) {
        for number in 0..self.pods.len() {
            if self.pods[number].node_pool.is_none()
                && let Some(pool) = self.pods[number]
                    .usable
                    .iter()
                    .copied()
                    .find(|it| self.has_room(*it))
            {
                self.pods[number].version = self.new_id();
                self.pods[number].node_pool = Some(pool);
                self.pods[number].waiting = None;
            }
        }
    }

    fn reconcile(&mut self, task: usize) {
        let is_releasing = task.is_multiple_of(2);
        let mut writes = Vec::new();
        for (number, owner) in self.owners.iter().enumerate() {
            let own = || self.pods.iter().filter(|it| it.owner == number);
            let pods: Vec<&ModelPod> = own()
                .filter(|it| {
                    if is_releasing {
                        it.sibling.is_none()
                    } else {
                        it.waiting.is_some()
                    }
                })
                .collect();
            if pods.is_empty() {
                continue;
            }
            let gated = pods
                .iter()
                .filter(|_| is_releasing)
                .map(|it| self.split.open_to(&it.json));
            let observed = Observed {
                namespace: "ns",
                owner: &owner.uid,
                split: &self.split,
                gated: &gated.collect::<Vec<_>>(),
                waiting: &pods
                    .iter()
                    .filter_map(|it| it.waiting.clone())
                    .collect::<Vec<_>>(),
                siblings: &own().filter_map(|it| it.sibling).collect::<Vec<_>>(),
                closed: &self.closed,
                no_replacement: self.faults.releases_fail.then_some("releases fail"),
            };
            let now = Duration::from_secs(self.now);
            for action in decide(&observed, now) {
                match action {
                    Action::Release { gated, pool, slot } => {
                        writes.push(Write::Update(
                            pods[gated].version,
                            self.split.placed(&pods[gated].json, pool),
                            Some(slot),
                        ));
                    }
                    Action::Tolerate { waiting, pool, .. } => {
                        writes.push(Write::Update(
                            pods[waiting].version,
                            self.split.tolerating(&pods[waiting].json, pool),
                            None,
                        ));
                    }
                    Action::Replace {
                        waiting,
                        change,
                        outlook,
                    } => {
                        let pod = pods[waiting];
                        let since = observed.waiting[waiting]
                            .pool
                            .and_then(|pool| observed.closed_since(pool, now));
                        if self.acts_as_0_3 && !matches!(outlook.next, Next::FallBack(_)) {
                            continue;
                        }
                        writes.push(Write::Record(owner.uid.clone(), change, now));
                        if !self.acts_as_0_3
                            || since.is_none_or(|since| pod.created <= since.as_secs())
                        {
                            writes.push(Write::Delete(pod.version));
                        }
                    }
                    Action::Renumber { .. } | Action::Report { .. } => {}
                }
            }
        }
        let mut at = self.now + self.dice.below(self.faults.slowness + 1) as u64;
        if !is_releasing {
            at += self.faults.record_delay;
        }
        self.writes[task] = writes.into_iter().map(|write| (at, write)).collect();
    }

    fn write(&mut self, task: usize) {
        while let Some((_, write)) = self.writes[task].pop_front_if(|(at, _)| *at <= self.now) {
            let fails = self.faults.some_writes_fail && self.dice.one_in(5);
            let find = |version| {
                self.pods
                    .iter()
                    .position(|it| it.version == version)
                    .filter(|_| !fails)
            };
            let is_stored = match write {
                Write::Update(version, json, slot) => find(version)
                    .filter(|_| !self.faults.releases_fail)
                    .is_some_and(|number| {
                        let version = self.new_id();
                        let pod = &mut self.pods[number];
                        (pod.json, pod.version) = (json, version);
                        pod.observe(&self.split, slot, Some(self.now));
                        true
                    }),
                Write::Record(owner, change, now) => {
                    !fails && change.apply(&mut self.closed, "ns", &owner, now).is_ok()
                }
                Write::Delete(version) => {
                    if let Some(number) = find(version) {
                        let pod = self.pods.remove(number);
                        assert!(pod.node_pool.is_none(), "a bound pod is deleted");
                        assert_eq!(self.owners[pod.owner].kind, "ReplicaSet");
                        self.owners[pod.owner].deletions.push_back(self.now);
                    }
                    true
                }
            };
            if !is_stored {
                self.writes[task].clear();
            }
        }
    }
}

impl ModelPod {
    fn observe(&mut self, split: &ResolvedSplit, slot: Option<usize>, written_at: Option<u64>) {
        if split::is_gated(&self.json) {
            return;
        }
        self.sibling = Some(Sibling {
            pool: split.pool_by_label(&self.json),
            slot,
        });
        self.usable = (0..POOLS)
            .filter(|pool| {
                self.selects(*pool)
                    && Pod(&self.json)
                        .tolerations()
                        .any(|it| it.key == format!("p{pool}"))
            })
            .collect();
        if self.node_pool.is_none() {
            let since = written_at
                .map(Duration::from_secs)
                .or(self.waiting.as_ref().map(|it| it.since))
                .unwrap();
            let created = Duration::from_secs(self.created);
            self.waiting = Some(Waiting {
                created,
                ..Waiting::of(&self.json, split, since)
            });
        }
    }

    pub fn selects(&self, pool: usize) -> bool {
        let pool = format!("p{pool}");
        let holds = |it: &Json| {
            it.get("values").strings().any(|it| it == pool) == (it.text("operator") == "In")
        };
        let terms = self.json.at(&REQUIRED_TERMS).items();
        self.json
            .at(&["spec", "nodeSelector", "pool"])
            .as_str()
            .is_none_or(|it| it == pool)
            && (terms.is_empty()
                || terms
                    .iter()
                    .any(|term| term.get("matchExpressions").items().iter().all(holds)))
    }
}
