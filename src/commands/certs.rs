//! `podberth certs`

use std::fs::OpenOptions;
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cli::args::{Args, Command, Flag, Status};
use crate::cli::output::{CommandError, print, usage};
use crate::cli::tls::{MINT_FLAGS, MintOptions};
use crate::system::{clock, files};

pub const COMMAND: Command = Command {
    name: "certs",
    summary: "Mint a CA and a serving certificate, offline",
    operands: "",
    details: "Writes ca.crt, tls.crt and tls.key. The CA's key is not kept, so it can sign nothing else.",
    flags: &[&[OUT, NAMESPACE], MINT_FLAGS],
    run: |args| run(args).map(|()| Status::AllIsWell),
};

const OUT: Flag = Flag(
    "--out DIR",
    "Where to write them. Default: the current directory. No file is overwritten.",
);
const NAMESPACE: Flag = Flag(
    "-n, --namespace NAME",
    "The Service's namespace. Default podberth.",
);
/// The flags of `certs`.
struct CertsOptions {
    directory: PathBuf,
    namespace: String,
    mint: MintOptions,
}

fn run(args: &Args) -> Result<(), CommandError> {
    let options = CertsOptions {
        directory: args.path(OUT).unwrap_or(PathBuf::from(".")),
        namespace: args.value(NAMESPACE).unwrap_or("podberth".to_owned()),
        mint: MintOptions::parse(args)?,
    };
    let spec = options.mint.spec(&options.namespace);
    let (ca, pair) = spec.mint()?;
    let outputs = [
        ("ca.crt", &ca.pair.certificate, 0o644),
        ("tls.crt", &pair.certificate, 0o644),
        ("tls.key", &pair.key, 0o600),
    ]
    .map(|(name, bytes, mode)| (options.directory.join(name), bytes, mode));
    if let Some((path, ..)) = outputs.iter().find(|(path, ..)| path.exists()) {
        return Err(usage(format!(
            "{} exists; choose another directory with --out",
            path.display()
        )));
    }
    for (path, bytes, mode) in outputs {
        write_new(&options.directory, &path, bytes, mode).map_err(files::unwritable(&path))?;
    }
    let expiry = clock::since_epoch() + spec.serving_lifetime;
    print(&format!(
        "Wrote ca.crt, tls.crt and tls.key to {}\nFor:   {}\nUntil: {}\n",
        options.directory.display(),
        spec.names.join(", "),
        clock::timestamp(Duration::from_secs(expiry.as_secs())),
    ))?;
    Ok(())
}

fn write_new(directory: &Path, path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    std::fs::create_dir_all(directory)?;
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(bytes)
}
