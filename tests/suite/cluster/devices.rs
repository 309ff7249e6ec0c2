//! Seeded claims and selectors, against the real scheduler with slices that are made by hand.

use serde_json::{Value, json};

use super::busy::{Said, rows_of};
use crate::support::control_plane::{ControlPlane, runs_at_least, workload};
use crate::support::dice::Dice;
use crate::support::*;

/// Later releases have these on by default.
pub const GATES: [&str; 2] = [
    "--feature-gates=DRADeviceTaints=true,DRAExtendedResource=true",
    "--runtime-config=resource.k8s.io/v1alpha3=true",
];
const API: &str = "/apis/resource.k8s.io/v1";
const DRIVER: &str = "gpu.example.com";
const SELECTORS: usize = 100;
const CLAIMS: usize = 60;

#[test]
fn seeded_selectors_and_claims_get_the_devices_that_the_scheduler_gives() {
    compare(1);
}

pub fn compare(seed: u64) {
    let Some(plane) = runs_at_least(34)
        .then(|| ControlPlane::start_with(&GATES))
        .flatten()
    else {
        return;
    };
    let (plane, dice) = (plane.with_device_controllers(GATES[0]), &mut Dice(seed));
    let class = json!({"selectors": [cel(&format!("device.driver == '{DRIVER}'"))], "extendedResourceName": "example.com/gpu"});
    plane.must(
        "POST",
        &format!("{API}/deviceclasses"),
        &json!({"metadata": {"name": "gpu"}, "spec": class}),
    );
    let ask = |arguments: &[&str], input: &[Value]| {
        let cluster = ["-ojson", "--kubeconfig", &plane.kubeconfig];
        podberth(arguments.iter().chain(&cluster), stored::list(input)).json()
    };
    claims(&plane, dice, &ask);
    selectors(&plane, dice, &ask);
}

/// Each sort of device is there twice as often as the one before, so a count tells which sorts were selected.
fn selectors(plane: &ControlPlane, dice: &mut Dice, ask: &dyn Fn(&[&str], &[Value]) -> Value) {
    let sorts = (0..5).flat_map(|sort| std::iter::repeat_n(sort, 1 << sort));
    let devices = Vec::from_iter(sorts.enumerate().map(|(number, sort)| device(number, sort)));
    let mut pods = Vec::new();
    for name in (0..SELECTORS).map(|it| format!("s{it}")) {
        add_node(plane, &name, &name, &devices);
        let selectors = [cel(&expression(dice, 2))];
        let request = |mode: &str| json!({"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu", "allocationMode": mode, "selectors": selectors}}]});
        add_claim(
            plane,
            "resourceclaimtemplates",
            &name,
            &request("ExactCount"),
        );
        add_claim(plane, "resourceclaims", &name, &request("All"));
        pods.push(pod(&name, &format!("nodeSelector: {{pool: {name}}}, resourceClaims: [{{name: c, resourceClaimTemplateName: {name}}}]")));
    }
    let report = ask(&["explain", "-"], &pods);
    let (mut counts, mut in_doubt) = (Vec::new(), 0);
    for pod in &mut pods {
        pod["spec"]["resourceClaims"] =
            json!([{"name": "c", "resourceClaimName": pod["metadata"]["name"]}]);
        plane.must("POST", "/api/v1/namespaces/default/pods", pod);
    }
    for (pod, explained) in pods.iter().zip(items(&report["pods"])) {
        let name = text(&pod["metadata"]["name"]);
        let path = format!("/api/v1/namespaces/default/pods/{name}");
        until("the scheduler has tried it", || {
            !items(&plane.get(&path)["status"]["conditions"]).is_empty()
        });
        let claim = plane.get(&format!("{API}/namespaces/default/resourceclaims/{name}"));
        let real = items(&claim["status"]["allocation"]["devices"]["results"]).len();
        if items(&explained["notJudged"]).is_empty() {
            assert_eq!(explained["headroom"], real, "{}", claim["spec"]);
            counts.push(real);
        } else {
            assert_has(plane.get(&path)["status"].to_string(), "CEL runtime error");
            in_doubt += 1;
        }
    }
    counts.sort_unstable();
    counts.dedup();
    assert!(
        counts.len() > 12 && in_doubt < SELECTORS / 4,
        "{counts:?} {in_doubt}"
    );
}

/// Each workload is alone in its pool, so that the counts have to be equal. Then one node of each pool is drained.
fn claims(plane: &ControlPlane, dice: &mut Dice, ask: &dyn Fn(&[&str], &[Value]) -> Value) {
    let objects = Vec::from_iter((0..CLAIMS).map(|it| add_pool(plane, dice, &format!("c{it}"))));
    let report = ask(&["plan", "-"], &objects);
    assert_eq!(report["notJudged"], json!([]));
    for object in &objects {
        plane.must(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            object,
        );
    }
    let bound = await_pods(plane, &objects, &report);
    let stuck = ask(&["pending", "-A"], &[]);
    let waiting = |name: &Value| {
        items(&stuck["stuck"])
            .iter()
            .filter(|it| it["name"] == *name && it["cause"] == "device")
            .map(|it| it["pods"].as_u64().unwrap())
            .sum::<u64>()
    };
    for (object, bound) in objects.iter().zip(&bound) {
        assert_eq!(
            object["spec"]["replicas"],
            bound + waiting(&object["metadata"]["name"]),
            "{object}\n{stuck}"
        );
    }
    let whole = Vec::from_iter(
        objects
            .iter()
            .zip(&bound)
            .filter(|(it, bound)| it["spec"]["replicas"] == **bound)
            .map(|(it, _)| it.clone()),
    );
    assert!(
        (CLAIMS / 5..CLAIMS * 4 / 5).contains(&whole.len()),
        "{}",
        whole.len()
    );
    let nodes = Vec::from_iter(
        whole
            .iter()
            .map(|it| format!("{}-0", text(&it["metadata"]["name"]))),
    );
    let flags = Vec::from_iter(
        ["plan"]
            .into_iter()
            .chain(nodes.iter().flat_map(|it| ["--drain", it])),
    );
    let report = ask(&flags, &[]);
    plane
        .kubectl(&format!("cordon {}", nodes.join(" ")), "")
        .success();
    for pod in plane
        .list("/api/v1/pods")
        .iter()
        .filter(|it| nodes.iter().any(|node| it["spec"]["nodeName"] == *node))
    {
        plane.must(
            "DELETE",
            &format!(
                "/api/v1/namespaces/default/pods/{}",
                text(&pod["metadata"]["name"])
            ),
            &Value::Null,
        );
    }
    await_pods(plane, &whole, &report);
    assert!(whole.iter().any(|it| Said::of(&report, it).waits > 0));
}

/// Until the scheduler has tried every pod, and as many are bound as was said. Returns how many are.
fn await_pods(plane: &ControlPlane, objects: &[Value], report: &Value) -> Vec<u64> {
    let deadline = std::time::Instant::now() + PATIENCE;
    loop {
        let pods = plane.list("/api/v1/pods");
        let (mut counts, mut wrong) = (Vec::new(), Vec::new());
        for object in objects {
            let said = Said::of(report, object);
            let runs = object["spec"]["replicas"].as_u64().unwrap() - said.waits;
            let own = pods
                .iter()
                .filter(|it| it["metadata"]["labels"]["app"] == object["metadata"]["name"]);
            let tried =
                Vec::from_iter(own.filter(|it| !items(&it["status"]["conditions"]).is_empty()));
            let bound = tried
                .iter()
                .filter(|it| it["spec"]["nodeName"].is_string())
                .count() as u64;
            if object["spec"]["replicas"] != tried.len()
                || bound + said.at_risk < runs
                || (said.at_risk == 0 && bound > runs)
            {
                wrong.push(format!(
                    "{bound} bound: {object}\n{}",
                    json!(rows_of(report, object))
                ));
            }
            counts.push(bound);
        }
        if wrong.is_empty() {
            return counts;
        }
        assert!(std::time::Instant::now() < deadline, "{}", wrong.join("\n"));
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
}

/// Returns its Deployment, which is yet to be made.
fn add_pool(plane: &ControlPlane, dice: &mut Dice, pool: &str) -> Value {
    for name in (0..2 + dice.below(2)).map(|it| format!("{pool}-{it}")) {
        let mut devices =
            Vec::from_iter((0..1 + dice.below(6)).map(|it| device(it, dice.below(5))));
        if dice.one_in(4) {
            devices[0]["taints"] = json!([{"key": "sick", "effect": "NoSchedule"}]);
        }
        add_node(plane, &name, pool, &devices);
    }
    let exact = |dice: &mut Dice, name: Option<&str>| {
        let mut request = dice.pick(&[
            json!({}),
            json!({}),
            json!({"count": 2}),
            json!({"count": 3}),
            json!({"allocationMode": "All"}),
        ]);
        request["deviceClassName"] = "gpu".into();
        if dice.one_in(3) {
            request["selectors"] = json!([cel(&format!(
                "device.attributes['{DRIVER}'].index {} 2",
                dice.pick(&["<", ">="])
            ))]);
        }
        if dice.one_in(3) {
            request["tolerations"] = json!([{"key": "sick", "operator": "Exists"}]);
        }
        if let Some(name) = name {
            request["name"] = name.into();
        }
        request
    };
    let mut devices = json!({"requests": match dice.below(4) {
        0 => json!([{"name": "r", "firstAvailable": [exact(dice, Some("x")), exact(dice, Some("y"))]}]),
        1 => json!([{"name": "r", "exactly": exact(dice, None)}, {"name": "s", "exactly": exact(dice, None)}]),
        _ => json!([{"name": "r", "exactly": exact(dice, None)}]),
    }});
    // The scheduler calls it an error if all of a node's devices do not agree.
    if dice.one_in(2) && !devices.to_string().contains("All") {
        devices["constraints"] = json!([{"matchAttribute": format!("{DRIVER}/fast")}]);
    }
    let (resource, uses) = match dice.below(8) {
        0 => (
            "resourceclaims",
            format!("resourceClaims: [{{name: c, resourceClaimName: {pool}}}]"),
        ),
        1 => (
            "resourceclaims",
            "containers: [{name: a, image: a, resources: {limits: {example.com/gpu: 2}}}]"
                .to_owned(),
        ),
        _ => (
            "resourceclaimtemplates",
            format!("resourceClaims: [{{name: c, resourceClaimTemplateName: {pool}}}]"),
        ),
    };
    add_claim(plane, resource, pool, &devices);
    let spec = format!("nodeSelector: {{pool: {pool}}}, terminationGracePeriodSeconds: 0, {uses}");
    let mut object = workload("Deployment", pool, Some(1 + dice.below(4)), &spec);
    object["metadata"]["namespace"] = "default".into();
    object
}

fn add_node(plane: &ControlPlane, name: &str, pool: &str, devices: &[Value]) {
    plane.node(name, &json!({"pool": pool}), &json!({}));
    let spec = json!({"driver": DRIVER, "nodeName": name, "pool": {"name": name, "generation": 1, "resourceSliceCount": 1}, "devices": devices});
    plane.must(
        "POST",
        &format!("{API}/resourceslices"),
        &json!({"metadata": {"name": name}, "spec": spec}),
    );
}

fn add_claim(plane: &ControlPlane, resource: &str, name: &str, devices: &Value) {
    let mut spec = json!({"devices": devices});
    if resource.ends_with("templates") {
        spec = json!({"spec": spec});
    }
    plane.must(
        "POST",
        &format!("{API}/namespaces/default/{resource}"),
        &json!({"metadata": {"name": name}, "spec": spec}),
    );
}

fn device(number: usize, sort: usize) -> Value {
    let mut attributes = json!({
        "model": {"string": (["Tesla T4", "A100-80", "a100", "H100 NVL", "L4"][sort])},
        "index": {"int": sort},
        "fast": {"bool": sort % 2 == 1},
        "version": {"version": (["1.2.0", "1.10.0", "2.0.0", "1.9.3", "0.1.0"][sort])},
    });
    if sort < 2 {
        attributes["other.example.com/rare"] = json!({"bool": sort == 0});
    }
    json!({"name": format!("d{number}"), "attributes": attributes, "capacity": {"memory": {"value": (["16Gi", "80Gi", "40Gi", "94G", "24576Mi"][sort])}}})
}

fn cel(expression: &str) -> Value {
    json!({"cel": {"expression": expression}})
}

fn expression(dice: &mut Dice, depth: usize) -> String {
    let sign = dice.pick(&["==", "!=", "<", "<=", ">", ">="]);
    let (own, rare) = (
        format!("device.attributes['{DRIVER}']"),
        "device.attributes[\"other.example.com\"].rare",
    );
    let method = dice.pick(&["isGreaterThan", "isLessThan"]);
    match dice.below(if depth == 0 { 11 } else { 22 }) {
        0 => format!("{own}.index {sign} {}", dice.pick(&[-1, 1, 2, 3])),
        1 => format!(
            "{own}.model {sign} '{}'",
            dice.pick(&["a100", "H100 NVL", "B"])
        ),
        2 => format!("{own}['fast']"),
        3 => format!(
            "{own}.model.{}('{}')",
            dice.pick(&["startsWith", "endsWith", "contains"]),
            dice.pick(&["4", "100", "A", ""])
        ),
        4 => format!(
            "{own}.model.lowerAscii().matches('{}')",
            dice.pick(&["^.*a100.*$", "^a100$", "4$", "^l", "00"])
        ),
        5 => format!(
            "device.capacity['{DRIVER}'].memory.compareTo(quantity('{}')) {sign} 0",
            dice.pick(&["24Gi", "80Gi", "90G"])
        ),
        6 => format!("device.capacity['{DRIVER}'].memory.{method}(quantity('40Gi'))"),
        7 => format!("{own}.version.{method}(semver('1.9.3'))"),
        8 => format!("has({rare})"),
        9 => format!("{own}.index {} 'text'", dice.pick(&["==", "!="])),
        10 if dice.one_in(2) => rare.to_owned(),
        10 => format!("(has({rare}) && {rare})"),
        11 | 12 => format!("!({})", expression(dice, depth - 1)),
        13 => format!("({}) == {}", expression(dice, depth - 1), dice.one_in(2)),
        _ => format!(
            "{} {} {}",
            expression(dice, depth - 1),
            dice.pick(&["&&", "||"]),
            expression(dice, depth - 1)
        ),
    }
}
