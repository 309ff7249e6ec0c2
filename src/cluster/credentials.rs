//! How podberth proves who it is to the API server.

use std::path::Path;

use ureq::Agent;

use crate::document::{Invalid, require};
use crate::tls::{self, pem};

pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A service account or, for the commands, a kubeconfig. It is read anew for each call, as files rotate.
pub trait Credentials: Send + Sync {
    /// It keeps the connections of the `last` session, if the certificates are still the same.
    fn read(&self, last: Option<&Session>) -> Result<Session, Invalid>;

    /// Drops whatever it has cached, after a 401.
    fn forget(&self) {}
}

/// The credentials as they are at one moment.
pub struct Session {
    pub agent: Agent,
    /// The certificates and keys that the agent was built from.
    pub pems: Vec<u8>,
    pub authorization: Option<String>,
}

/// The pod's own account.
pub struct ServiceAccount;

impl Credentials for ServiceAccount {
    fn read(&self, last: Option<&Session>) -> Result<Session, Invalid> {
        let file = |name| pem::read(&Path::new(SERVICE_ACCOUNT).join(name));
        let authorization = Some(bearer(&file("token")?)?);
        let pems = file("ca.crt")?;
        let agent = match last {
            Some(last) if last.pems == pems => last.agent.clone(),
            Some(_) | None => tls::client::agent(Some(&pems))?,
        };
        Ok(Session {
            agent,
            pems,
            authorization,
        })
    }
}

/// The `Authorization` header for a token.
pub fn bearer(token: &[u8]) -> Result<String, Invalid> {
    let token = String::from_utf8_lossy(token);
    let token = token.trim();
    let is_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    require(is_token, || {
        "the token is empty, or has characters that no token has".to_owned()
    })?;
    Ok(format!("Bearer {token}"))
}
