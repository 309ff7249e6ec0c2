//! Where an object is in the API, and what messages call it.

use std::fmt::Write as _;

use crate::document::quoted;
use crate::kube::meta::kind::{ApiNames, Kind};

/// The URL path of an object, or with an empty name, of its collection. `namespace` is empty for the
/// whole cluster.
pub fn of(kind: Kind, namespace: &str, name: &str) -> String {
    let ApiNames {
        api_version,
        plural,
        ..
    } = kind.api();
    path(api_version, namespace, plural, name)
}

/// The URL path of any resource, by its API version and plural.
pub fn path(api_version: &str, namespace: &str, plural: &str, name: &str) -> String {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    let mut path = format!("/{root}/{api_version}");
    if !namespace.is_empty() {
        path.extend(["/namespaces/", &escape(namespace)]);
    }
    path.extend(["/", plural]);
    if !name.is_empty() {
        path.extend(["/", &escape(name)]);
    }
    path
}

/// Names come from reviews, and must stay one segment of the URL.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'-' || (byte == b'.' && !text.starts_with('.'))
        {
            escaped.push(char::from(byte));
        } else {
            _ = write!(escaped, "%{byte:02X}");
        }
    }
    escaped
}

/// For messages: `ReplicaSet "web-1"`.
pub fn describe(kind: &str, name: &str) -> String {
    format!("{kind} {}", quoted(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(
            super::path("apps/v1", "a/b", "jobs", "x?y#é %"),
            "/apis/apps/v1/namespaces/a%2Fb/jobs/x%3Fy%23%C3%A9%20%25"
        );
        assert_eq!(
            super::path("v1", "", "namespaces", ".."),
            "/api/v1/namespaces/%2E%2E"
        );
    }
}
