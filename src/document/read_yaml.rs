//! YAML text to nodes: anchors, merge keys and scalar types, within limits.

use std::collections::{HashMap, HashSet};

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, ScanError, TScalarStyle};

use super::node::{Content, MAX_DEPTH, Node, Scalar, refuse_duplicate_keys, too_deep};
use super::position::Position;
use super::problem::{Problem, Problems, quoted};
use super::yaml_scalar::plain_scalar;

/// Memory that anchors and aliases may copy in one file. A few nested aliases can ask for gigabytes.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// With `warnings`, a key that is given twice is settled as kubectl settles it, and is no error.
pub fn parse(text: &str, warnings: Option<&mut Problems>) -> Result<Vec<Node>, Problem> {
    // The parser takes a NUL for the end of the file.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Problem::new(
            Position::START.after(before),
            "a NUL character: this is not a text file",
        ));
    }
    let mut reader = YamlReader {
        text,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied_bytes: 0,
        warnings,
    };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
            (event, at) => documents.push(reader.node(event, at, 0)?),
        }
    }
}

/// Builds nodes from the parser's events.
struct YamlReader<'t> {
    text: &'t str,
    parser: Parser<std::str::Chars<'t>>,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    warnings: Option<&'t mut Problems>,
}

impl YamlReader<'_> {
    fn next(&mut self) -> Result<(Event, Position), Problem> {
        match self.parser.next_token() {
            Ok((event, marker)) => Ok((event, position(&marker))),
            Err(error) => Err(syntax_problem(self.text, &error)),
        }
    }

    fn node(&mut self, event: Event, at: Position, depth: usize) -> Result<Node, Problem> {
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let (node, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, at, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let is_string = match tag {
                    Some(tag) => !matches!(&*tag.suffix, "int" | "float" | "bool" | "null"),
                    None => style != TScalarStyle::Plain,
                };
                let content = if is_string {
                    Content::Scalar(text, Scalar::String)
                } else {
                    plain_scalar(text)
                };
                (Node { at, content }, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(at, depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(at, depth)?, anchor),
            _ => return Err(Problem::new(at, "not valid YAML: a value is missing")),
        };
        if anchor != 0 {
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
        let (size, copy) = (measure(node), node.clone());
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
                (Event::SequenceEnd, _) => return Ok(Node::list(at, items)),
                (event, item_at) => items.push(self.node(event, item_at, depth + 1)?),
            }
        }
    }

    fn map(&mut self, at: Position, depth: usize) -> Result<Node, Problem> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        loop {
            let (event, key_at) = self.next()?;
            let is_merge =
                matches!(&event, Event::Scalar(text, TScalarStyle::Plain, ..) if text == "<<");
            let key = match event {
                Event::MappingEnd => break,
                Event::Scalar(text, _, 0, _) => Node::string(key_at, text),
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
    if error.info().contains("recursion limit") {
        return too_deep(at);
    }
    let line = text.lines().nth(at.line - 1).unwrap_or_default();
    let hint = if line.chars().nth(at.column - 1) == Some('[') {
        "; inside {} or [], text with a bracket needs quotes"
    } else if line.contains(":\t") || line.contains("-\t") {
        "; kubectl allows a tab there, but write a space"
    } else if error.info().contains("indentation in quoted scalar") {
        "; indent the later lines of a quoted text further than its key, which kubectl does not ask for"
    } else if error.info().contains("indentation") && is_inside_brackets(text, at) {
        "; indent all that is inside [] or {}, the closing bracket too, further than its key, which kubectl does not ask for"
    } else {
        ""
    };
    Problem::new(at, format!("not valid YAML: {}{hint}", error.info()))
}

/// Roughly, for a hint.
fn is_inside_brackets(text: &str, at: Position) -> bool {
    let count = |signs: [char; 2]| {
        text.lines()
            .take(at.line - 1)
            .map(|line| line.matches(signs).count())
            .sum::<usize>()
    };
    count(['[', '{']) > count([']', '}'])
}
