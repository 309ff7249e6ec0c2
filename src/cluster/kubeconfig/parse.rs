//! kubectl's config files. Errors name the place, and never quote a value that could be a secret.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::credentials::{CredentialError, KubeContext, Material};
use super::kuberc;
use super::plugin::{Interaction, Plugin};
use crate::document::{self, FileProblem, Node, did_you_mean, quoted};
use crate::system::files;

const MAX_BYTES: usize = 16 << 20;

/// podberth cannot impersonate. Passing over one of these would act as someone else than kubectl does.
const IMPERSONATION: [&str; 4] = ["as", "as-groups", "as-uid", "as-user-extra"];

/// The files of `KUBECONFIG` that exist, or else `~/.kube/config`.
pub fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list)
            .filter(|path| path.exists())
            .collect(),
        None => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .filter(|path| path.exists())
            .collect(),
    }
}

/// The credentials of this context, or else of the current one.
pub fn load(paths: &[PathBuf], context: Option<&str>) -> Result<KubeContext, CredentialError> {
    let mut contents = Vec::new();
    for path in paths {
        contents.push((path.as_path(), files::read(path, MAX_BYTES)?));
    }
    let credentials = parse(&contents, context)?;
    if let Some(plugin) = &credentials.plugin {
        kuberc::check_plugin(&plugin.command)?;
    }
    Ok(credentials)
}

/// As in kubectl, the first file that defines a name wins.
pub fn parse(
    contents: &[(&Path, Vec<u8>)],
    context: Option<&str>,
) -> Result<KubeContext, CredentialError> {
    let mut configs = Configs(Vec::new());
    for (path, bytes) in contents {
        // kubectl reads only the first document, and takes the last of two keys without a word.
        let documents = document::decode(bytes)
            .and_then(|text| document::parse_manifests(&text, &mut Vec::new()))
            .map_err(|problem| problem.in_file(path.display()))?;
        configs
            .0
            .push((path, documents.into_iter().next().unwrap_or_default()));
    }
    let current = configs
        .0
        .iter()
        .map(|(_, config)| config.get("current-context").text())
        .find(|name| !name.is_empty());
    let name = context
        .or(current)
        .ok_or_else(|| configs.lack("no current-context is set".to_owned()))?;
    let context = configs.find("context", name)?;
    let cluster = configs.find("cluster", context.node.get("cluster").text())?;
    let user = context
        .text("user")
        .map(|name| configs.find("user", name))
        .transpose()?;
    let user = user.unwrap_or(Section {
        path: context.path,
        node: context.node.get("no user"),
    });
    let server = cluster
        .text("server")
        .ok_or_else(|| cluster.problem("the cluster has no server"))?;
    let server = if server.contains("://") {
        server.to_owned()
    } else {
        format!("https://{server}")
    };
    let identity = match (
        user.material("client-certificate")?,
        user.material("client-key")?,
    ) {
        (Some(chain), Some(key)) => Some((chain, key)),
        (None, None) => None,
        _ => {
            return Err(user
                .problem("a client certificate and its key must be given together")
                .into());
        }
    };
    let ca = cluster.material("certificate-authority")?;
    let skip_verification = cluster.node.get("insecure-skip-tls-verify").flag() == Some(true);
    let mut credentials = KubeContext {
        server: server.trim_end_matches('/').to_owned(),
        namespace: context.text("namespace").map(str::to_owned),
        ..KubeContext::default()
    };
    credentials.route.proxy = cluster.text("proxy-url").map(str::to_owned);
    // As with kubectl, nothing that is secret goes over plain HTTP.
    if !server.to_ascii_lowercase().starts_with("https://") {
        return Ok(credentials);
    }
    if skip_verification && ca.is_some() {
        return Err(cluster
            .problem("insecure-skip-tls-verify cannot stand beside a certificate-authority")
            .into());
    }
    credentials.token = user.token()?;
    if let Some(name) = user.text("username") {
        let password = user.text("password").unwrap_or_default();
        credentials.basic = Some(STANDARD.encode(format!("{name}:{password}")));
    }
    if credentials.token.is_none() && credentials.basic.is_none() && identity.is_none() {
        credentials.plugin = user.plugin(&cluster, ca.as_ref())?;
    }
    credentials.route.skip_verification = skip_verification;
    credentials.route.server_name = cluster.text("tls-server-name").map(str::to_owned);
    Ok(KubeContext {
        identity,
        ca,
        ..credentials
    })
}

/// The files, in order.
struct Configs<'p>(Vec<(&'p Path, Node)>);

/// One cluster, user or context, and the file that it is in.
struct Section<'c> {
    path: &'c Path,
    node: &'c Node,
}

impl Configs<'_> {
    fn find(&self, kind: &str, name: &str) -> Result<Section<'_>, CredentialError> {
        let list = format!("{kind}s");
        let entries = || {
            self.0.iter().flat_map(|(path, config)| {
                config
                    .get(&list)
                    .items()
                    .iter()
                    .map(move |entry| (*path, entry))
            })
        };
        let Some((path, entry)) = entries().find(|(_, entry)| entry.get("name").text() == name)
        else {
            let hint = did_you_mean(name, entries().map(|(_, entry)| entry.get("name").text()));
            return Err(self.lack(format!("there is no {kind} {}{hint}", quoted(name))));
        };
        let node = entry.get(kind);
        for (key, value) in node.entries() {
            let is_empty = value.text().is_empty() && value.children().next().is_none();
            if IMPERSONATION.contains(&key.text()) && !is_empty {
                let problem = key.problem(format!(
                    "{} is not supported: podberth does not impersonate",
                    key.text()
                ));
                return Err(problem.in_file(path.display()).into());
            }
        }
        Ok(Section { path, node })
    }

    fn lack(&self, what: String) -> CredentialError {
        let names: Vec<_> = self
            .0
            .iter()
            .map(|(path, _)| path.display().to_string())
            .collect();
        CredentialError::NotConfigured(names.join(", "), what)
    }
}

impl<'c> Section<'c> {
    fn text(&self, field: &str) -> Option<&'c str> {
        Some(self.node.get(field).text()).filter(|text| !text.is_empty())
    }

    /// A relative path starts at the kubeconfig.
    fn beside(&self, path: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn file(&self, field: &str) -> Option<Material> {
        self.text(field)
            .map(|path| Material::File(self.beside(path)))
    }

    /// As in kubectl, `tokenFile` wins over `token`, unless that file is missing.
    fn token(&self) -> Result<Option<Material>, FileProblem> {
        let inline = self
            .text("token")
            .map(|token| Material::Inline(token.into()));
        if let Some(file) = self.text("tokenFile")
            && (inline.is_none() || self.beside(file).exists())
        {
            return Ok(self.file("tokenFile"));
        }
        let provider = self.node.get("auth-provider");
        if inline.is_some() || provider.is_null() {
            return Ok(inline);
        }
        // kubectl renews this token, and writes the new one here.
        let id_token = provider.get("config").get("id-token").text();
        if provider.get("name").text() != "oidc" || id_token.is_empty() {
            return Err(self.problem(
                "an auth-provider is supported only if it is oidc and has an id-token; run kubectl once to get one",
            ));
        }
        Ok(Some(Material::Inline(id_token.into())))
    }

    fn material(&self, field: &str) -> Result<Option<Material>, FileProblem> {
        let Some(data) = self.text(&format!("{field}-data")) else {
            return Ok(self.file(field));
        };
        let decoded = STANDARD.decode(data.split_whitespace().collect::<String>());
        Ok(Some(Material::Inline(decoded.map_err(|_| {
            self.problem(&format!("{field}-data is not base64"))
        })?)))
    }

    /// What a plugin is told of this cluster.
    fn describe_cluster(&self, ca: Option<&Material>) -> Result<Value, CredentialError> {
        let mut extensions = self.node.get("extensions").items().iter();
        let config =
            extensions.find(|it| it.get("name").text() == "client.authentication.k8s.io/exec");
        let mut fields = serde_json::Map::new();
        fields.insert(
            "config".to_owned(),
            json!(config.map(|it| it.get("extension").to_json())),
        );
        for name in ["server", "tls-server-name", "proxy-url"] {
            fields.extend(self.text(name).map(|text| (name.to_owned(), text.into())));
        }
        for name in ["insecure-skip-tls-verify", "disable-compression"] {
            fields.extend(
                self.node
                    .get(name)
                    .flag()
                    .filter(|is_set| *is_set)
                    .map(|flag| (name.to_owned(), flag.into())),
            );
        }
        if let Some(ca) = ca {
            fields.insert(
                "certificate-authority-data".to_owned(),
                STANDARD.encode(ca.read()?).into(),
            );
        }
        Ok(fields.into())
    }

    fn plugin(
        &self,
        cluster: &Section,
        ca: Option<&Material>,
    ) -> Result<Option<Plugin>, CredentialError> {
        let exec = Section {
            path: self.path,
            node: self.node.get("exec"),
        };
        let Some(command) = exec.text("command") else {
            return Ok(None);
        };
        let interaction = match exec.text("interactiveMode") {
            Some("Never") => Interaction::Never,
            Some("IfAvailable") | None => Interaction::IfAvailable,
            Some("Always") => Interaction::Always,
            Some(_) => {
                return Err(exec
                    .problem("interactiveMode must be Never, IfAvailable or Always")
                    .into());
            }
        };
        let variable = |entry: &Node| {
            (
                entry.get("name").text().to_owned(),
                entry.get("value").text().to_owned(),
            )
        };
        let wants_cluster = exec.node.get("provideClusterInfo").flag() == Some(true);
        Ok(Some(Plugin {
            interaction,
            install_hint: exec.text("installHint").map(str::to_owned),
            command: if command.contains('/') {
                self.beside(command)
            } else {
                command.into()
            },
            arguments: exec
                .node
                .get("args")
                .items()
                .iter()
                .map(|argument| argument.text().to_owned())
                .collect(),
            environment: exec.node.get("env").items().iter().map(variable).collect(),
            api_version: exec
                .text("apiVersion")
                .unwrap_or("client.authentication.k8s.io/v1")
                .to_owned(),
            cluster: wants_cluster
                .then(|| cluster.describe_cluster(ca))
                .transpose()?,
            status: None.into(),
        }))
    }

    fn problem(&self, message: &str) -> FileProblem {
        self.node.problem(message).in_file(self.path.display())
    }
}
