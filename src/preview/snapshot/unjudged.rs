//! Checks that were skipped for this input.

use serde::Serialize;

use crate::kube::meta::kind::Kind;

/// An object or a check that was left out.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unjudged {
    pub object: String,
    pub reason: String,
    /// The kind whose objects are lacking, if that is the cause. It tells which answers this bears on.
    #[serde(skip)]
    pub unread: Option<Kind>,
    /// Set if it bears only on the pods of this namespace.
    #[serde(skip)]
    pub namespace: Option<String>,
}

impl Unjudged {
    pub fn new(object: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            object: object.into(),
            reason: reason.into(),
            unread: None,
            namespace: None,
        }
    }

    pub fn for_lack_of(self, kind: Kind) -> Self {
        Self {
            unread: Some(kind),
            ..self
        }
    }
}
