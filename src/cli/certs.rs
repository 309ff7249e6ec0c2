//! `podberth certs`

use std::fs::OpenOptions;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use super::args::{Args, Command, Flag};
use super::{Outcome, print};
use crate::pki::Pair;
use crate::pki::keeper::Terms;
use crate::pki::mint::{Authority, CA_LIFETIME, SERVING_LIFETIME};
use crate::runtime::{clock, files};

pub const COMMAND: Command = Command {
    name: "certs",
    summary: "Mint a CA and a serving certificate, offline",
    operands: "",
    details: "Writes ca.crt, tls.crt and tls.key. The CA's key is not kept, so it can sign nothing else.",
    flags: &[
        &[
            Flag(
                "--out DIR",
                "Where to write them. Default: the current directory. No file is overwritten.",
            ),
            Flag(
                "-n, --namespace NAME",
                "The Service's namespace. Default podberth.",
            ),
        ],
        TERMS_FLAGS,
    ],
    run,
};

pub const TERMS_FLAGS: &[Flag] = &[
    Flag(
        "--service NAME",
        "The Service that a minted certificate is for. Default podberth.",
    ),
    Flag(
        "--dns-name NAME",
        "A further DNS name or IP address for it. Repeatable.",
    ),
    Flag(
        "--cert-lifetime TIME",
        "Of a minted serving certificate. Default 365d.",
    ),
    Flag(
        "--ca-lifetime TIME",
        "Of a minted CA: at least twice that. Default 3650d.",
    ),
];

fn run(args: &Args) -> Result<Outcome, String> {
    let terms = terms(args, args.value("--namespace").unwrap_or("podberth"))?;
    let (ca, pair) = mint(&terms)?;
    let directory = args.path("--out").unwrap_or(PathBuf::from("."));
    let files = [
        ("ca.crt", &ca.pair.certificate, 0o644),
        ("tls.crt", &pair.certificate, 0o644),
        ("tls.key", &pair.key, 0o600),
    ];
    if let Some(path) = files
        .iter()
        .map(|(name, ..)| directory.join(name))
        .find(|path| path.exists())
    {
        return Err(format!(
            "{} exists; choose another directory with --out",
            path.display()
        ));
    }
    for (name, bytes, mode) in files {
        let path = directory.join(name);
        let file = std::fs::create_dir_all(&directory).and_then(|()| {
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(&path)
        });
        file.and_then(|mut file| file.write_all(bytes))
            .map_err(|error| files::unwritable(&path, &error))?;
    }
    let until = clock::timestamp(Duration::from_secs(
        (clock::since_epoch() + terms.serving_lifetime).as_secs(),
    ));
    let names = terms.names.join(", ");
    print(&format!(
        "Wrote ca.crt, tls.crt and tls.key to {}\nFor:   {names}\nUntil: {until}\n",
        directory.display()
    ))?;
    Ok(Outcome::Success)
}

pub fn terms(args: &Args, namespace: &str) -> Result<Terms, String> {
    let service = format!(
        "{}.{namespace}.svc",
        args.value("--service").unwrap_or("podberth")
    );
    let names = [format!("{service}.cluster.local"), service]
        .into_iter()
        .rev()
        .chain(args.all("--dns-name").map(str::to_owned));
    let serving_lifetime = args
        .duration("--cert-lifetime", Duration::from_secs(6))?
        .unwrap_or(SERVING_LIFETIME);
    let least = 2 * serving_lifetime;
    let ca_lifetime = args
        .duration("--ca-lifetime", least)?
        .unwrap_or(CA_LIFETIME.max(least));
    Ok(Terms {
        names: names.collect(),
        serving_lifetime,
        ca_lifetime,
    })
}

pub fn mint(terms: &Terms) -> Result<(Authority, Pair), String> {
    let now = clock::since_epoch().as_secs();
    let ca = Authority::mint(now, terms.ca_lifetime)?;
    let pair = ca.issue(&terms.names, now, terms.serving_lifetime)?;
    Ok((ca, pair))
}
