//! The AdmissionReview that goes back. It is derived from the request, and cannot be both a patch and a denial.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use super::patch::{self, PatchOp};
use super::review::Review;
use crate::document::{Json, to_json};

/// Past 4,096 characters in one request, the API server cuts each warning to 256 and drops the excess.
const MAX_WARNING_CHARS: usize = 256;
const MAX_WARNINGS_CHARS: usize = 4096;

/// Whether the request is let through, and with which edits.
#[derive(Debug)]
pub enum Verdict<'a> {
    Allow(Vec<PatchOp<'a>>),
    Deny(Denial),
}

impl Default for Verdict<'_> {
    fn default() -> Self {
        Self::Allow(Vec::new())
    }
}

/// A refusal, as the user gets it.
#[derive(Clone, Debug, Serialize)]
pub struct Denial {
    /// An HTTP status, which the API server passes on to the user.
    pub code: u16,
    pub message: String,
}

/// The AdmissionReview.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'r> {
    api_version: &'r str,
    kind: &'r str,
    response: Response<'r>,
}

/// Its AdmissionResponse.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'r> {
    uid: &'r str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'r Denial>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<Json<'r>>,
}

/// `annotations` are for the audit log. The API server puts the webhook's name before each key.
pub fn encode(
    review: &Review,
    verdict: &Verdict,
    warnings: &[String],
    annotations: Json,
) -> String {
    let (patch, status) = match verdict {
        Verdict::Allow(operations) if operations.is_empty() => (None, None),
        Verdict::Allow(operations) => (Some(STANDARD.encode(patch::encode(operations))), None),
        Verdict::Deny(denial) => (None, Some(denial)),
    };
    let response = Response {
        uid: review.uid(),
        allowed: status.is_none(),
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch,
        status,
        warnings: within_limits(warnings),
        audit_annotations: Some(annotations).filter(|it| !it.entries().is_empty()),
    };
    let reply = Reply {
        api_version: review.version,
        kind: "AdmissionReview",
        response,
    };
    to_json(&reply, 2048)
}

/// A warning travels in an HTTP header, and one with a control character is dropped whole.
fn within_limits(warnings: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut total = 0;
    for warning in warnings {
        let mut line: Vec<char> = warning.trim().chars().take(MAX_WARNING_CHARS + 1).collect();
        if line.len() > MAX_WARNING_CHARS {
            line.splice(MAX_WARNING_CHARS - 3.., "...".chars());
        }
        let printable = |c: &char| if c.is_control() { ' ' } else { *c };
        let text: String = line.iter().map(printable).collect();
        if total + line.len() <= MAX_WARNINGS_CHARS && !kept.contains(&text) {
            total += line.len();
            kept.push(text);
        }
    }
    kept
}
