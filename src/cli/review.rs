//! `podberth review`

use std::path::Path;
use std::time::{Duration, Instant};

use super::args::{Args, Command, Flag};
use super::{Outcome, print, sources};
use crate::admit::{Admission, Failure, Patience};
use crate::cluster::Writes;
use crate::document::{self, Json};
use crate::engine::Endpoint;
use crate::kube::review::MAX_REVIEW_BYTES;
use crate::runtime::files;

pub const COMMAND: Command = Command {
    name: "review",
    summary: "Answer one AdmissionReview exactly as the server would",
    operands: "[FILE]",
    details: "Reads the review from FILE or standard input, and writes to no cluster.\n\
              Exits 0 whenever there is a reply, a denial included, and 2 when a fact is unavailable.",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        &[
            Flag("--validate", "Answer as /validate, not /mutate."),
            Flag(
                "--writes OUT",
                "Save the objects that the server would write, as a JSON array.",
            ),
        ],
    ],
    run,
};

fn run(args: &Args) -> Result<Outcome, String> {
    let path = match &*args.operands {
        [] => Path::new("-"),
        [path] => Path::new(path),
        _ => return Err("review takes one file".to_owned()),
    };
    let policies = sources::policies(&sources::origins(args)?)?.set;
    let cluster = sources::cluster(args)?;
    let body = document::decode(&files::read(path, MAX_REVIEW_BYTES)?)
        .map_err(|problem| problem.in_file(files::name(path)))?;
    let admission = Admission {
        policies: &policies,
        cluster: &cluster,
        endpoint: if args.has("--validate") {
            Endpoint::Validate
        } else {
            Endpoint::Mutate
        },
        deadline: Instant::now() + Duration::from_secs(10),
        patience: Patience::Wait,
        writes: Writes::Record,
        trace: None,
    };
    let answer = admission
        .answer(body.as_bytes())
        .map_err(|failure| match failure {
            Failure::Malformed(_) => format!("{}: {failure}", files::name(path)),
            _ => failure.to_string(),
        })?;
    if let Some(out) = args.value("--writes") {
        std::fs::write(out, Json::Array(answer.written).pretty())
            .map_err(|error| files::unwritable(out.as_ref(), &error))?;
    }
    print(&(answer.reply + "\n")).map(|()| Outcome::Success)
}
