//! `podberth serve`

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use super::args::{Args, Command, Flag, Status};
use super::output::CommandError;
use super::tls::{self, CertificateSource, MINT_FLAGS};
use super::{policy, rights, rules};
use crate::cluster::{Client, Cluster, EVENTS};
use crate::controller;
use crate::server::{self, Settings, Webhook};
use crate::system::os;
use crate::system::threads::Swap;
use crate::telemetry::logging::{self, LogFormat};
use crate::telemetry::{metrics, trace};

pub const COMMAND: Command = Command {
    name: "serve",
    summary: "Run the webhook",
    operands: "",
    details: "Serves POST /mutate and /validate, and GET /healthz, /readyz and /metrics, over HTTPS.\n\
              Inside a pod it uses the service account. Policy and certificate files are reloaded when they change.\n\
              With no certificate it mints a self-signed one. RUST_LOG sets the log level (default info).",
    flags: &flags(&[]),
    run: |args| run(args, own_cluster),
};

/// `cluster` are the flags that name another cluster than its own, which only the build with commands has.
pub const fn flags(cluster: &'static [Flag]) -> [&'static [Flag]; 7] {
    [
        &[rules::POLICY, rules::PRESET],
        cluster,
        &[rules::RECEIPTS, rules::SPLIT, rules::SPLIT_FALLBACK],
        &[LISTEN, POLL_INTERVAL],
        tls::FLAGS,
        MINT_FLAGS,
        &[WORKERS, MAX_CONNECTIONS, SHUTDOWN_DELAY, LOG_FORMAT],
    ]
}

const LISTEN: Flag = Flag("--listen ADDR", "Default :8443, which is every address.");
const POLL_INTERVAL: Flag = Flag(
    "--poll-interval TIME",
    "How often namespaces are listed. Default 5s, or 1s per 1,000 of them, up to 30s.",
);
const WORKERS: Flag = Flag(
    "--workers N",
    "Reviews decided at once. None of them waits for the API server. Default 4.",
);
const MAX_CONNECTIONS: Flag = Flag("--max-connections N", "Default 2048.");
const SHUTDOWN_DELAY: Flag = Flag(
    "--shutdown-delay TIME",
    "How long to keep answering after SIGTERM. Default 5s.",
);
const LOG_FORMAT: Flag = Flag("--log-format FORMAT", "text (default) or json.");

type OpenCluster = fn(&Args) -> Result<Cluster, CommandError>;

pub fn run(args: &Args, open_cluster: OpenCluster) -> Result<Status, CommandError> {
    let formats = [("text", LogFormat::Text), ("json", LogFormat::Json)];
    let log_format = args.choice(LOG_FORMAT, &formats)?;
    os::tune_allocator();
    os::catch_stop_signals();
    logging::start(log_format).map_err(cannot_start)?;
    let served = serve(args, open_cluster);
    EVENTS.flush();
    trace::SPANS.flush();
    logging::LINES.flush();
    served.map(|()| Status::AllIsWell)
}

/// The cluster that this pod is in.
pub fn own_cluster(_: &Args) -> Result<Cluster, CommandError> {
    let client = Client::in_cluster()?;
    if client.is_none() {
        log::warn!("not in a pod, so no namespace or owner exists");
    }
    Ok(Cluster::of(client.map(Arc::new)))
}

fn serve(args: &Args, open_cluster: OpenCluster) -> Result<(), CommandError> {
    let origins = rules::origins(args, rules::POLICY, rules::PRESET)?;
    let poll_interval = args.duration(POLL_INTERVAL, Duration::from_millis(10))?;
    let certificate = CertificateSource::parse(args)?;
    let shutdown_delay = args.duration(SHUTDOWN_DELAY, Duration::ZERO)?;
    let settings = Settings {
        workers: args.count(WORKERS, 4, 256)?,
        max_connections: args.count(MAX_CONNECTIONS, 2048, 65_536)?,
        shutdown_delay: shutdown_delay.unwrap_or(Duration::from_secs(5)),
    };

    let loaded = rules::read(&origins)?;
    let policies = Arc::new(Swap::new(policy::load(&loaded)?));
    metrics::POLICY.set_only(&[&policies.get().digest], 1.0);
    log::info!(digest = policies.get().digest.as_str(); "loaded the policy");
    let cluster = Arc::new(open_cluster(args)?);
    let listener = listen(&args.value(LISTEN).unwrap_or(":8443".to_owned()))?;
    let tls = certificate.start(args, &cluster, listener.local_addr()?)?;
    trace::start_exporter()?;
    if let Some(live) = &cluster.live {
        live.namespaces.keep_only(policies.get().namespace_keys());
        live.start(poll_interval).map_err(cannot_start)?;
        rights::watch(Arc::clone(&live.client)).map_err(cannot_start)?;
    }

    let mut controller = None;
    if args.has(rules::SPLIT) || args.has(rules::SPLIT_FALLBACK) {
        let client = cluster.client().ok_or("--split needs a cluster")?;
        let closed_pools = args.value(rules::SPLIT_FALLBACK);
        let started = controller::start(&policies, &cluster, client, closed_pools);
        controller = Some(started.map_err(cannot_start)?);
    }
    let webhook = Arc::new(Webhook {
        policies,
        cluster,
        controller,
        receipts: rules::receipts(args),
        origins,
    });
    policy::warn_of_idle_fallback(&webhook);
    policy::watch_files(loaded, &webhook).map_err(cannot_start)?;
    policy::watch_registrations(args.all(tls::REGISTRATION), &webhook).map_err(cannot_start)?;
    server::run(listener, Arc::clone(&webhook), tls, &settings).map_err(cannot_start)?;
    if let Some(controller) = &webhook.controller {
        controller.flush(Duration::from_secs(3));
    }
    Ok(())
}

fn listen(address: &str) -> Result<TcpListener, CommandError> {
    let bound = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    bound.map_err(|error| format!("cannot listen on {address}: {error}").into())
}

fn cannot_start(error: io::Error) -> CommandError {
    format!("cannot start: {error}").into()
}
