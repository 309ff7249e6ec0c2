//! Where the API server is, and how to prove who we are. Files are read anew for each call, as they rotate.

use std::fmt;
use std::path::PathBuf;

#[cfg(feature = "commands")]
use super::plugin::Plugin;
use crate::document::FileProblem;
use crate::system::files::{self, FileError};
#[cfg(feature = "commands")]
use crate::system::sync::lock;
use crate::tls::{self, ClientSettings, MAX_PEM_BYTES, TlsError};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// How to reach an API server, from a kubeconfig or from the pod's service account.
#[derive(Default)]
pub struct Credentials {
    /// The server's URL, with no slash at the end.
    pub server: String,
    /// The namespace that commands work in by default.
    pub namespace: Option<String>,
    pub is_in_pod: bool,
    pub ca: Option<Material>,
    pub token: Option<Material>,
    /// A user's name and password, in base64. Only a proxy in front of the API server can want them.
    pub basic: Option<String>,
    /// A client certificate's chain, and its key.
    pub identity: Option<(Material, Material)>,
    #[cfg(feature = "commands")]
    pub plugin: Option<Plugin>,
    pub skip_verification: bool,
    pub proxy: Option<String>,
    pub server_name: Option<String>,
}

/// A certificate, key or token.
pub enum Material {
    File(PathBuf),
    Inline(Vec<u8>),
}

/// The credentials as they are at one moment.
#[derive(Clone)]
pub struct CurrentCredentials {
    pub settings: ClientSettings,
    pub token: Option<String>,
}

impl Credentials {
    /// The pod's service account. `None` outside a pod.
    pub fn in_cluster() -> Option<Self> {
        let host = std::env::var("KUBERNETES_SERVICE_HOST")
            .ok()
            .filter(|host| !host.is_empty())?;
        let port = std::env::var("KUBERNETES_SERVICE_PORT").unwrap_or("443".to_owned());
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host
        };
        let file = |name| PathBuf::from(SERVICE_ACCOUNT).join(name);
        Some(Self {
            server: format!("https://{host}:{port}"),
            namespace: std::fs::read_to_string(file("namespace"))
                .ok()
                .map(|name| name.trim().to_owned()),
            is_in_pod: true,
            ca: Some(Material::File(file("ca.crt"))),
            token: Some(Material::File(file("token"))),
            ..Self::default()
        })
    }

    pub fn read(&self) -> Result<CurrentCredentials, CredentialError> {
        let identity = match &self.identity {
            Some((chain, key)) => Some((chain.read()?, key.read()?)),
            None => None,
        };
        let token = self.token.as_ref().map(Material::read).transpose()?;
        #[cfg(feature = "commands")]
        let (token, identity) = match &self.plugin {
            Some(plugin) => {
                let status = plugin
                    .status()
                    .map_err(|why| CredentialError::Plugin(plugin.command.clone(), why))?;
                let field = |name| Some(status.get(name)?.as_str()?.as_bytes().to_vec());
                let pair = field("clientCertificateData").zip(field("clientKeyData"));
                (token.or(field("token")), identity.or(pair))
            }
            None => (token, identity),
        };
        let token = token.map(|token| String::from_utf8_lossy(&token).trim().to_owned());
        if let Some(token) = &token
            && (token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(CredentialError::BadToken);
        }
        let ca = match &self.ca {
            Some(ca) => Some(ca.read()?),
            None if self.server.starts_with("https") => tls::system_roots(),
            None => None,
        };
        let settings = ClientSettings {
            ca,
            identity,
            skip_verification: self.skip_verification,
            proxy: self.proxy.clone(),
            server_name: self.server_name.clone(),
        };
        Ok(CurrentCredentials { settings, token })
    }

    /// Drops the cached credentials after a 401, so that the next call reads them again.
    pub fn forget(&self) {
        #[cfg(feature = "commands")]
        if let Some(plugin) = &self.plugin {
            *lock(&plugin.status) = None;
        }
    }
}

impl Material {
    pub fn read(&self) -> Result<Vec<u8>, FileError> {
        match self {
            Self::File(path) => files::read(path, MAX_PEM_BYTES),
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
    BadToken,
    /// An exec plugin failed. This has its command and its error.
    Plugin(PathBuf, String),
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
            Self::BadToken => {
                f.write_str("the token is empty, or has characters that no token has")
            }
            Self::Plugin(command, why) => {
                write!(f, "the credential plugin {}: {why}", command.display())
            }
        }
    }
}
