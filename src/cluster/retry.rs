//! A command's reads. No pod waits for them, so they are retried as client-go retries, and may be slow.

use std::thread;
use std::time::{Duration, Instant};

use super::api_error::{ApiError, CutOff};
use super::client::{self, Client, JSON, MAX_BODY_BYTES, Method, Request};
use crate::document::{Json, View};

/// client-go's number, for an API server that says when to come back.
const MAX_THROTTLED: u32 = 10;
/// For an API server that fails, or drops the connection.
const MAX_FAILURES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);
/// Ends a reply that trickles. The largest page takes less at 128 kbit/s.
const MAX_REPLY_TIME: Duration = Duration::from_secs(600);

impl Client {
    /// `None` if it is not found.
    pub fn read_object(&self, path: &str) -> Result<Option<Json<'static>>, ApiError> {
        client::found(self.read(path), &View::Whole)
    }

    /// The reply as it came.
    pub fn read(&self, path: &str) -> Result<String, ApiError> {
        self.read_as(path, JSON, MAX_BODY_BYTES)
    }

    pub(super) fn read_as(
        &self,
        path: &str,
        accept: &'static str,
        max_reply_bytes: u64,
    ) -> Result<String, ApiError> {
        self.retried(Method::Get, path, accept, "", max_reply_bytes)
    }

    /// A POST that stores nothing: a dry run, or a review of rights.
    pub fn ask(&self, path: &str, body: &Json) -> Result<String, ApiError> {
        self.retried(Method::Post, path, JSON, &body.to_string(), MAX_BODY_BYTES)
    }

    /// Whether these credentials may do that to a core resource, in one namespace.
    pub fn may_within(
        &self,
        namespace: &str,
        verb: &str,
        resource: &str,
    ) -> Result<bool, ApiError> {
        Ok(client::is_allowed(&self.ask(
            client::ACCESS_REVIEWS,
            &client::access_review(namespace, verb, resource),
        )?))
    }

    fn retried(
        &self,
        method: Method,
        path: &str,
        accept: &'static str,
        body: &str,
        max_reply_bytes: u64,
    ) -> Result<String, ApiError> {
        let mut retries = Retries::default();
        loop {
            let reply = self.attempt(Request {
                method,
                path,
                accept,
                body,
                max_reply_bytes,
                deadline: Instant::now() + MAX_REPLY_TIME,
                max_silence: Some(self.request_timeout),
            });
            let Err(error) = &reply else {
                return reply;
            };
            let Some(wait) = retries.wait_after(error) else {
                return reply;
            };
            if error.status == Some(401) {
                self.credentials.forget();
            }
            thread::sleep(wait);
        }
    }
}

/// How often one read has failed, in each way.
#[derive(Default)]
struct Retries {
    unauthorized: u32,
    throttled: u32,
    timeouts: u32,
    failures: u32,
}

impl Retries {
    /// `None` if it is time to give up.
    fn wait_after(&mut self, error: &ApiError) -> Option<Duration> {
        let (count, most, wait) = match (error.cut_off, error.status, error.retry_after) {
            (Some(CutOff::TooLarge), ..) => return None,
            (Some(CutOff::TooSlow), ..) => (&mut self.timeouts, 1, Duration::ZERO),
            // The token may have rotated since it was read.
            (None, Some(401), _) => (&mut self.unauthorized, 1, Duration::ZERO),
            (None, Some(429 | 500..), Some(wait)) => (
                &mut self.throttled,
                MAX_THROTTLED,
                wait.min(MAX_RETRY_AFTER),
            ),
            (None, Some(429), None) => (&mut self.throttled, MAX_THROTTLED, Duration::from_secs(1)),
            (None, Some(500..) | None, _) => {
                let wait = FIRST_BACKOFF * 2_u32.pow(self.failures);
                (&mut self.failures, MAX_FAILURES, wait)
            }
            (None, Some(_), _) => return None,
        };
        *count += 1;
        (*count <= most).then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_its_waits() {
        for (status, retry_after, cut_off, milliseconds) in [
            (Some(500), None, None, vec![200, 400, 800]),
            (None, None, None, vec![200, 400, 800]),
            (Some(503), Some(2), None, vec![2000; 10]),
            (Some(429), Some(600), None, vec![30_000; 10]),
            (Some(429), None, None, vec![1000; 10]),
            (Some(401), None, None, vec![0]),
            (None, None, Some(CutOff::TooSlow), vec![0]),
            (None, None, Some(CutOff::TooLarge), vec![]),
            (Some(403), Some(1), None, vec![]),
            (Some(404), None, None, vec![]),
            (Some(410), None, None, vec![]),
        ] {
            let error = ApiError {
                status,
                message: String::new(),
                retry_after: retry_after.map(Duration::from_secs),
                cut_off,
            };
            let mut retries = Retries::default();
            let waits = std::iter::from_fn(|| retries.wait_after(&error));
            let waits: Vec<u128> = waits.map(|wait| wait.as_millis()).collect();
            assert_eq!(waits, milliseconds, "{error:?}");
        }
    }
}
