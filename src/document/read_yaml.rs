//! YAML text to nodes: anchors, merge keys and scalar types, within limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, StrInput};

use super::node::{Content, MAX_DEPTH, Node, Scalar, refuse_duplicate_keys, too_deep};
use super::position::Position;
use super::problem::{Problem, Problems, quoted};
use super::yaml_scalar::plain_scalar;

/// Memory that anchors and aliases may copy in one file. A few nested aliases can ask for gigabytes.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// With `warnings`, a key that is given twice is settled as kubectl settles it, and is no error.
pub fn parse(text: &str, warnings: Option<&mut Problems>) -> Result<Vec<Node>, Problem> {
    refuse_control_characters(text)?;
    let (documents, found) = YamlReader::new(text, warnings.is_some()).documents()?;
    if let Some(warnings) = warnings {
        warnings.extend(found);
    }
    Ok(documents)
}

/// kubectl refuses them too, even in quotes or a comment.
fn refuse_control_characters(text: &str) -> Result<(), Problem> {
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
    let Some((index, character)) = text.char_indices().find(|(_, c)| is_forbidden(*c)) else {
        return Ok(());
    };
    let message = format!(
        "a control character; take it out, or write it as \\x{:02x} inside double quotes",
        u32::from(character)
    );
    let (before, _) = text.split_at(index);
    Err(Problem::new(Position::START.after(before), message))
}

fn options() -> Options {
    granit_parser::options! {
        // A byte-order mark that starts a value is part of that value, as it is to kubectl.
        bom_inside_document_as_content: true,
    }
}

/// Builds nodes from the parser's events.
struct YamlReader<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    /// The anchored nodes, by the number that the parser gave each.
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    /// `None` if a key that is given twice is an error.
    warnings: Option<Problems>,
}

impl<'t> YamlReader<'t> {
    fn new(text: &'t str, is_lenient: bool) -> Self {
        Self {
            text,
            parser: Parser::new_from_str_with_options(text, options()),
            anchors: HashMap::new(),
            copied_bytes: 0,
            warnings: is_lenient.then(Vec::new),
        }
    }

    fn documents(mut self) -> Result<(Vec<Node>, Problems), Problem> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => {
                    return Ok((documents, self.warnings.unwrap_or_default()));
                }
                (
                    Event::StreamStart { .. }
                    | Event::DocumentStart { .. }
                    | Event::DocumentEnd { .. },
                    _,
                ) => {}
                (event, at) => documents.push(self.node(event, at, 0)?),
            }
        }
    }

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
            self.charge(measure(&node).bytes, at)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Node, Problem> {
        let node = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| Problem::new(at, "an alias inside its own anchor"))?;
        let size = measure(node);
        let copy = node.clone();
        if depth + size.depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        self.charge(size.bytes, at)?;
        Ok(copy)
    }

    fn charge(&mut self, bytes: usize, at: Position) -> Result<(), Problem> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(Problem::new(
                at,
                format!("aliases expand to more than {} MiB", MAX_COPIED_BYTES >> 20),
            ));
        }
        Ok(())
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
                return Err(
                    key.problem("a key must be text; is this a template that was not rendered?")
                );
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
        if let Some(warnings) = &mut self.warnings {
            let_merges_override(&mut entries, &merged, warnings);
            let_last_win(&mut entries, warnings);
        }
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
    let mut keys: HashSet<String> = entries
        .iter()
        .map(|(key, _)| key.text().to_owned())
        .collect();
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

/// Each merge comes with the number of entries that stand before it.
fn let_merges_override(
    entries: &mut [(Node, Node)],
    merged: &[(usize, Node)],
    warnings: &mut Problems,
) {
    for (before, sources) in merged.iter().filter(|(before, _)| *before > 0) {
        let later: HashMap<&str, &Node> = sources
            .items()
            .iter()
            .rev()
            .flat_map(Node::entries)
            .map(|(key, value)| (key.text(), value))
            .collect();
        for (key, value) in entries.iter_mut().take(*before) {
            if let Some(&other) = later.get(key.text())
                && other.to_json() != value.to_json()
            {
                warnings.push(key.problem(format!("kubectl lets the \"<<\" below override {}, though YAML does not; put \"<<\" first", quoted(key.text()))));
                *value = other.clone();
            }
        }
    }
}

fn let_last_win(entries: &mut Vec<(Node, Node)>, warnings: &mut Problems) {
    let mut places: HashMap<String, usize> = HashMap::with_capacity(entries.len());
    for (key, value) in std::mem::take(entries) {
        let place = *places.entry(key.text().to_owned()).or_insert(entries.len());
        match entries.get_mut(place) {
            Some((first, old)) => {
                warnings.push(key.problem(format!(
                    "duplicate key {} (first on line {}); like kubectl, podberth takes the last",
                    quoted(key.text()),
                    first.at.line
                )));
                *old = value;
            }
            None => entries.push((key, value)),
        }
    }
}

/// What a copy of a node costs.
struct Size {
    bytes: usize,
    depth: usize,
}

fn measure(node: &Node) -> Size {
    let own = Size {
        bytes: size_of::<Node>() + node.text().len(),
        depth: 0,
    };
    node.children().map(measure).fold(own, |sum, child| Size {
        bytes: sum.bytes + child.bytes,
        depth: sum.depth.max(child.depth + 1),
    })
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
        if let Some(column) = line
            .chars()
            .take_while(|c| c.is_whitespace())
            .position(|c| c == '\t')
        {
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
    let character = line.chars().nth(at.column - 1);
    if character == Some('[') {
        message += "; inside {} or [], text with a bracket needs quotes";
    } else if matches!(character, Some('|' | '>')) {
        message += "; inside {} or [], text that starts with | or > needs quotes";
    } else if line.starts_with("```") {
        message += "; take off the Markdown fence";
    } else if let Some(number) = text
        .lines()
        .take(at.line)
        .position(|it| it.contains(":\u{a0}"))
    {
        message += &format!("; line {} has a no-break space after its colon", number + 1);
    }
    Problem::new(at, message)
}
