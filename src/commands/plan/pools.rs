//! The table of pools at the end of a plan.

use std::collections::HashSet;

use crate::commands::report::terminal::Style;
use crate::preview::scenario::pool_load::{PoolLoad, RESOURCES};

const LONG_NAME: usize = 40;
const BAR_WIDTH: usize = 10;
/// For each of [`RESOURCES`]: the unit that it is shown in, and that unit's name.
const UNITS: [(f64, &str); 4] = [
    (1.0, ""),
    ((1_u64 << 30) as f64, "Gi"),
    (1.0, ""),
    (1.0, ""),
];

/// With a header. A resource that nobody has or asks for gets no column.
pub fn rows(pools: &[PoolLoad]) -> Vec<(Style, Vec<String>)> {
    let mut rows = vec![(
        Style::Dim,
        ["POOL", "NODES", "PODS"].map(str::to_owned).to_vec(),
    )];
    for (pool, name) in pools.iter().zip(names(pools)) {
        let is_over = pool
            .after
            .share_of(pool.allocatable)
            .is_some_and(|(share, _)| share > 1.0);
        let cells = vec![
            name,
            pool.nodes.to_string(),
            format!("{} -> {}", pool.before.pods, pool.after.pods),
        ];
        rows.push((if is_over { Style::Red } else { Style::Plain }, cells));
    }
    let mut add_column = |header: &str, cells: Vec<String>| {
        if cells.iter().any(|cell| !cell.is_empty()) {
            for ((_, row), cell) in rows
                .iter_mut()
                .zip([header.to_uppercase()].into_iter().chain(cells))
            {
                row.push(cell);
            }
        }
    };
    for (index, (name, unit)) in RESOURCES.into_iter().zip(UNITS).enumerate() {
        let amounts = |pool: &PoolLoad| {
            [pool.before, pool.after, pool.allocatable]
                .map(|load| load.amounts().get(index).copied().unwrap_or(0.0))
        };
        add_column(
            name,
            pools
                .iter()
                .map(|pool| amount_cell(amounts(pool), unit))
                .collect(),
        );
    }
    add_column("fullest", pools.iter().map(bar).collect());
    rows
}

/// Names that are made of long labels keep only the values, as long as that tells them apart.
fn names(pools: &[PoolLoad]) -> Vec<String> {
    let values = |name: &str| {
        name.split(',')
            .map(telling_part)
            .collect::<Vec<_>>()
            .join(",")
    };
    let shorten = |pool: &PoolLoad| {
        if pool.name.len() > LONG_NAME {
            values(&pool.name)
        } else {
            pool.name.clone()
        }
    };
    let short: Vec<String> = pools.iter().map(shorten).collect();
    if short.iter().collect::<HashSet<_>>().len() == pools.len() {
        return short;
    }
    pools.iter().map(|pool| pool.name.clone()).collect()
}

/// A label's value. Where that is only `true` or `false`, its key stays too.
fn telling_part(label: &str) -> &str {
    let separators: &[char] = if label.ends_with("=true") || label.ends_with("=false") {
        &['/']
    } else {
        &['=', '/']
    };
    label.rsplit(separators).next().unwrap_or(label)
}

fn amount_cell(amounts: [f64; 3], (unit, suffix): (f64, &str)) -> String {
    let [before, after, room] = amounts.map(|amount| (amount / unit * 10.0).round() / 10.0);
    match amounts {
        [0.0, 0.0, 0.0] => String::new(),
        [_, _, 0.0] => format!("{before} -> {after}{suffix}"),
        _ => format!("{before} -> {after} / {room}{suffix}"),
    }
}

fn bar(pool: &PoolLoad) -> String {
    let Some((share, resource)) = pool.after.share_of(pool.allocatable) else {
        return String::new();
    };
    let filled = "#".repeat(((share * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH));
    let resource = if share > 0.0 { resource } else { "" };
    format!("[{filled:.<BAR_WIDTH$}] {:.0}% {resource}", 100.0 * share)
        .trim_end()
        .to_owned()
}
