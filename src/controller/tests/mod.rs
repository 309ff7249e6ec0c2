//! `decide`, driven by a model of a cluster.

mod model;

use model::{Faults, Model, POOLS, split_of, to};

use crate::dice::Dice;
use crate::split::FallbackMethod::{Replacement, Toleration};
use crate::split::ResolvedSplit;

/// In seconds. Once faults have stopped, no pod waits beside room for longer.
const SETTLING_TIME: u64 = 15 * 60;
const MAX_REPLICAS: usize = 12;
/// For each pod of an owner, in any ten minutes.
const MAX_DELETIONS: usize = 10;

fn own_first() -> ResolvedSplit {
    split_of(
        "a",
        [(100, 0, to(1, 5, Replacement)), (0, 0, None), (0, 0, None)],
    )
}

fn spot_with_floor() -> ResolvedSplit {
    split_of(
        "a",
        [(20, 2, None), (80, 0, to(0, 5, Replacement)), (0, 0, None)],
    )
}

fn chain(
    first: crate::split::FallbackMethod,
    second: crate::split::FallbackMethod,
) -> ResolvedSplit {
    split_of(
        "a",
        [
            (100, 0, to(1, 5, first)),
            (0, 0, to(2, 5, second)),
            (0, 0, None),
        ],
    )
}

fn random_split(dice: &mut Dice) -> ResolvedSplit {
    let mut fallback = |pool| {
        to(
            pool,
            dice.pick(&[5, 10, 60]),
            dice.pick(&[Replacement, Replacement, Toleration]),
        )
    };
    let pools = [
        [(100, 0, fallback(1)), (0, 0, fallback(2)), (0, 0, None)],
        [(50, 0, fallback(1)), (30, 0, fallback(2)), (20, 0, None)],
        [(20, 2, None), (50, 0, fallback(0)), (30, 0, fallback(0))],
        [(60, 0, fallback(2)), (40, 0, None), (0, 0, None)],
    ];
    split_of(dice.pick(&["a", "a", "renamed"]), dice.pick(&pools))
}

/// A ReplicaSet's pod may use the pools after its own. If it stands in for a pod of an earlier pool, it may use all that one could.
fn waits_beside_room(model: &Model) -> Option<String> {
    let split = &model.split;
    let chain_from = |pool: usize| {
        [pool]
            .into_iter()
            .chain(split.fallbacks_from(pool).map(|it| it.to))
    };
    for pod in model.pods.iter().filter(|it| it.node_pool.is_none()) {
        let owner = &model.owners[pod.owner];
        let open: Vec<usize> = (0..POOLS).filter(|it| Some(*it) != owner.avoids).collect();
        let is_free = |pool: usize| open.contains(&pool) && model.has_room(pool);
        let siblings = model
            .pods
            .iter()
            .filter(|it| it.owner == pod.owner)
            .filter_map(|it| it.sibling?.pool);
        let due = split.slots().counts(siblings.clone().count(), &open);
        let surplus = |pool: usize| {
            siblings
                .clone()
                .filter(|it| *it == pool)
                .count()
                .cmp(&due[pool])
        };
        let could_run = match (pod.sibling.and_then(|it| it.pool), owner.kind) {
            (Some(own), "ReplicaSet") => {
                let stands_in_for = |pool: &usize| surplus(own).is_gt() && surplus(*pool).is_lt();
                split
                    .leading_to(own)
                    .filter(stands_in_for)
                    .chain([own])
                    .flat_map(chain_from)
                    .any(is_free)
            }
            // Any other pod can only go where the affinity that it was given lets it.
            (Some(own), _) => {
                split.holds(&pod.json, own)
                    && split.is_tolerated(&pod.json, own)
                    && split
                        .by_toleration_from(own)
                        .any(|it| is_free(it) && pod.selects(it))
            }
            (None, _) => false,
        };
        if could_run {
            return Some(format!(
                "{} of {:?}, with room {:?} and closures {}",
                pod.json,
                siblings.collect::<Vec<_>>(),
                model.room,
                model.closed.text()
            ));
        }
    }
    None
}

fn disturb(model: &mut Model) {
    let dice = &mut Dice(model.dice.below(usize::MAX) as u64);
    let owner = dice.below(model.owners.len());
    match dice.below(10) {
        0..=2 => model.room[dice.below(POOLS)] = dice.pick(&[0, 0, 3, 8, 40]),
        3 | 4 => model.owners[owner].replicas = 1 + dice.below(MAX_REPLICAS),
        5 => model.roll(owner),
        6 => model.set_policy(random_split(dice)),
        7 => model
            .writes
            .iter_mut()
            .skip(2 * dice.below(2))
            .take(2)
            .for_each(|it| it.clear()),
        _ => {
            model.faults = Faults {
                slowness: dice.pick(&[0, 2, 8]),
                record_delay: dice.pick(&[0, 0, 3]),
                some_writes_fail: dice.one_in(2),
                releases_fail: dice.one_in(4),
            }
        }
    }
}

#[test]
fn after_any_faults_no_pod_waits_beside_room_and_none_circles_quickly() {
    let (mut steps, mut deletions) = (0, 0);
    for seed in 0..std::env::var("PODBERTH_MODEL_SEEDS").map_or(20, |it| it.parse().unwrap()) {
        let mut model = Model::new(seed, random_split(&mut Dice(seed)), [5; POOLS]);
        for (kind, avoids) in [
            ("ReplicaSet", None),
            ("ReplicaSet", Some(1)),
            ("Job", None),
            ("Job", Some(1)),
        ] {
            model.add_owner(kind, 4, avoids);
        }
        let start = model.now;
        for _ in 0..4 {
            for _ in 0..25 {
                disturb(&mut model);
                let seconds = model.dice.pick(&[1, 3, 10, 60]);
                model.run(seconds);
            }
            model.faults = Faults::default();
            model.run(SETTLING_TIME);
            // A pod that has just been made anew is on its way along its chain.
            let is_stuck = |_| {
                model.run(10);
                waits_beside_room(&model).is_some()
            };
            assert!(
                !(0..15).all(is_stuck),
                "seed {seed}: {:?}",
                waits_beside_room(&model)
            );
        }
        steps += model.now - start;
        for owner in &mut model.owners {
            deletions += owner.deletions.len();
            for window in owner
                .deletions
                .make_contiguous()
                .windows(MAX_DELETIONS * MAX_REPLICAS + 1)
            {
                assert!(
                    window[window.len() - 1] - window[0] >= 600,
                    "seed {seed}: {window:?}"
                );
            }
        }
    }
    assert!(
        steps >= 100_000 && deletions > 1000,
        "{steps} steps, {deletions} deletions"
    );
}

#[test]
fn where_every_pool_stays_full_a_pod_goes_round_once_in_ten_minutes() {
    let mut model = Model::new(0, chain(Replacement, Replacement), [0; POOLS]);
    model.add_owner("ReplicaSet", 1, None);
    model.run(3600);
    model.owners[0].deletions.clear();
    model.run(6000);
    assert!(
        (20..=10 * POOLS).contains(&model.owners[0].deletions.len()),
        "{:?}",
        model.owners[0].deletions
    );
}

#[test]
fn pods_that_release_0_3_left_waiting_now_run() {
    let slow_record: fn(&mut Model) = |model| {
        model.faults.record_delay = 3;
        model.run(8);
        model.owners[0].replicas = 10;
    };
    let failing_releases: fn(&mut Model) = |model| {
        model.run(20);
        model.faults.releases_fail = true;
        model.owners[0].replicas = 10;
        model.run(15);
        model.faults.releases_fail = false;
    };
    let first_pool_is_back: fn(&mut Model) = |model| {
        model.owners[0].replicas = 10;
        model.run(30);
        model.room[1] = 40;
    };
    for (split, room, story) in [
        (own_first(), [0, 40, 0], slow_record),
        (own_first(), [0, 40, 0], failing_releases),
        (spot_with_floor(), [2, 0, 0], first_pool_is_back),
    ] {
        for (acts_as_0_3, seconds) in [(false, 90), (true, 3600)] {
            let mut model = Model::new(0, split.clone(), room);
            model.acts_as_0_3 = acts_as_0_3;
            model.add_owner("ReplicaSet", 5, None);
            story(&mut model);
            model.run(seconds);
            assert_eq!(model.unbound() > 0, acts_as_0_3, "{room:?}");
            assert_eq!(waits_beside_room(&model).is_some(), acts_as_0_3, "{room:?}");
        }
    }
}

#[test]
fn a_pod_passes_over_a_pool_that_it_cannot_use() {
    for (kind, first, second, runs) in [
        ("ReplicaSet", Replacement, Replacement, true),
        ("ReplicaSet", Toleration, Replacement, true),
        ("ReplicaSet", Replacement, Toleration, true),
        ("Job", Toleration, Toleration, true),
        ("Job", Toleration, Replacement, false),
    ] {
        let mut model = Model::new(0, chain(first, second), [0, 9, 9]);
        model.add_owner(kind, 2, Some(1));
        model.run(20);
        let pools: Vec<_> = model.pods.iter().map(|it| it.node_pool).collect();
        assert_eq!(pools, [runs.then_some(2); 2], "{kind} {first:?} {second:?}");
    }
}

#[test]
fn pods_of_a_pool_that_is_renamed_while_they_wait_fall_back() {
    for (kind, by) in [("ReplicaSet", Replacement), ("Job", Toleration)] {
        let named = |prefix| {
            split_of(
                prefix,
                [(100, 0, to(1, 10, by)), (0, 0, None), (0, 0, None)],
            )
        };
        let mut model = Model::new(0, named("a"), [0, 9, 0]);
        model.add_owner(kind, 2, None);
        model.run(5);
        assert_eq!(model.unbound(), 2);
        model.set_policy(named("b"));
        model.run(15);
        assert_eq!(model.unbound(), 0, "{kind}");
    }
}
