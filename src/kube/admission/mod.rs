//! What passes between the API server and a webhook: the registration, the review, the reply and its patch.

pub mod patch;
pub mod registration;
pub mod reply;
pub mod request;
pub mod review;
