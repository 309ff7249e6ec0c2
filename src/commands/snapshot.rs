//! `podberth snapshot`

use super::flags::installed::Installed;
use super::flags::sources::{self, Sources};
use super::status::{self, Answer};
use crate::cli::args::{Args, Command};
use crate::cli::output::{CommandError, diagnose, print};
use crate::cluster::Client;
use crate::document::{Json, write_json};
use crate::kube::meta::kind::Kind;
use crate::objects;
use crate::preview::snapshot::redact::redact;
use crate::preview::snapshot::starting::EVENT_REASONS;
use crate::preview::snapshot::{Selection, Unlisted, export, list_texts};
use crate::system::progress::Progress;

pub const COMMAND: Command = Command {
    name: "snapshot",
    summary: "Print all that the other commands read of a cluster, as one file",
    operands: "",
    details: "The file has the installed policy, and no variable's value, command or argument. Give it to a command\n\
              as its input, or with --objects. Exits 1 if a list is forbidden, which the file then records.",
    flags: &[&[
        sources::KUBECONFIG,
        sources::CONTEXT,
        sources::REQUEST_TIMEOUT,
    ]],
    run: |args| status::of(run(args)?),
};

const FLUSH_BYTES: usize = 64 << 10;

/// Prints a List with an item to a line. If the command fails, the List is left open, so that nothing can read it.
struct ListPrinter {
    text: String,
    items: usize,
    progress: Progress,
    failure: Option<CommandError>,
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let client = Sources::parse(args)?.connect()?;
    let mut answer = Answer {
        read: 0,
        findings: 0,
    };
    let installed = Installed::in_cluster(&client)?;
    if let Installed::Unreadable(why) = &installed {
        diagnose(format_args!("the installed policy is left out: {why}"));
        answer.findings += 1;
    }
    let closed_pools = installed.closed_pools(&client)?;
    let mut printer = ListPrinter {
        text: format!(
            r#"{{"apiVersion":"v1","kind":"List","items":[{}"#,
            export::header(installed.record(), closed_pools)
        ),
        items: 0,
        progress: Progress::new("Read", "objects"),
        failure: None,
    };
    for kind in export::kinds() {
        let before = printer.items;
        let listed = match print_kind(&client, kind, &mut printer) {
            Ok(()) => Ok(printer.items - before),
            Err(unlisted) => Err(unlisted.refusal()?),
        };
        match &listed {
            Ok(_) => answer.read += 1,
            Err(why) => {
                diagnose(format_args!("{} are left out: {why}", kind.api().plural));
                answer.findings += 1;
            }
        }
        printer.push(export::listing(kind, listed));
        if let Some(failure) = printer.failure {
            return Err(failure);
        }
    }
    print(&(printer.text + "\n]}\n"))?;
    Ok(answer)
}

fn print_kind(client: &Client, kind: Kind, printer: &mut ListPrinter) -> Result<(), Unlisted> {
    let selectors: &[&str] = match kind {
        Kind::Event => &[Selection::FAILED_CREATES, Selection::POD_WARNINGS],
        _ => &[""],
    };
    for fields in selectors {
        let selection = Selection {
            fields,
            ..Selection::default()
        };
        list_texts(client, kind, selection, |api_version, text| {
            let object = objects::parse_listed(text, kind, api_version)?;
            // Other warnings are of no use, and may have a probe's output.
            if *fields != Selection::POD_WARNINGS || EVENT_REASONS.contains(&object.text("reason"))
            {
                printer.push(object);
            }
            Ok(())
        })?;
    }
    Ok(())
}

impl ListPrinter {
    fn push(&mut self, mut object: Json) {
        redact(&mut object);
        self.text += ",\n";
        write_json(&mut self.text, &object);
        self.items += 1;
        self.progress.advance();
        if self.text.len() >= FLUSH_BYTES
            && let Err(failure) = print(&std::mem::take(&mut self.text))
        {
            self.failure = Some(failure);
        }
    }
}
