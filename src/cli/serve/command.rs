//! `podberth serve`

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use super::tls::{self, TlsOptions};
use super::{cluster, policy, rights};
use crate::cli::error::{CommandError, usage};
use crate::cli::flags::args::{Args, Command, Flag, Run};
use crate::cli::flags::mint::MINT_FLAGS;
use crate::cli::flags::rules;
use crate::config::origins::Origin;
use crate::controller::{self, ClosedPoolsMap};
use crate::engine::Receipts;
use crate::kube::admission::registration::DEFAULT_NAME;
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
        &[rules::POLICY, rules::PRESET],
        cluster::FLAGS,
        &[
            rules::RECEIPTS,
            rules::SPLIT,
            rules::SPLIT_FALLBACK,
            LISTEN,
            POLL_INTERVAL,
        ],
        tls::FLAGS,
        MINT_FLAGS,
        &[WORKERS, MAX_CONNECTIONS, SHUTDOWN_DELAY, LOG_FORMAT],
    ],
    run: Run::Act(run),
};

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

/// The flags of `serve`.
struct ServeOptions {
    origins: Vec<Origin>,
    address: String,
    receipts: Receipts,
    splits: bool,
    split_fallback: Option<String>,
    poll_interval: Option<Duration>,
    tls: TlsOptions,
    registrations: Vec<String>,
    settings: Settings,
    log_format: LogFormat,
}

impl ServeOptions {
    fn parse(args: &Args) -> Result<Self, CommandError> {
        let shutdown_delay = args.duration(SHUTDOWN_DELAY, Duration::ZERO)?;
        let mut registrations = args.all(tls::REGISTRATION);
        if registrations.is_empty() {
            registrations.push(DEFAULT_NAME.to_owned());
        }
        Ok(Self {
            registrations,
            origins: rules::origins(args, rules::POLICY, rules::PRESET)?,
            receipts: rules::receipts(args),
            splits: args.has(rules::SPLIT) || args.has(rules::SPLIT_FALLBACK),
            split_fallback: args.value(rules::SPLIT_FALLBACK),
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

fn run(args: &Args) -> Result<(), CommandError> {
    let options = ServeOptions::parse(args)?;
    os::tune_allocator();
    os::catch_stop_signals();
    logging::start(options.log_format).map_err(CommandError::Start)?;
    let served = serve(args, options);
    trace::flush();
    logging::flush();
    served
}

fn serve(args: &Args, options: ServeOptions) -> Result<(), CommandError> {
    let loaded = rules::read(&options.origins)?;
    let policies = Arc::new(Swap::new(policy::load(&loaded)?));
    metrics::POLICY.set_only(&[&policies.get().digest], 1.0);
    log::info!(digest = policies.get().digest.as_str(); "loaded the policy");
    let mut cluster = cluster::open(args)?;
    let listener = listen(&options.address)?;
    let address = listener.local_addr().map_err(CommandError::Start)?;
    let tls = options.tls.start(&cluster, address)?;
    trace::start_exporter().map_err(CommandError::Exporter)?;
    if let Some(live) = &mut cluster.live {
        live.namespaces.keep_only(policies.get().namespace_keys());
        live.start(options.poll_interval)
            .map_err(CommandError::Start)?;
        rights::watch(Arc::clone(&live.client)).map_err(CommandError::Start)?;
    }

    let cluster = Arc::new(cluster);
    let mut controller = None;
    if options.splits {
        let live = cluster
            .live
            .as_ref()
            .ok_or_else(|| usage("--split needs a cluster"))?;
        let closed_pools = options
            .split_fallback
            .map(|name| ClosedPoolsMap::new(&name, &live.client));
        let started = controller::start(
            Arc::clone(&policies),
            Arc::clone(&cluster),
            Arc::clone(&live.client),
            closed_pools,
        );
        controller = Some(started.map_err(CommandError::Start)?);
    }
    let webhook = Arc::new(Webhook {
        policies,
        cluster,
        controller,
        receipts: options.receipts,
        origins: options.origins,
    });
    policy::warn_of_idle_fallback(&webhook);
    policy::watch_files(loaded, &webhook).map_err(CommandError::Start)?;
    policy::watch_registrations(options.registrations, &webhook).map_err(CommandError::Start)?;
    server::run(listener, Arc::clone(&webhook), tls, &options.settings)
        .map_err(CommandError::Start)?;
    if let Some(controller) = &webhook.controller {
        controller.flush(Duration::from_secs(3));
    }
    if let Some(live) = &webhook.cluster.live {
        live.flush();
    }
    Ok(())
}

fn listen(address: &str) -> Result<TcpListener, CommandError> {
    let bound = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    bound.map_err(|error| CommandError::Listen(address.to_owned(), error))
}
