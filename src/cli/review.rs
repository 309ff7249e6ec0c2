//! `podberth review`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::error::{CommandError, usage};
use super::flags::args::{Args, Command, Flag, Run};
use super::flags::sources::{self, Sources};
use super::report::output::print;
use super::status::Answer;
use crate::admit::{Admission, Driver, Failure};
use crate::cli::flags::rules;
use crate::cluster::keptn::KeptnWrites;
use crate::document::Json;
use crate::engine::{Endpoint, Receipts};
use crate::kube::admission::review::MAX_REVIEW_BYTES;
use crate::system::files;
use crate::telemetry::trace::Span;

pub const COMMAND: Command = Command {
    name: "review",
    summary: "Answer one AdmissionReview exactly as the server would",
    operands: "[FILE]",
    details: "Reads the review from FILE or standard input, and writes to no cluster.\n\
              Exits 0 whenever there is a reply, a denial included, and 2 when a fact is unavailable.",
    flags: &[
        sources::FLAGS,
        &[VALIDATE, rules::RECEIPTS, rules::SPLIT, WRITES],
    ],
    run: Run::Judge(run),
};

const VALIDATE: Flag = Flag("--validate", "Answer as /validate, not /mutate.");
const WRITES: Flag = Flag(
    "--writes OUT",
    "Save the objects that the server would write, as a JSON array.",
);

/// The flags of `review`.
struct ReviewOptions {
    sources: Sources,
    file: PathBuf,
    endpoint: Endpoint,
    receipts: Receipts,
    splits: bool,
    writes_to: Option<PathBuf>,
}

impl ReviewOptions {
    fn parse(args: &Args) -> Result<Self, CommandError> {
        Ok(Self {
            file: match &*args.operands {
                [] => "-".into(),
                [path] => path.into(),
                _ => return Err(usage("review takes one file")),
            },
            sources: Sources::parse(args)?,
            endpoint: if args.has(VALIDATE) {
                Endpoint::Validate
            } else {
                Endpoint::Mutate
            },
            writes_to: args.path(WRITES),
            receipts: rules::receipts(args),
            splits: args.has(rules::SPLIT),
        })
    }
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let options = ReviewOptions::parse(args)?;
    let policies = sources::policies(&options.sources.policies)?;
    let cluster = options.sources.cluster()?;
    let body = files::read_text(&options.file, MAX_REVIEW_BYTES)?;
    let deadline = Instant::now() + Duration::from_secs(10);
    let driver = Driver {
        admission: Admission {
            endpoint: options.endpoint,
            writes: KeptnWrites::Record,
            receipts: options.receipts,
            ..Admission::new(&policies, &cluster, deadline)
        },
        may_gate: &|_| options.splits,
        origins: &options.sources.policies,
        span: Span::start(None),
    };
    let answer = driver
        .answer(body.as_bytes())
        .map_err(|failure| match failure {
            Failure::Malformed(error) => CommandError::Review(files::name(&options.file), error),
            Failure::Unavailable(_) | Failure::Needs(_) => CommandError::Undecided(failure),
        })?;
    if let Some(path) = &options.writes_to {
        std::fs::write(path, Json::Array(answer.written).pretty())
            .map_err(files::unwritable(path))?;
    }
    print(&(answer.reply + "\n"))?;
    // A denial is the reply that was asked for.
    Ok(Answer {
        read: 1,
        findings: 0,
    })
}
