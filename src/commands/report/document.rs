//! A report in words, before it is written as text, Markdown or HTML.

use super::terminal::Style;

/// The verdict comes first, and then the blocks, worst first.
pub struct Document {
    pub command: &'static str,
    pub verdict: String,
    pub is_well: bool,
    pub blocks: Vec<Block>,
}

/// One part of a report. One that has nothing in it is not written.
pub enum Block {
    Note(String),
    List(&'static str, Vec<String>),
    Entries(&'static str, Vec<Entry>),
    /// The first row is the header.
    Table(&'static str, Vec<(Style, Vec<String>)>),
    /// Only a page shows these two.
    Bars(&'static str, Vec<Bar>),
    Map(&'static str, Vec<MapRow>),
}

/// Some objects of which the same is to be said.
pub struct Entry {
    /// Each with what becomes of it.
    pub subjects: Vec<(String, String)>,
    pub lines: Vec<String>,
    pub is_trouble: bool,
}

/// A share of something, before and after.
pub struct Bar {
    pub name: String,
    pub before: f64,
    pub after: f64,
}

/// The nodes of one pool, by zone.
pub struct MapRow {
    pub pool: String,
    pub zones: Vec<(String, Vec<MapNode>)>,
}

/// One node, with the worst of its verdicts.
pub struct MapNode {
    pub name: String,
    pub load: f64,
    pub verdict: &'static str,
    pub details: String,
}
