//! The AdmissionReview that goes back. It is derived from the request, and cannot be both a patch and a denial.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::patch::{self, PatchOp};
use super::review::Review;
use crate::document::Json;

/// Past 4,096 characters in one request, the API server cuts each warning to 256 and drops the excess.
const MAX_WARNING_CHARS: usize = 256;
const MAX_WARNINGS_CHARS: usize = 4096;

/// Whether the request is let through, and with which edits.
#[derive(Debug)]
pub enum Verdict<'a> {
    Allow(Vec<PatchOp<'a>>),
    Deny(Denial),
}

/// A refusal, as the user gets it.
#[derive(Clone, Debug)]
pub struct Denial {
    /// An HTTP status, which the API server passes on to the user.
    pub code: u16,
    pub message: String,
}

/// `annotations` are for the audit log. The API server puts the webhook's name before each key.
pub fn encode(
    review: &Review,
    verdict: &Verdict,
    warnings: &[String],
    annotations: Json,
) -> String {
    let mut response = Vec::with_capacity(6);
    response.extend([
        ("uid", review.uid().into()),
        ("allowed", matches!(verdict, Verdict::Allow(_)).into()),
    ]);
    match verdict {
        Verdict::Allow(operations) if operations.is_empty() => {}
        Verdict::Allow(operations) => {
            let patch = STANDARD.encode(patch::encode(operations));
            response.extend([("patchType", "JSONPatch".into()), ("patch", patch.into())]);
        }
        Verdict::Deny(Denial { code, message }) => {
            let status = [
                ("code", i64::from(*code).into()),
                ("message", message.as_str().into()),
            ];
            response.push(("status", Json::object(status)));
        }
    }
    if !warnings.is_empty() {
        response.push(("warnings", Json::array(within_limits(warnings))));
    }
    if !annotations.entries().is_empty() {
        response.push(("auditAnnotations", annotations));
    }
    let mut out = String::with_capacity(1024);
    let envelope = [
        ("apiVersion", review.version.into()),
        ("kind", "AdmissionReview".into()),
    ];
    Json::object(
        envelope
            .into_iter()
            .chain([("response", Json::object(response))]),
    )
    .write(&mut out);
    out
}

/// A warning travels in an HTTP header, and one with a control character is dropped whole.
fn within_limits(warnings: &[String]) -> Vec<String> {
    let (mut kept, mut total) = (Vec::new(), 0);
    for warning in warnings {
        let mut line: Vec<char> = warning.trim().chars().take(MAX_WARNING_CHARS + 1).collect();
        if line.len() > MAX_WARNING_CHARS {
            line.splice(MAX_WARNING_CHARS - 3.., "...".chars());
        }
        let text: String = line
            .iter()
            .map(|c| if c.is_control() { ' ' } else { *c })
            .collect();
        if total + line.len() <= MAX_WARNINGS_CHARS && !kept.contains(&text) {
            total += line.len();
            kept.push(text);
        }
    }
    kept
}
