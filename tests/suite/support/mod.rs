//! What the tests and the benchmark share.

pub mod balancer;
pub mod control_plane;
pub mod dice;
pub mod mock_api;
pub mod neighbour;
pub mod split;
pub mod stored;
pub mod webhook;
pub mod wire;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

/// Generous: it only bounds a test that is going to fail.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A directory that is removed when the test ends.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let path = std::env::temp_dir().join(format!(
            "podberth-test-{}-{}",
            std::process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        ));
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.join(name).to_str().unwrap().to_owned()
    }

    /// Replaces the file in one step, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let (path, draft) = (self.path(name), self.path(".draft"));
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    /// Puts `files` in `volume` as the kubelet does: links through `..data`, which is swapped in one step.
    pub fn project(&self, volume: &str, files: &[(&str, &[u8])]) -> String {
        let (root, generation) = (
            self.0.join(volume),
            format!("..{:?}", std::time::UNIX_EPOCH.elapsed().unwrap()),
        );
        for (name, content) in files {
            self.write(&format!("{volume}/{generation}/{name}"), content);
            _ = std::os::unix::fs::symlink(format!("..data/{name}"), root.join(name));
        }
        let old = fs::read_link(root.join("..data"));
        std::os::unix::fs::symlink(generation, root.join("..new")).unwrap();
        fs::rename(root.join("..new"), root.join("..data")).unwrap();
        old.into_iter()
            .for_each(|old| fs::remove_dir_all(root.join(old)).unwrap());
        self.path(volume)
    }

    /// A CA, a certificate for loopback and its key, by path.
    pub fn certificates(&self, name: &str) -> [String; 3] {
        podberth(
            [
                "certs",
                "--dns-name",
                "127.0.0.1",
                "--out",
                &self.path(name),
            ],
            "",
        )
        .success();
        ["ca.crt", "tls.crt", "tls.key"].map(|file| self.path(&format!("{name}/{file}")))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// A child that is killed when the test ends.
pub struct Process(pub Child);

impl Process {
    pub fn logging_to(log: &str, command: &mut Command) -> Self {
        let log = fs::File::create(log).unwrap();
        Self(
            command
                .stdin(Stdio::null())
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap(),
        )
    }

    pub fn signal(&self, name: &str) {
        run(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]),
            "",
        )
        .success();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the process exits", || self.0.try_wait().unwrap()).code()
    }

    /// A number from /proc, such as `Threads`, or `VmRSS` in KiB.
    pub fn status(&self, field: &str) -> usize {
        self.try_status(field).unwrap()
    }

    /// Figures of memory are gone once the process has exited.
    pub fn try_status(&self, field: &str) -> Option<usize> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.lines().find_map(|line| {
            line.strip_prefix(field)?
                .split_whitespace()
                .nth(1)?
                .parse()
                .ok()
        })
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0.id()))
            .unwrap()
            .count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// The binary, or the one in PODBERTH_BINARY, cut off from any cluster or collector in the environment.
pub fn command() -> Command {
    let mut command = Command::new(
        std::env::var("PODBERTH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_podberth").to_owned()),
    );
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", "/nonexistent");
    command
}

pub fn podberth<S: AsRef<OsStr>>(
    arguments: impl IntoIterator<Item = S>,
    stdin: impl AsRef<[u8]>,
) -> Output {
    run(command().args(arguments), stdin)
}

pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
    std::thread::spawn(move || pipe.write_all(&stdin));
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Output {
        code: output.status.code(),
        stdout,
        stderr,
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, attempt)
}

#[track_caller]
pub fn within<T>(time: Duration, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + time;
    loop {
        match attempt() {
            Some(result) => return result,
            None => assert!(Instant::now() < deadline, "gave up waiting until {what}"),
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(
        text.as_ref().contains(part),
        "{part:?} is not in:\n{}",
        text.as_ref()
    );
}

/// Runs `work` for each number below `count`, all at once.
pub fn concurrently<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count)
            .map(|number| scope.spawn(move || work(number)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// A loopback address that stays free until its caller's child listens on it.
///
/// The kernel gives out no port this low by itself, and the claim keeps other test runs off it.
pub fn free_address() -> String {
    static CLAIMS: Mutex<Vec<UnixListener>> = Mutex::new(Vec::new());
    let range = read("/proc/sys/net/ipv4/ip_local_port_range");
    let lowest_given_out: u16 = range.split_whitespace().next().unwrap().parse().unwrap();
    for port in (1024..lowest_given_out).rev() {
        let name = SocketAddr::from_abstract_name(format!("podberth-test-port-{port}")).unwrap();
        let address = format!("127.0.0.1:{port}");
        if let Ok(claim) = UnixListener::bind_addr(&name) {
            CLAIMS.lock().unwrap().push(claim);
            // Only a connection is tried, since a listener could leak into a child that is starting.
            if TcpStream::connect(&address).is_err() {
                return address;
            }
        }
    }
    panic!("no port below {lowest_given_out} is free");
}

/// The documents of a YAML text, as another parser's tree gives them.
pub fn yaml_documents(text: &str) -> Vec<Value> {
    fn convert(yaml: &yaml_rust2::Yaml) -> Value {
        use yaml_rust2::Yaml;
        match yaml {
            Yaml::Real(text) => serde_json::from_str(text).unwrap(),
            Yaml::Integer(number) => json!(number),
            Yaml::String(text) => json!(text),
            Yaml::Boolean(flag) => json!(flag),
            Yaml::Array(items) => items.iter().map(convert).collect(),
            Yaml::Hash(entries) => entries
                .iter()
                .map(|(key, value)| (key.as_str().unwrap(), convert(value)))
                .collect(),
            _ => Value::Null,
        }
    }
    yaml_rust2::YamlLoader::load_from_str(text)
        .unwrap()
        .iter()
        .map(convert)
        .collect()
}

pub fn yaml(text: &str) -> Value {
    yaml_documents(text).remove(0)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn policy(rules: &str) -> String {
    format!("apiVersion: podberth/v1\nkind: Policy\nrules: {rules}\n")
}

/// Selects nodes by the namespace's label `pool`.
pub fn pool_policy() -> String {
    policy("[{name: pool, then: {nodeSelector: {pool: \"$(namespace.labels['pool'])\"}}}]")
}

/// `spec` is the inside of a YAML map.
pub fn pod(name: &str, spec: &str) -> Value {
    let mut pod = yaml(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: '{name}'}}, spec: {{{spec}}}}}"
    ));
    pod["spec"]
        .as_object_mut()
        .unwrap()
        .entry("containers")
        .or_insert(json!([{"name": "a", "image": "a:1"}]));
    pod
}

pub fn envelope(request: &Value) -> String {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

pub fn review(namespace: &str, pod: &Value) -> String {
    let (kind, resource) = (json!({"kind": "Pod"}), json!({"resource": "pods"}));
    envelope(
        &json!({"uid": "u", "kind": kind, "resource": resource, "namespace": namespace, "operation": "CREATE", "object": pod}),
    )
}

pub fn patched(object: &Value, response: &Value) -> Value {
    let mut object = object.clone();
    assert_eq!(response["patch"].is_null(), response["patchType"].is_null());
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
    }
    object
}

/// `cluster` and `user` are the fields of those two sections.
pub fn kubeconfig(cluster: &Value, user: &Value) -> String {
    let context = json!({"name": "a", "context": {"cluster": "a", "user": "a"}});
    let (clusters, users) = (
        json!([{"name": "a", "cluster": cluster}]),
        json!([{"name": "a", "user": user}]),
    );
    json!({"apiVersion": "v1", "kind": "Config", "current-context": "a", "contexts": [context], "clusters": clusters, "users": users}).to_string()
}

pub fn files_in(directory: &str) -> Vec<String> {
    let mut files: Vec<String> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path().to_str().unwrap().to_owned())
        .collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

pub fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"))
}
