//! What a kubeconfig's context comes down to. Files are read anew for each call, as they rotate.

use std::fmt;
use std::path::PathBuf;

use super::agent::Route;
use super::plugin::Plugin;
use crate::cluster::client::Client;
use crate::cluster::credentials::{Credentials, Session, bearer};
use crate::document::{FileProblem, Invalid};
use crate::system::files::FileError;
use crate::system::threads::lock;
use crate::tls::{TlsError, pem};

/// One context's cluster and user.
#[derive(Default)]
pub struct KubeContext {
    /// The server's URL, with no slash at the end.
    pub server: String,
    /// The namespace that commands work in by default.
    pub namespace: Option<String>,
    pub ca: Option<Material>,
    pub token: Option<Material>,
    /// A user's name and password, in base64. Only a proxy in front of the API server can want them.
    pub basic: Option<String>,
    /// A client certificate's chain, and its key.
    pub identity: Option<(Material, Material)>,
    pub plugin: Option<Plugin>,
    pub route: Route,
}

/// A certificate, key or token.
pub enum Material {
    File(PathBuf),
    Inline(Vec<u8>),
}

impl KubeContext {
    pub fn connect(self) -> Result<Client, Invalid> {
        Client::new(self.server.clone(), self.namespace.clone(), Box::new(self))
    }
}

impl Credentials for KubeContext {
    fn read(&self, last: Option<&Session>) -> Result<Session, Invalid> {
        let mut identity = match &self.identity {
            Some((chain, key)) => Some((chain.read()?, key.read()?)),
            None => None,
        };
        let mut token = self.token.as_ref().map(Material::read).transpose()?;
        if let Some(plugin) = &self.plugin {
            let command = plugin.command.display();
            let failed = |why| Invalid(format!("the credential plugin {command}: {why}"));
            let status = plugin.status().map_err(failed)?;
            let field = |name| Some(status.get(name)?.as_str()?.as_bytes().to_vec());
            identity = identity.or(field("clientCertificateData").zip(field("clientKeyData")));
            token = token.or(field("token"));
        }
        let authorization = match token {
            Some(token) => Some(bearer(&token)?),
            None => self.basic.as_ref().map(|basic| format!("Basic {basic}")),
        };
        let ca = match &self.ca {
            Some(ca) => Some(ca.read()?),
            None if self.server.starts_with("https") => pem::system_roots(),
            None => None,
        };
        let mut pems = ca.clone().unwrap_or_default();
        if let Some((chain, key)) = &identity {
            pems.extend(chain.iter().chain(key));
        }
        let agent = match last {
            Some(last) if last.pems == pems => last.agent.clone(),
            Some(_) | None => self.route.agent(ca.as_deref(), identity.as_ref())?,
        };
        Ok(Session {
            agent,
            pems,
            authorization,
        })
    }

    fn forget(&self) {
        if let Some(plugin) = &self.plugin {
            *lock(&plugin.status) = None;
        }
    }
}

impl Material {
    pub fn read(&self) -> Result<Vec<u8>, TlsError> {
        match self {
            Self::File(path) => pem::read(path),
            Self::Inline(bytes) => Ok(bytes.clone()),
        }
    }
}

/// Why there are no credentials to call with. None quotes a secret.
#[derive(Debug)]
pub enum CredentialError {
    File(FileError),
    Tls(TlsError),
    /// With the kubeconfig files, and what none of them has.
    NotConfigured(String, String),
}

impl From<FileError> for CredentialError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

impl From<FileProblem> for CredentialError {
    fn from(problem: FileProblem) -> Self {
        Self::File(problem.into())
    }
}

impl From<TlsError> for CredentialError {
    fn from(error: TlsError) -> Self {
        Self::Tls(error)
    }
}

impl fmt::Display for CredentialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(error) => error.fmt(f),
            Self::Tls(error) => error.fmt(f),
            Self::NotConfigured(files, what) => write!(f, "{files}: {what}"),
        }
    }
}
