//! YAML text to nodes: anchors, merge keys and scalar types, within limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput};

use super::node::{Content, MAX_DEPTH, Node, Scalar, Settle, refuse_duplicate_keys, too_deep};
use super::problem::{Position, Problem};
use super::yaml_scalar::plain_scalar;

/// Memory that anchors and aliases may copy in one file. A few nested aliases can ask for gigabytes.
const MAX_COPIED_BYTES: usize = 32 << 20;

pub fn parse(text: &str, settle: Settle) -> Result<Vec<Node>, Problem> {
    refuse_control_characters(text)?;
    let options = granit_parser::options! {
        // A byte-order mark that starts a value is part of that value, as it is to kubectl.
        bom_inside_document_as_content: true,
    };
    let mut reader = YamlReader {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        copied_bytes: 0,
        settle,
    };
    let mut documents = Vec::new();
    loop {
        let (event, at) = reader.next()?;
        match event {
            Event::StreamEnd { .. } => return Ok(documents),
            Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {
            }
            event => documents.push(reader.node(event, at, 0)?),
        }
    }
}

/// kubectl refuses them too, even in quotes or a comment.
fn refuse_control_characters(text: &str) -> Result<(), Problem> {
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
    let Some((index, character)) = text.char_indices().find(|(_, c)| is_forbidden(*c)) else {
        return Ok(());
    };
    let code = u32::from(character);
    let message = format!(
        "a control character; take it out, or write it as \\x{code:02x} inside double quotes"
    );
    let (before, _) = text.split_at(index);
    Err(Problem::new(Position::START.after(before), message))
}

/// Builds nodes from the parser's events.
struct YamlReader<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    /// The anchored nodes, by the number that the parser gave each.
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    settle: Settle<'t>,
}

impl<'t> YamlReader<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Position), Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => Err(syntax_problem(self.text, &error)),
            None => {
                let end = Position::START.after(self.text);
                Err(Problem::new(end, "not valid YAML: it ends too soon"))
            }
        }
    }

    fn node(&mut self, event: Event, at: Position, depth: usize) -> Result<Node, Problem> {
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, at, depth),
            Event::Scalar {
                value, style, tag, ..
            } => {
                let is_string = match tag {
                    Some(tag) => !matches!(tag.suffix(), "int" | "float" | "bool" | "null"),
                    None => !matches!(style, ScalarStyle::Plain { .. }),
                };
                let text = written(value, style);
                let content = if is_string {
                    Content::Scalar(text, Scalar::String)
                } else {
                    plain_scalar(text)
                };
                Node { at, content }
            }
            Event::SequenceStart { .. } => self.list(at, depth)?,
            Event::MappingStart { .. } => self.map(at, depth)?,
            _ => return Err(Problem::new(at, "not valid YAML: a value is missing")),
        };
        if let Some(anchor) = anchor {
            let kept = copy(&node, &mut self.copied_bytes, at)?;
            self.anchors.insert(anchor, kept);
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Node, Problem> {
        let Some(node) = self.anchors.get(&anchor) else {
            return Err(Problem::new(at, "an alias inside its own anchor"));
        };
        if depth + depth_of(node) > MAX_DEPTH {
            return Err(too_deep(at));
        }
        copy(node, &mut self.copied_bytes, at)
    }

    fn list(&mut self, at: Position, depth: usize) -> Result<Node, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Node::list(at, items)),
                (event, item_at) => items.push(self.node(event, item_at, depth + 1)?),
            }
        }
    }

    fn map(&mut self, at: Position, depth: usize) -> Result<Node, Problem> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        loop {
            let (event, key_at) = self.next()?;
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match event {
                Event::MappingEnd { .. } => break,
                Event::Scalar {
                    value,
                    style,
                    anchor_id: 0,
                    ..
                } => Node::string(key_at, written(value, style)),
                event => self.node(event, key_at, depth + 1)?,
            };
            if !key.is_scalar() {
                let why = "a key must be text; is this a template that was not rendered?";
                return Err(key.problem(why));
            }
            let (event, value_at) = self.next()?;
            let mut value = self.node(event, value_at, depth + 1)?;
            if value.is_null() {
                // The parser puts an omitted value at the next token, often on a later line.
                value.at = key.at;
            }
            if is_merge {
                merged.push((entries.len(), value))
            } else {
                entries.push((key, value))
            }
        }
        (self.settle)(&mut entries, &merged);
        refuse_duplicate_keys(&entries)?;
        merge(&mut entries, &merged)?;
        let at = entries.first().map_or(at, |(key, _)| key.at.min(at));
        Ok(Node {
            at,
            content: Content::Map(entries),
        })
    }
}

/// A scalar's text as it was written. The parser spells an omitted one `~`.
fn written(value: Cow<str>, style: ScalarStyle) -> String {
    if matches!(style, ScalarStyle::Plain { implicit: true, .. }) {
        String::new()
    } else {
        value.into_owned()
    }
}

/// A map's own keys win over merged ones, and an earlier source over a later one.
fn merge(entries: &mut Vec<(Node, Node)>, merged: &[(usize, Node)]) -> Result<(), Problem> {
    if merged.is_empty() {
        return Ok(());
    }
    let mut keys = HashSet::new();
    keys.extend(entries.iter().map(|(key, _)| key.text().to_owned()));
    for source in merged.iter().flat_map(|(_, sources)| sources.items()) {
        if !source.is_map() {
            return Err(source.problem("\"<<\" merges a map or a list of maps"));
        }
        for (key, value) in source.entries() {
            if keys.insert(key.text().to_owned()) {
                entries.push((key.clone(), value.clone()));
            }
        }
    }
    Ok(())
}

/// Adds its size to `copied_bytes`, and fails if that is over the limit.
fn copy(node: &Node, copied_bytes: &mut usize, at: Position) -> Result<Node, Problem> {
    *copied_bytes += bytes_of(node);
    if *copied_bytes > MAX_COPIED_BYTES {
        let why = format!("aliases expand to more than {} MiB", MAX_COPIED_BYTES >> 20);
        return Err(Problem::new(at, why));
    }
    Ok(node.clone())
}

fn bytes_of(node: &Node) -> usize {
    size_of::<Node>() + node.text().len() + node.children().map(bytes_of).sum::<usize>()
}

fn depth_of(node: &Node) -> usize {
    node.children().map(depth_of).max().map_or(0, |it| it + 1)
}

fn position(marker: &Marker) -> Position {
    Position {
        line: marker.line().max(1),
        column: marker.col() + 1,
    }
}

/// The parser has many words for a tab, and may point at the line above it.
fn syntax_problem(text: &str, error: &ScanError) -> Problem {
    let at = position(error.marker());
    let nearby = text.lines().zip(1..).skip(at.line - 1).take(2);
    for (line, number) in nearby {
        let mut indentation = line.chars().take_while(|c| c.is_whitespace());
        if let Some(column) = indentation.position(|c| c == '\t') {
            let at = Position {
                line: number,
                column: column + 1,
            };
            return Problem::new(at, "a tab in the indentation; YAML is indented with spaces");
        }
    }
    if *error.kind() == ErrorKind::RecursionLimitExceeded {
        return too_deep(at);
    }
    if *error.kind() == ErrorKind::UnknownAnchor {
        let message = "no anchor of this name is above, in the same document; an alias cannot reach across \"---\", so repeat the value";
        return Problem::new(at, message);
    }
    let mut message = format!("not valid YAML: {}", error.info());
    let line = text.lines().nth(at.line - 1).unwrap_or_default();
    let mut so_far = text.lines().take(at.line);
    let character = line.chars().nth(at.column - 1);
    if character == Some('[') {
        message += "; inside {} or [], text with a bracket needs quotes";
    } else if matches!(character, Some('|' | '>')) {
        message += "; inside {} or [], text that starts with | or > needs quotes";
    } else if line.starts_with("```") {
        message += "; take off the Markdown fence";
    } else if let Some(number) = so_far.position(|it| it.contains(":\u{a0}")) {
        message += &format!("; line {} has a no-break space after its colon", number + 1);
    }
    Problem::new(at, message)
}
