//! `podberth serve`

use std::io::Write as _;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::args::{Args, Command, Flag};
use super::{Outcome, certs, sources};
use crate::cluster::client::Client;
use crate::cluster::credentials::Credentials;
use crate::cluster::{Cluster, Live};
use crate::pki::Tls;
use crate::pki::keeper::Keeper;
use crate::pki::mint::Authority;
use crate::policy::PolicySet;
use crate::policy::load::Source;
use crate::runtime::logging::{self, Format};
use crate::runtime::origins::{self, Origin};
use crate::runtime::threads::Swap;
use crate::runtime::{files, os, reload, trace};
use crate::server::{self, Settings, Webhook};

pub const COMMAND: Command = Command {
    name: "serve",
    summary: "Run the webhook",
    operands: "",
    details: "Serves POST /mutate and /validate, and GET /healthz, /readyz and /metrics, over HTTPS.\n\
              Inside a pod it uses the service account. Policy and certificate files are reloaded when they change.\n\
              With no certificate it mints a self-signed one. RUST_LOG sets the log level (default info).",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        &[
            Flag("--listen ADDR", "Default :8443, which is every address."),
            Flag(
                "--poll-interval TIME",
                "How often namespaces are listed. Default 5s, or 1s per 1,000 of them, up to 30s.",
            ),
            Flag("--tls-cert FILE", "The serving certificate, in PEM."),
            Flag("--tls-key FILE", "Its key: PKCS#8, PKCS#1 or SEC1."),
            Flag(
                "--cert-secret [NS/]NAME",
                "Keep a CA and a serving certificate in this Secret, and renew them. NS defaults to the pod's own.",
            ),
            Flag(
                "--registration NAME",
                "Keep that CA in the webhook configurations of this name. Repeatable.",
            ),
            Flag(
                "--ca-out FILE",
                "Where to save the self-signed CA. Default podberth-PORT-ca.crt in the temporary directory.",
            ),
            Flag(
                "--client-ca FILE",
                "Take reviews only from callers with a certificate from this CA.",
            ),
        ],
        certs::TERMS_FLAGS,
        &[
            Flag(
                "--workers N",
                "Reviews decided at once, besides those that wait for the API server. Default 4.",
            ),
            Flag("--max-connections N", "Default 512."),
            Flag(
                "--shutdown-delay TIME",
                "How long to keep answering after SIGTERM. Default 5s.",
            ),
            Flag("--log-format FORMAT", "text (default) or json."),
        ],
    ],
    run,
};

fn run(args: &Args) -> Result<Outcome, String> {
    os::tune_allocator();
    os::catch_stop_signals();
    let format = if args.choice("--log-format", &["text", "json"])? == "json" {
        Format::Json
    } else {
        Format::Text
    };
    logging::start(format).map_err(cannot_start)?;
    let served = serve(args);
    trace::flush();
    logging::flush();
    served.map(|()| Outcome::Success)
}

fn serve(args: &Args) -> Result<(), String> {
    let settings = Settings {
        workers: args.count("--workers", 4, 256)?,
        max_connections: args.count("--max-connections", 512, 65_536)?,
        shutdown_delay: args
            .duration("--shutdown-delay", Duration::ZERO)?
            .unwrap_or(Duration::from_secs(5)),
    };
    let poll_interval = args.duration("--poll-interval", Duration::from_millis(10))?;
    let origins = sources::origins(args)?;
    let sources = sources::read(&origins)?;
    let policies = Swap::new(load(&sources)?);
    let mut cluster = cluster(args)?;
    let listener = listen(args.value("--listen").unwrap_or(":8443"))?;
    let tls = tls(args, &cluster, listener.local_addr().map_err(cannot_start)?)?;
    trace::start_exporter()?;
    cluster
        .live
        .iter_mut()
        .try_for_each(|live| live.start(poll_interval))
        .map_err(cannot_start)?;

    let webhook = Arc::new(Webhook { policies, cluster });
    // A pipe cannot be read twice.
    if origins
        .iter()
        .filter_map(Origin::path)
        .all(|path| path.is_file() || path.is_dir())
    {
        let webhook = Arc::clone(&webhook);
        let apply = move |sources: &Vec<Source>| load(sources).map(|set| webhook.policies.set(set));
        reload::watch(
            "policy",
            sources,
            move || origins::read_sources(&origins),
            apply,
        )
        .map_err(cannot_start)?;
    }
    server::run(listener, Arc::clone(&webhook), tls, &settings).map_err(cannot_start)?;
    webhook.cluster.live.iter().for_each(Live::flush);
    Ok(())
}

fn load(sources: &[Source]) -> Result<PolicySet, String> {
    let loaded = sources::load(sources)?;
    loaded
        .warnings
        .iter()
        .for_each(|warning| log::warn!("{warning}"));
    Ok(loaded.set)
}

fn cluster(args: &Args) -> Result<Cluster, String> {
    let mut cluster = sources::cluster(args)?;
    if cluster.live.is_none() && !args.has("--objects") {
        cluster.live = Credentials::in_cluster()
            .map(Client::new)
            .transpose()?
            .map(Live::new);
        if cluster.live.is_none() {
            log::warn!(
                "not in a pod, and no --kubeconfig or --objects: no namespace or owner exists"
            );
        }
    }
    Ok(cluster)
}

fn listen(address: &str) -> Result<TcpListener, String> {
    let bound = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    bound.map_err(|error| format!("cannot listen on {address}: {error}"))
}

fn tls(args: &Args, cluster: &Cluster, address: SocketAddr) -> Result<Arc<Tls>, String> {
    let client_ca = args.path("--client-ca");
    if args.has("--registration") && !args.has("--cert-secret") {
        return Err("--registration needs --cert-secret".to_owned());
    }
    match (
        args.path("--tls-cert"),
        args.path("--tls-key"),
        args.value("--cert-secret"),
    ) {
        (Some(certificate), Some(key), None) => Tls::from_files(certificate, key, client_ca),
        (None, None, None) => {
            let mut terms = certs::terms(args, "podberth")?;
            terms
                .names
                .extend(["localhost", "127.0.0.1", "::1"].map(str::to_owned));
            terms
                .names
                .extend((!address.ip().is_unspecified()).then(|| address.ip().to_string()));
            let (ca, pair) = certs::mint(&terms)?;
            let whereabouts = save_ca(&ca, args.path("--ca-out"), address.port())?;
            log::warn!("no certificate given: serving a self-signed one; {whereabouts}");
            Tls::start(pair, client_ca, true)
        }
        (None, None, Some(secret)) => {
            let client = Arc::clone(
                &cluster
                    .live
                    .as_ref()
                    .ok_or("--cert-secret needs a cluster")?
                    .client,
            );
            let (namespace, secret) = secret
                .split_once('/')
                .unwrap_or((client.default_namespace().unwrap_or("podberth"), secret));
            let (namespace, secret) = (namespace.to_owned(), secret.to_owned());
            let terms = certs::terms(args, &namespace)?;
            // Probes need some certificate until the Secret is read.
            let tls = Tls::start(certs::mint(&terms)?.1, client_ca, false)?;
            let registrations = args.all("--registration").map(str::to_owned).collect();
            Keeper {
                client,
                tls: Arc::clone(&tls),
                namespace,
                secret,
                registrations,
                terms,
            }
            .start()
            .map_err(cannot_start)?;
            Ok(tls)
        }
        _ => Err("give --tls-cert with --tls-key, or --cert-secret, or neither".to_owned()),
    }
}

/// Says where a client can find it. Only a path that the user chose has to be writable.
fn save_ca(ca: &Authority, chosen: Option<PathBuf>, port: u16) -> Result<String, String> {
    let pem = &ca.pair.certificate;
    let saved = |path: &Path| format!("its CA is in {}", path.display());
    if let Some(path) = chosen {
        std::fs::write(&path, pem).map_err(|error| files::unwritable(&path, &error))?;
        return Ok(saved(&path));
    }
    // Made anew, so that a link which someone left in the shared directory is not followed.
    let path = std::env::temp_dir().join(format!("podberth-{port}-ca.crt"));
    _ = std::fs::remove_file(&path);
    Ok(
        match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(pem)) {
            Ok(()) => saved(&path),
            Err(error) => format!(
                "{} cannot be written ({error}), so here is its CA: {}",
                path.display(),
                String::from_utf8_lossy(pem)
            ),
        },
    )
}

fn cannot_start(error: std::io::Error) -> String {
    format!("cannot start: {error}")
}
