//! podberth beside its peers, in one run. Only the ratios carry over to another machine.
//!
//! Name parts to run only those: `cargo bench --features internals --bench compare -- direct decision`.

mod cluster;
mod decision;
mod devices;
mod direct;
mod dump;
mod plan;
mod report;
mod simulator;
mod split;
#[path = "../../tests/suite/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

const PARTS: [(&str, fn()); 21] = [
    ("direct", direct::against_opa),
    ("floor", direct::against_the_floor),
    ("end-to-end", cluster::added_time),
    ("decision", decision::against_serde_json),
    ("rules", direct::many_rules),
    ("namespaces", cluster::many_namespaces),
    ("scaling", decision::ten_times_the_input),
    ("loading", decision::loading),
    ("receipts", direct::receipts),
    ("split", split::at_the_gate),
    ("crowd", split::fast_crowd),
    ("tenants", split::among_tenants),
    ("as-written", decision::as_written_elsewhere),
    ("release", direct::against_a_release),
    ("plan", plan::large_cluster),
    ("binding", simulator::binding),
    ("zone", simulator::drain_of_a_zone),
    ("resilience", simulator::resilience),
    ("devices", devices::beside_plain_requests),
    ("pending", plan::pending_when_healthy),
    ("fallback", split::falling_back),
];

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, run) in PARTS
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n== {name}");
        run();
    }
}
