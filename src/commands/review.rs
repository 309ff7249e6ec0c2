//! `podberth review`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::flags::sources::{self, Sources};
use super::status::{self, Answer};
use crate::admit::{Admission, Answers, Driver, Failure};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, print, usage};
use crate::cli::rules;
use crate::cluster::keptn::KeptnWrites;
use crate::document::Json;
use crate::engine::{Endpoint, Receipts};
use crate::kube::admission::review::MAX_REVIEW_BYTES;
use crate::system::{files, input};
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
    run: |args| status::of(run(args)?),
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
    let body = input::read_text(&options.file, MAX_REVIEW_BYTES)?;
    let deadline = Instant::now() + Duration::from_secs(10);
    let driver = Driver {
        admission: Admission {
            endpoint: options.endpoint,
            receipts: options.receipts,
            ..Admission::new(&policies, &cluster, deadline)
        },
        may_gate: &|_| options.splits,
        origins: &options.sources.policies,
        span: Span::start(None),
    };
    let (reply, written) = answer(driver, body.as_bytes()).map_err(|failure| match failure {
        Failure::Malformed(error) => format!("{}: {error}", files::name(&options.file)),
        Failure::Unavailable(_) | Failure::Needs(_) => failure.to_string(),
    })?;
    if let Some(path) = &options.writes_to {
        std::fs::write(path, Json::Array(written).pretty()).map_err(files::unwritable(path))?;
    }
    print(&(reply + "\n"))?;
    // A denial is the reply that was asked for.
    Ok(Answer {
        read: 1,
        findings: 0,
    })
}

/// The reply, and the objects that `serve` would write. Like `serve`, it makes each call and then decides again.
pub fn answer(driver: Driver, body: &[u8]) -> Result<(String, Vec<Json<'static>>), Failure> {
    let Admission {
        cluster, deadline, ..
    } = driver.admission;
    let mut answers = Answers::default();
    loop {
        let mut driver = driver;
        driver.admission.answers = Some(&answers);
        match driver.answer(body) {
            Ok(answer) => {
                let results = answers.writes.into_iter();
                return Ok((
                    answer.reply,
                    results.filter_map(|(_, it)| it.ok()?).collect(),
                ));
            }
            Err(Failure::Needs(call)) => answers.add(
                call,
                cluster,
                KeptnWrites::Record,
                driver.span.context,
                deadline,
            ),
            Err(failure) => return Err(failure),
        }
    }
}
