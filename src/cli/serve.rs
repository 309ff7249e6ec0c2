//! `podberth serve`

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use super::args::{Args, Command, Flag};
use super::certs;
use super::error::{CommandError, Status, usage};
use super::serve_policy;
use super::serve_tls::{self, TlsOptions};
use super::sources::{self, Sources};
use crate::cluster::{Client, Cluster, Credentials, Live};
use crate::kube::registration::DEFAULT_NAME;
use crate::releaser;
use crate::server::{self, Settings, Webhook};
use crate::system::os;
use crate::system::sync::Swap;
use crate::telemetry::logging::{self, LogFormat};
use crate::telemetry::{metrics, trace};

pub const COMMAND: Command = Command {
    name: "serve",
    summary: "Run the webhook",
    operands: "",
    details: "Serves POST /mutate and /validate, and GET /healthz, /readyz and /metrics, over HTTPS.\n\
              Inside a pod it uses the service account. Policy and certificate files are reloaded when they change.\n\
              With no certificate it mints a self-signed one. RUST_LOG sets the log level (default info).",
    flags: &[
        sources::FLAGS,
        &[sources::RECEIPTS, sources::SPLIT, LISTEN, POLL_INTERVAL],
        serve_tls::FLAGS,
        certs::MINT_FLAGS,
        &[WORKERS, MAX_CONNECTIONS, SHUTDOWN_DELAY, LOG_FORMAT],
    ],
    run,
};

const LISTEN: Flag = Flag("--listen ADDR", "Default :8443, which is every address.");
const POLL_INTERVAL: Flag = Flag(
    "--poll-interval TIME",
    "How often namespaces are listed. Default 5s, or 1s per 1,000 of them, up to 30s.",
);
const WORKERS: Flag = Flag(
    "--workers N",
    "Reviews decided at once, besides those that wait for the API server. Default 4.",
);
const MAX_CONNECTIONS: Flag = Flag("--max-connections N", "Default 2048.");
const SHUTDOWN_DELAY: Flag = Flag(
    "--shutdown-delay TIME",
    "How long to keep answering after SIGTERM. Default 5s.",
);
const LOG_FORMAT: Flag = Flag("--log-format FORMAT", "text (default) or json.");

/// What `serve` was told.
struct ServeOptions {
    sources: Sources,
    address: String,
    receipts: bool,
    splits: bool,
    poll_interval: Option<Duration>,
    tls: TlsOptions,
    registrations: Vec<String>,
    settings: Settings,
    log_format: LogFormat,
}

impl ServeOptions {
    fn parse(args: &Args) -> Result<Self, CommandError> {
        let shutdown_delay = args.duration(SHUTDOWN_DELAY, Duration::ZERO)?;
        let mut registrations = args.all(serve_tls::REGISTRATION);
        if registrations.is_empty() {
            registrations.push(DEFAULT_NAME.to_owned());
        }
        Ok(Self {
            registrations,
            sources: Sources::parse(args)?,
            receipts: args.has(sources::RECEIPTS),
            splits: args.has(sources::SPLIT),
            address: args.value(LISTEN).unwrap_or(":8443".to_owned()),
            poll_interval: args.duration(POLL_INTERVAL, Duration::from_millis(10))?,
            tls: TlsOptions::parse(args)?,
            settings: Settings {
                workers: args.count(WORKERS, 4, 256)?,
                max_connections: args.count(MAX_CONNECTIONS, 2048, 65_536)?,
                shutdown_delay: shutdown_delay.unwrap_or(Duration::from_secs(5)),
            },
            log_format: args.choice(
                LOG_FORMAT,
                &[("text", LogFormat::Text), ("json", LogFormat::Json)],
            )?,
        })
    }
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = ServeOptions::parse(args)?;
    os::tune_allocator();
    os::catch_stop_signals();
    logging::start(options.log_format).map_err(CommandError::Start)?;
    let served = serve(options);
    trace::flush();
    logging::flush();
    served.map(|()| Status::Success)
}

fn serve(options: ServeOptions) -> Result<(), CommandError> {
    let loaded = sources::read(&options.sources.policies)?;
    let policies = Arc::new(Swap::new(serve_policy::load(&loaded)?));
    metrics::POLICY.set_only(&[&policies.get().digest], 1.0);
    log::info!(digest = policies.get().digest.as_str(); "loaded the policy");
    let mut cluster = cluster(&options.sources)?;
    let listener = listen(&options.address)?;
    let address = listener.local_addr().map_err(CommandError::Start)?;
    let tls = options.tls.start(&cluster, address)?;
    trace::start_exporter().map_err(CommandError::Exporter)?;
    if let Some(live) = &mut cluster.live {
        live.namespaces.keep_only(policies.get().namespace_keys());
        live.start(options.poll_interval)
            .map_err(CommandError::Start)?;
    }

    let (cluster, mut agenda) = (Arc::new(cluster), None);
    if options.splits {
        let client = Arc::clone(
            &cluster
                .live
                .as_ref()
                .ok_or_else(|| usage("--split needs a cluster"))?
                .client,
        );
        agenda = Some(
            releaser::start(Arc::clone(&policies), Arc::clone(&cluster), client)
                .map_err(CommandError::Start)?,
        );
    }
    let webhook = Arc::new(Webhook {
        policies,
        cluster,
        agenda,
        receipts: options.receipts,
        origins: options.sources.policies,
    });
    serve_policy::watch_files(loaded, &webhook).map_err(CommandError::Start)?;
    serve_policy::watch_registrations(options.registrations, &webhook)
        .map_err(CommandError::Start)?;
    server::run(listener, Arc::clone(&webhook), tls, &options.settings)
        .map_err(CommandError::Start)?;
    if let Some(agenda) = &webhook.agenda {
        agenda.flush(Duration::from_secs(3));
    }
    if let Some(live) = &webhook.cluster.live {
        live.flush();
    }
    Ok(())
}

/// With neither a kubeconfig nor objects, the cluster that this pod is in.
fn cluster(sources: &Sources) -> Result<Cluster, CommandError> {
    let mut cluster = sources.cluster()?;
    if cluster.live.is_none() && sources.objects.is_empty() {
        match Credentials::in_cluster() {
            Some(credentials) => cluster.live = Some(Live::new(Client::new(credentials)?)),
            None => log::warn!(
                "not in a pod, and no --kubeconfig or --objects: no namespace or owner exists"
            ),
        }
    }
    Ok(cluster)
}

fn listen(address: &str) -> Result<TcpListener, CommandError> {
    let bound = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    bound.map_err(|error| CommandError::Listen(address.to_owned(), error))
}
