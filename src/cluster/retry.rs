//! A command's reads. No pod waits for them, so they are retried as client-go retries, and may be slow.

use std::thread;
use std::time::{Duration, Instant};

use super::api_error::{ApiError, CutOff};
use super::client::{self, Client, Method, Request};
use super::list::ListQuery;
use crate::document::{Json, View};

const MAX_SILENCE: Duration = Duration::from_secs(20);
/// client-go's number, for an API server that says when to come back.
const MAX_THROTTLED: u32 = 10;
/// For an API server that fails, or drops the connection.
const MAX_FAILURES: u32 = 3;
const MAX_RESTARTS: usize = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);
/// Ends a reply that trickles. The largest page takes less at 128 kbit/s.
const MAX_REPLY_TIME: Duration = Duration::from_secs(600);

impl ApiError {
    pub fn is_forbidden(&self) -> bool {
        self.status == Some(403)
    }
}

impl Client {
    /// `None` if it is not found.
    pub fn read_object(&self, path: &str) -> Result<Option<Json<'static>>, ApiError> {
        client::found(self.read(path), &View::Whole)
    }

    /// The reply as it came.
    pub fn read(&self, path: &str) -> Result<String, ApiError> {
        self.retried(Request::get(path, Instant::now()))
    }

    /// Gives `each` the JSON text of every item, once. If the API server forgets where it had got to, it goes on from
    /// the same item, though the rest may be of a later moment.
    pub fn list<E>(
        &self,
        query: ListQuery,
        mut each: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), ListError<E>> {
        // A list is in the order of its keys. After a restart, items up to `seen` are passed over.
        let mut seen = String::new();
        let mut last_item = String::new();
        let mut restarts = 0;
        loop {
            let listed = query.pages(
                |request| self.retried(request),
                |item| {
                    if seen.is_empty() || key_of(item) > seen {
                        item.clone_into(&mut last_item);
                        each(item).map_err(ListError::Item)?;
                    }
                    Ok(())
                },
            );
            let Err(ListError::Api(error)) = &listed else {
                return listed;
            };
            match error.status {
                Some(410) if restarts < MAX_RESTARTS => restarts += 1,
                // A caller may do without a list that is forbidden or not served, but never without half of one.
                Some(403 | 404) if !last_item.is_empty() => {
                    return Err(
                        ApiError::unusable(format!("its list broke off, as {error}")).into(),
                    );
                }
                _ => return listed,
            }
            if !last_item.is_empty() {
                seen = key_of(&last_item);
            }
        }
    }

    /// A POST that stores nothing: a dry run, or a review of rights.
    pub fn ask(&self, path: &str, body: &Json) -> Result<String, ApiError> {
        self.retried(Request {
            method: Method::Post,
            body: &body.to_string(),
            ..Request::get(path, Instant::now())
        })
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

    /// Each attempt gets a deadline of its own.
    fn retried(&self, request: Request) -> Result<String, ApiError> {
        let mut retries = Retries::default();
        loop {
            let reply = self.attempt(Request {
                deadline: Instant::now() + MAX_REPLY_TIME,
                max_silence: self.max_silence.or(Some(MAX_SILENCE)),
                ..request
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
            // What is too large or not implemented will be so the next time.
            (Some(CutOff::TooLarge), ..) | (None, Some(501), _) => return None,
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

fn key_of(item: &str) -> String {
    let view = View::only([("namespace", View::Text), ("name", View::Text)]).under(&["metadata"]);
    let object = view.read(item).unwrap_or_default();
    format!(
        "{}/{}",
        object.get("metadata").text("namespace"),
        object.get("metadata").text("name")
    )
}

/// Why a list was not gone through.
pub enum ListError<E> {
    Api(ApiError),
    /// The caller's function failed on an item.
    Item(E),
}

impl<E> From<ApiError> for ListError<E> {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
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
