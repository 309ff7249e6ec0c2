//! What `make bundle` built. `make test-release` runs these.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::Value;

use crate::cluster::certificates::published_bundle;
use crate::support::control_plane::{ControlPlane, skip};
use crate::support::wire::Client;
use crate::support::*;

/// In the bundle.
const FILES: &str = "licenses/granit-parser-*/LICENSE licenses/ring-*/third_party/fiat/LICENSE licenses/ring-*/src/polyfill/once_cell/LICENSE-MIT \
    licenses/memchr-*/UNLICENSE licenses/rust-std/COPYRIGHT-library.html source.tar.gz Cargo.lock COMMIT podberth.openvex.json manifests/chart/Chart.yaml \
    SECURITY.md krew/podberth.yaml sources/rust-library-* sources/glibc_*.orig.tar.xz sources/glibc_*.debian.tar.xz sources/gcc-*.orig.tar.gz";

fn shell(script: &str, scratch: &Scratch) -> String {
    run(
        Command::new("sh")
            .args(["-ec", script])
            .env("OUT", scratch.path(""))
            .env("VERSION", env!("CARGO_PKG_VERSION")),
        "",
    )
    .success()
}

#[test]
#[ignore = "needs make bundle"]
fn the_image_holds_the_binary_and_its_licences_and_the_bundle_is_whole() {
    let scratch = Scratch::new();
    for transport in ["oci-archive", "docker-archive"] {
        let config: Value = serde_json::from_str(&shell(
            &format!("skopeo inspect --config {transport}:dist/podberth-image.tar"),
            &scratch,
        ))
        .unwrap();
        assert_eq!(
            (
                &config["config"]["User"],
                &config["config"]["Entrypoint"][0]
            ),
            (&"65532:65532".into(), &"/podberth".into())
        );
    }
    let unpack = "skopeo copy -q oci-archive:dist/podberth-image.tar oci:$OUT/oci:a; umoci unpack --rootless --image $OUT/oci:a $OUT/image >&2";
    let listing = shell(
        &format!("{unpack}; ls -A $OUT/image/rootfs; $OUT/image/rootfs/podberth --version"),
        &scratch,
    );
    assert_eq!(
        listing,
        concat!(
            "licenses\npodberth\npodberth ",
            env!("CARGO_PKG_VERSION"),
            "\n"
        )
    );

    let check = "(cd dist; sha256sum --quiet -c podberth-$VERSION-bundle.tar.gz.sha256); tar -xf dist/podberth-$VERSION-bundle.tar.gz -C $OUT; cd $OUT/podberth-$VERSION; sha256sum --quiet -c SHA256SUMS";
    let sbom: Value = serde_json::from_str(&shell(
        &format!("{check}; diff -r licenses $OUT/image/rootfs/licenses; ls {FILES} >&2; cat sbom.cdx.json"),
        &scratch,
    ))
    .unwrap();
    let krew = yaml(&read("dist/krew/podberth.yaml"));
    let platform = &krew["spec"]["platforms"][0];
    let plugin = format!(
        "cd dist/krew; echo '{} {1}' | sha256sum --quiet -c; tar -xf {1} -C $OUT; $OUT/{2} --version",
        text(&platform["sha256"]),
        text(&platform["uri"]),
        text(&platform["bin"])
    );
    assert_has(shell(&plugin, &scratch), env!("CARGO_PKG_VERSION"));
    let signed = "openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out $OUT/key; openssl pkey -in $OUT/key -pubout -out $OUT/public; \
        SIGNING_KEY=$OUT/key hack/bundle; bundle=dist/podberth-$VERSION-bundle.tar.gz; mv $bundle.sig $OUT/sig; \
        tar -xOf $bundle podberth-$VERSION/source.tar.gz | tar -tz | grep vendor/rustls-.*/Cargo.toml; \
        openssl dgst -sha256 -verify $OUT/public -signature $OUT/sig $bundle";
    assert_has(shell(signed, &scratch), "Verified OK");
    let crates: Vec<&Value> = items(&sbom["components"])
        .iter()
        .filter(|component| text(&component["bom-ref"]).starts_with("pkg:cargo/"))
        .collect();
    assert!(
        crates.len() > 35
            && crates
                .iter()
                .all(|component| text(&component["hashes"][0]["content"]).len() == 64)
    );
    let components = items(&sbom["components"]);
    let references: Vec<&Value> = components
        .iter()
        .chain([&sbom["metadata"]["component"]])
        .map(|it| &it["bom-ref"])
        .collect();
    let graph = items(&sbom["dependencies"]);
    assert!(
        graph.len() == references.len()
            && graph
                .iter()
                .flat_map(|it| items(&it["dependsOn"]))
                .all(|it| references.contains(&it))
    );
    assert!(components.iter().all(|it| text(&it["purl"]).contains('@')
        && text(&it["version"]).starts_with(|c: char| c.is_ascii_digit())));
    assert!(references.contains(&&"std/hashbrown".into()));
    assert_has(
        sbom.to_string(),
        shell(
            "skopeo inspect --format '{{.Digest}}' oci-archive:dist/podberth-image.tar",
            &scratch,
        )
        .trim()
        .trim_start_matches("sha256:"),
    );
    assert_has(
        read("manifests/kustomization.yaml"),
        concat!("newTag: ", env!("CARGO_PKG_VERSION")),
    );
}

#[test]
#[ignore = "needs make static, and root"]
fn the_shipped_manifests_run_the_static_binary_in_an_empty_root() {
    if std::fs::metadata("/proc/self").unwrap().uid() != 0 {
        return skip("only root can chroot");
    }
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let applied = plane.kubectl("apply -k manifests", "").exits(0);
    assert_eq!(applied.stderr, "", "the restricted profile has a warning");
    assert_eq!(
        plane.dry_run("default", &pod("p", "")).unwrap()["spec"]["nodeSelector"],
        Value::Null,
        "a first install blocks nobody"
    );
    let spec =
        plane.get("/apis/apps/v1/namespaces/podberth/deployments/podberth")["spec"]["template"]["spec"]
            .take();
    let (container, root) = (&spec["containers"][0], Scratch::new());
    let mount = |policy: &str| {
        root.project(
            &text(&container["volumeMounts"][0]["mountPath"])[1..],
            &[("policy.yaml", policy.as_bytes())],
        )
    };
    mount(text(
        &plane.get("/api/v1/namespaces/podberth/configmaps/podberth-policy")["data"]["policy.yaml"],
    ));
    let (token, ca) = (plane.token(), read(&plane.ca_path));
    root.project(
        "var/run/secrets/kubernetes.io/serviceaccount",
        &[
            ("token", token.as_bytes()),
            ("ca.crt", ca.as_bytes()),
            ("namespace", b"podberth"),
        ],
    );
    std::fs::copy("dist/podberth", root.path("podberth")).unwrap();

    // With no pod network, the Service's own address stands for the pod's.
    let address = format!(
        "{}:8443",
        text(&plane.get("/api/v1/namespaces/podberth/services/podberth")["spec"]["clusterIP"])
    );
    let user = format!(
        "--userspec={}:{}",
        spec["securityContext"]["runAsUser"], spec["securityContext"]["runAsGroup"]
    );
    let (host, port) = plane.client.address.split_once(':').unwrap();
    let mut command = Command::new("chroot");
    command
        .args([&user, &root.path(""), "/podberth"])
        .args(items(&container["args"]).iter().map(text))
        .args(["--listen", &address]);
    command
        .env("KUBERNETES_SERVICE_HOST", host)
        .env("KUBERNETES_SERVICE_PORT", port)
        .env("HTTPS_PROXY", "http://127.0.0.1:1");
    let mut process = Process::logging_to(&plane.scratch.path("podberth.log"), &mut command);
    until("it has bootstrapped", || {
        Client::new(&address, &published_bundle(&plane), None)
            .named("podberth.podberth.svc")
            .is_ready()
    });
    mount(&policy("[{then: {nodeSelector: {pool: a}}}]"));
    until("a pod is placed", || {
        plane.dry_run("default", &pod("p", "")).unwrap()["spec"]["nodeSelector"]["pool"] == "a"
    });
    assert_eq!(
        plane.dry_run("kube-system", &pod("p", "")).unwrap()["spec"]["nodeSelector"],
        Value::Null
    );

    let bundle = published_bundle(&plane);
    plane.kubectl("apply -k manifests", "").success();
    assert_eq!(
        published_bundle(&plane),
        bundle,
        "applying again must keep the bundle"
    );
    for component in files_in("manifests/components") {
        let overlay = Scratch::new();
        shell("cp -r manifests/* $OUT", &overlay);
        overlay.write(
            "kustomization.yaml",
            format!(
                "{}components: [{}]\n",
                read("manifests/kustomization.yaml"),
                &component["manifests/".len()..]
            ),
        );
        let built = yaml_documents(
            &plane
                .kubectl(&format!("kustomize {}", overlay.path("")), "")
                .success(),
        );
        let has_write_rights = built
            .iter()
            .any(|object| object["metadata"]["name"] == "podberth-certs");
        assert_eq!(has_write_rights, !component.contains("cert"), "{component}");
        let is_built_in = |object: &&Value| {
            !["cert-manager.io/v1", "monitoring.coreos.com/v1"]
                .contains(&text(&object["apiVersion"]))
        };
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": built.iter().filter(is_built_in).collect::<Vec<_>>()});
        plane
            .kubectl("apply --dry-run=server -f -", &list.to_string())
            .success();
    }
    process.signal("TERM");
    assert_eq!(process.exit_code(), Some(0));
}
