//! The PodSecurity plugin, by a namespace's labels. The API does not show the cluster's defaults or its exemptions.

use crate::document::{Invalid, Json};
use crate::kube::meta::metadata::Meta;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::version::Minor;
use crate::preview::snapshot::HANDLERS;

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
/// Each with the version from which it is allowed.
const SAFE_SYSCTLS: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
    ("net.ipv4.tcp_notsent_lowat", 37),
];
const SELINUX_TYPES: [(&str, u32); 5] = [
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];
const RESTRICTED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
const CONFINED: [&str; 2] = ["RuntimeDefault", "Localhost"];
pub const REFUSAL: &str = "Pod Security";

pub fn check(pod: &Json, namespace: &Meta) -> Result<(), Invalid> {
    let label =
        |key: &str| namespace.tag(Tags::Labels, &format!("pod-security.kubernetes.io/{key}"));
    let level = label("enforce").unwrap_or("privileged");
    if level == "privileged" {
        return Ok(());
    }
    let Minor(version) = label("enforce-version")
        .and_then(Minor::parse)
        .unwrap_or(Minor(u32::MAX));
    let mut broken = baseline(Pod(pod), version);
    if level != "baseline" {
        broken.extend(restricted(Pod(pod), version));
    }
    if broken.is_empty() {
        return Ok(());
    }
    Err(Invalid(format!(
        "{REFUSAL} at level {level} refuses it, unless it is exempt: {}",
        broken.join("; ")
    )))
}

fn baseline(pod: Pod, version: u32) -> Vec<&'static str> {
    let spec = pod.spec();
    let own = spec.get("securityContext");
    let any_container = |is_bad: &dyn Fn(&Json) -> bool| {
        pod.containers().any(|it| is_bad(it.get("securityContext")))
    };
    let any = |is_bad: &dyn Fn(&Json) -> bool| is_bad(own) || any_container(is_bad);
    let is_allowed = |list: &[(&str, u32)], name: &str| {
        list.iter()
            .any(|(known, since)| *known == name && *since <= version)
    };
    let is_unconfined =
        |profile: &Json| !profile.is_null() && !CONFINED.contains(&profile.text("type"));
    let has_bad_selinux = |context: &Json| {
        let options = context.get("seLinuxOptions");
        !is_allowed(&SELINUX_TYPES, options.text("type"))
            || !options.text("user").is_empty()
            || !options.text("role").is_empty()
    };
    let has_bad_apparmor = pod
        .0
        .at(&["metadata", "annotations"])
        .pairs()
        .any(|(key, value)| {
            key.starts_with("container.apparmor.security.beta.kubernetes.io/")
                && !["", "runtime/default"].contains(&value)
                && !value.starts_with("localhost/")
        });
    let names_a_host = |container: &Json| {
        HANDLERS.iter().any(|path| {
            ["httpGet", "tcpSocket"]
                .iter()
                .any(|it| !container.at(path).get(it).text("host").is_empty())
        })
    };
    let mut ports = pod.containers().flat_map(|it| it.get("ports").items());
    let mut sysctls = own.get("sysctls").items().iter();
    failed([
        (
            ["hostNetwork", "hostPID", "hostIPC"]
                .iter()
                .any(|it| spec.get(it).is_true()),
            "it shares a namespace with its node",
        ),
        (
            any_container(&|it| it.get("privileged").is_true()),
            "a container is privileged",
        ),
        (
            any(&|it| it.at(&["windowsOptions", "hostProcess"]).is_true()),
            "it is a host process",
        ),
        (
            any_container(&|it| {
                added_capabilities(it).any(|it| !BASELINE_CAPABILITIES.contains(&it))
            }),
            "a container adds a capability that is not a default one",
        ),
        (
            pod.volume_types().any(|it| it == "hostPath"),
            "it has a hostPath volume",
        ),
        (
            ports.any(|it| it.get("hostPort").as_i64() > Some(0)),
            "it has a hostPort",
        ),
        (
            has_bad_apparmor || any(&|it| is_unconfined(it.get("appArmorProfile"))),
            "its AppArmor profile is unconfined",
        ),
        (any(&has_bad_selinux), "it has SELinux options of its own"),
        (
            !has_user_namespace(pod, version) && any_container(&unmasks_proc),
            "a container unmasks /proc",
        ),
        (
            version >= 19 && any(&|it| is_unconfined(it.get("seccompProfile"))),
            "its seccomp profile is unconfined",
        ),
        (
            sysctls.any(|it| !is_allowed(&SAFE_SYSCTLS, it.text("name"))),
            "it sets a sysctl that is not safe",
        ),
        (
            version >= 34 && pod.containers().any(names_a_host),
            "a probe or hook names a host",
        ),
    ])
}

fn restricted(pod: Pod, version: u32) -> Vec<&'static str> {
    let own = pod.spec().get("securityContext");
    let any_container = |is_bad: &dyn Fn(&Json) -> bool| {
        pod.containers().any(|it| is_bad(it.get("securityContext")))
    };
    let is_linux = version < 25 || pod.spec().get("os").text("name") != "windows";
    let is_root_barred = !has_user_namespace(pod, version);
    let may_be_root = |context: &Json| match context.get("runAsNonRoot") {
        Json::Null => !own.get("runAsNonRoot").is_true(),
        set => !set.is_true(),
    };
    let is_root = |context: &Json| context.get("runAsUser").as_i64() == Some(0);
    let keeps_capabilities = |context: &Json| {
        !context
            .at(&["capabilities", "drop"])
            .strings()
            .any(|it| it == "ALL")
            || added_capabilities(context).any(|it| it != "NET_BIND_SERVICE")
    };
    let lacks_seccomp = |context: &Json| {
        context.get("seccompProfile").is_null() && own.get("seccompProfile").is_null()
    };
    failed([
        (
            pod.volume_types()
                .any(|it| !RESTRICTED_VOLUMES.contains(&it)),
            "it has a volume of a restricted type",
        ),
        (
            version >= 8
                && is_linux
                && any_container(&|it| *it.get("allowPrivilegeEscalation") != Json::Bool(false)),
            "set allowPrivilegeEscalation: false",
        ),
        (
            is_root_barred
                && (*own.get("runAsNonRoot") == Json::Bool(false) || any_container(&may_be_root)),
            "set runAsNonRoot: true",
        ),
        (
            version >= 23 && is_root_barred && (is_root(own) || any_container(&is_root)),
            "it runs as user 0",
        ),
        (
            version >= 19 && is_linux && any_container(&lacks_seccomp),
            "set seccompProfile.type: RuntimeDefault",
        ),
        (
            version >= 22 && is_linux && any_container(&keeps_capabilities),
            "drop ALL capabilities, and add none but NET_BIND_SERVICE",
        ),
        (
            !is_root_barred && any_container(&unmasks_proc),
            "a container unmasks /proc",
        ),
    ])
}

fn failed<const N: usize>(checks: [(bool, &'static str); N]) -> Vec<&'static str> {
    checks
        .into_iter()
        .filter(|(fails, _)| *fails)
        .map(|(_, why)| why)
        .collect()
}

fn added_capabilities<'c>(context: &'c Json<'c>) -> impl Iterator<Item = &'c str> {
    context.at(&["capabilities", "add"]).strings()
}

fn unmasks_proc(context: &Json) -> bool {
    !["", "Default"].contains(&context.text("procMount"))
}

/// From 1.35 that relaxes some checks. `latest` is taken to be older, so that no refusal is missed.
fn has_user_namespace(pod: Pod, version: u32) -> bool {
    (35..u32::MAX).contains(&version) && *pod.spec().get("hostUsers") == Json::Bool(false)
}
