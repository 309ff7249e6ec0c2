//! The decision alone, in this process: bytes in, bytes out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use podberth::internals::Decider;
use serde_json::{Value, json};

use crate::report::*;
use crate::support::policy;
use crate::support::read;

thread_local! {
    /// Bytes in use, and the most that have been.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    let (used, peak) = HEAP.get();
    HEAP.set((used + change, peak.max(used + change)));
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unsafe { System.realloc(pointer, layout, size) }
    }
}

pub fn against_serde_json() {
    const BATCH: usize = 100;
    let (decider, body) = (
        Decider::of_presets(&["statcan"]).unwrap(),
        read("benches/data/review.json").into_bytes(),
    );
    assert!(decider.answer(&body).unwrap().contains("JSONPatch"));
    let [ours, parsing] = interleaved(500, |which| {
        let once = || match which {
            0 => drop(std::hint::black_box(decider.answer(&body))),
            _ => drop(std::hint::black_box(serde_json::from_slice::<Value>(&body))),
        };
        microseconds(|| (0..BATCH).for_each(|_| once())) / BATCH as f64
    });
    verdict(
        "decision / parse",
        ours.show("the decision: µs") / parsing.show("serde_json to a Value: µs"),
        Target::AtMost(0.5),
    );
}

pub fn ten_times_the_input() {
    let decider = Decider::of_presets(&["statcan"]).unwrap();
    let sample: Value = serde_json::from_str(&read("benches/data/review.json")).unwrap();
    let container = sample["request"]["object"]["spec"]["containers"][1].clone();
    let grown = |what: &str, times: usize| {
        let mut review = sample.clone();
        let pod = &mut review["request"]["object"];
        match what {
            "size" => {
                pod["metadata"]["annotations"]["filler"] = "x"
                    .repeat(100_000 * times - sample.to_string().len())
                    .into()
            }
            "containers" => pod["spec"]["containers"] = vec![container.clone(); 20 * times].into(),
            _ => {
                pod["spec"]["tolerations"] = (0..20 * times)
                    .map(|n| json!({"key": format!("k{n}"), "operator": "Exists"}))
                    .collect()
            }
        }
        review.to_string().into_bytes()
    };
    for what in ["size", "containers", "tolerations"] {
        let bodies = [grown(what, 1), grown(what, 10)];
        let [small, large] = interleaved(300, |which| {
            microseconds(|| decider.answer(&bodies[which]).unwrap())
        });
        let small = small.show(&format!("{what} x1: µs"));
        verdict(
            "time",
            large.show(&format!("{what} x10: µs")) / small,
            Target::AtMost(10.0),
        );
        let [small, large] = bodies.map(|body| {
            HEAP.set((0, 0));
            decider.answer(&body).unwrap();
            HEAP.get().1 as f64 + body.len() as f64
        });
        verdict(
            "memory, the body included",
            large / small,
            Target::AtMost(10.0),
        );
    }
}

/// 10,000 rules, of the kinds whose cost could grow faster than their number.
pub fn loading() {
    for (what, mode, then) in [
        ("selectors", "enforce", "{nodeSelector: {pool: p#}}"),
        ("audit rules", "audit", "{labels: {k#: a}}"),
        (
            "env with deny",
            "enforce",
            "{env: {V#: a}, onConflict: deny}",
        ),
    ] {
        let policies = [1000, 10_000].map(|count| {
            let rule = format!("\n  - {{name: r#, mode: {mode}, when: {{namespace: {{names: [n#]}}}}, then: {then}}}");
crate::support::policy(&(0..count).map(|n| rule.replace('#', &n.to_string())).collect::<String>())
        });
        let [few, many] = interleaved(3, |which| {
            microseconds(|| Decider::of_policy(&policies[which]).unwrap()) / 1e3
        });
        let many = many.show(&format!("10,000 {what}: ms to load"));
        verdict("10,000 / 1,000", many / few.quantile(0.5), Target::None);
        verdict("seconds", many / 1e3, Target::AtMost(1.0));
    }
}

pub fn as_written_elsewhere() {
    let body = read("benches/data/review.json");
    let deciders = ["asWritten: true, ", ""].map(|how| {
        let guard = format!("{{when: {{namespace: {{names: elsewhere}}, pod: {{{how}tolerationKeys: a}}}}, then: {{warn: no}}}}");
        Decider::of_policy(&policy(&format!("[{{then: {{tolerations: [{{key: a}}]}}}}, {guard}]"))).unwrap()
    });
    let [with, without] = interleaved::<2>(500, |which| {
        microseconds(|| {
            (0..100).for_each(|_| drop(deciders[which].answer(body.as_bytes()).unwrap()))
        }) / 100.0
    });
    let ratio = with.show("with asWritten in a rule for another namespace: µs")
        / without.show("without: µs");
    verdict("with / without", ratio, Target::AtMost(1.05));
}
