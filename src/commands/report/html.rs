//! A document as one page, which fetches nothing and runs no script.

use super::document::{Bar, Block, Document, Entry, MapRow};
use super::terminal::Style;
use crate::cli::output::{CommandError, print as write, printable};

const CSS: &str = include_str!("page.css");
/// Even if some text were to get through as markup, it could do nothing.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// With more nodes than this, each is a small square.
const MAX_NAMED_NODES: usize = 150;
/// Each verdict's sign, and the class that colours it.
const SIGNS: [(&str, &str, &str); 7] = [
    ("down", "✖", "bad"),
    ("blocked", "■", "bad"),
    ("degraded", "▼", "warn"),
    ("atRisk", "!", "warn"),
    ("notJudged", "?", "warn"),
    ("launches", "+", "good"),
    ("ok", "✓", "good"),
];

pub fn print(document: &Document) -> Result<(), CommandError> {
    let Document {
        command,
        verdict,
        is_well,
        blocks,
    } = document;
    let class = if *is_well { "good" } else { "bad" };
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta http-equiv=\"Content-Security-Policy\" content=\"{CONTENT_POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>podberth {command}</title>\n<style>\n{CSS}</style>\n\
         <p class=\"dim\">podberth {command}</p>\n<h1 class=\"{class}\">{}</h1>\n",
        escaped(verdict)
    );
    for block in blocks {
        page += &match block {
            Block::Note(note) => format!("<p class=\"dim\">{}</p>\n", escaped(note)),
            Block::List(heading, items) if !items.is_empty() => {
                format!("<h2>{heading}</h2>\n{}", list(items))
            }
            Block::Entries(subject, entries) if !entries.is_empty() => format!(
                "<h2>{subject}s</h2>\n{}",
                String::from_iter(entries.iter().map(entry))
            ),
            Block::Table(heading, rows) if rows.len() > 1 => {
                format!("<h2>{}</h2>\n{}", escaped(heading), table(rows))
            }
            Block::Bars(heading, all) if !all.is_empty() => {
                format!("<h2>{heading}</h2>\n{}", bars(all))
            }
            Block::Map(heading, rows) => format!("<h2>{heading}</h2>\n{}", map(rows)),
            Block::List(..) | Block::Entries(..) | Block::Table(..) | Block::Bars(..) => {
                String::new()
            }
        };
    }
    write(&(page + "</html>\n"))
}

fn list(items: &[String]) -> String {
    format!(
        "<ul>{}</ul>\n",
        String::from_iter(items.iter().map(|it| format!("<li>{}</li>", escaped(it))))
    )
}

fn entry(entry: &Entry) -> String {
    let subjects = entry.subjects.iter().map(|(subject, result)| {
        format!("<p><b>{}</b>: {}</p>", escaped(subject), escaped(result))
    });
    let class = if entry.is_trouble { "trouble" } else { "" };
    format!(
        "<article class=\"{class}\">{}{}</article>\n",
        String::from_iter(subjects),
        list(&entry.lines)
    )
}

fn table(rows: &[(Style, Vec<String>)]) -> String {
    let mut html = String::new();
    for (number, (style, cells)) in rows.iter().enumerate() {
        let tag = if number == 0 { "th" } else { "td" };
        let class = match style {
            Style::Red => "bad",
            Style::Yellow => "warn",
            Style::Plain | Style::Bold | Style::Dim | Style::Green => "",
        };
        html += &format!(
            "<tr class=\"{class}\">{}</tr>\n",
            String::from_iter(
                cells
                    .iter()
                    .map(|it| format!("<{tag}>{}</{tag}>", escaped(it)))
            )
        );
    }
    format!("<div class=\"scroll\"><table>\n{html}</table></div>\n")
}

fn bars(all: &[Bar]) -> String {
    let cell = |share: f64| {
        format!(
            "<td>{:.0}%<div class=\"bar\"><div style=\"width:{}\"></div></div></td>",
            100.0 * share,
            width(share)
        )
    };
    let rows = all.iter().map(|it| {
        format!(
            "<tr><td>{}</td>{}{}</tr>\n",
            escaped(&it.name),
            cell(it.before),
            cell(it.after)
        )
    });
    format!(
        "<div class=\"scroll\"><table><tr><th></th><th>BEFORE</th><th>AFTER</th></tr>\n{}</table></div>\n",
        String::from_iter(rows)
    )
}

fn map(rows: &[MapRow]) -> String {
    let count: usize = rows
        .iter()
        .flat_map(|it| &it.zones)
        .map(|(_, nodes)| nodes.len())
        .sum();
    let is_dense = count > MAX_NAMED_NODES;
    let key = SIGNS
        .map(|(verdict, sign, class)| format!("<span class=\"{class}\">{sign} {verdict}</span>"));
    let mut html = format!(
        "<p class=\"key\">{}</p>\n<p class=\"dim\">Each node has the worse verdict of its loss and its drain. The line under it is its load.</p>\n",
        key.concat()
    );
    for row in rows {
        html += &format!(
            "<h3>{}</h3>\n<div class=\"zones {}\">\n",
            escaped(&row.pool),
            if is_dense { "dense" } else { "" }
        );
        for (zone, nodes) in &row.zones {
            html += &format!(
                "<div><p class=\"dim\">{}</p><div class=\"nodes\">\n",
                escaped(zone)
            );
            for node in nodes {
                let (_, sign, class) = SIGNS
                    .iter()
                    .find(|(verdict, ..)| *verdict == node.verdict)
                    .unwrap_or(&("", "", ""));
                let (name, load) = (escaped(&node.name), format!("{:.0}%", 100.0 * node.load));
                let content = if is_dense {
                    (*sign).to_owned()
                } else {
                    format!(
                        "<span>{sign}</span><span>{name}</span><span>{} {load}</span>",
                        node.verdict
                    )
                };
                let title = format!("{name}: {load} full; {}", escaped(&node.details));
                html += &format!(
                    "<div class=\"node {class}\" style=\"--load:{}\" title=\"{title}\">{content}</div>\n",
                    width(node.load)
                );
            }
            html += "</div></div>\n";
        }
        html += "</div>\n";
    }
    html
}

fn width(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.clamp(0.0, 1.0))
}

pub fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
