//! The AdmissionReview that goes back. It is derived from the request, and cannot be both a patch and a denial.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::patch::{self, PatchOp};
use super::review::Review;
use crate::document::{Json, write_string};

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
    let mut out = String::with_capacity(2048);
    out += r#"{"apiVersion":"#;
    write_string(&mut out, review.version);
    out += r#","kind":"AdmissionReview","response":{"uid":"#;
    write_string(&mut out, review.uid());
    match verdict {
        Verdict::Allow(operations) if operations.is_empty() => out += r#","allowed":true"#,
        Verdict::Allow(operations) => {
            // Most of a reply is this, and base64 has nothing to escape.
            out += r#","allowed":true,"patchType":"JSONPatch","patch":""#;
            STANDARD.encode_string(patch::encode(operations), &mut out);
            out.push('"');
        }
        Verdict::Deny(Denial { code, message }) => {
            out += &format!(r#","allowed":false,"status":{{"code":{code},"message":"#);
            write_string(&mut out, message);
            out.push('}');
        }
    }
    if !warnings.is_empty() {
        out += r#","warnings":"#;
        Json::array(within_limits(warnings)).write(&mut out);
    }
    if !annotations.entries().is_empty() {
        out += r#","auditAnnotations":"#;
        annotations.write(&mut out);
    }
    out + "}}"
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
