//! A word of the policy language: its spelling, what it takes, and what it compiles to.

use crate::document::shape::{RecordField, Shape, TEXT, optional, record, required};
use crate::document::{Node, Problems};
use crate::kube::meta::selector::{Selector, Tags};
use crate::policy::templates::fragment::Fragment;
use crate::policy::templates::glob::Globs;
use crate::policy::templates::name_list::NameList;
use crate::policy::templates::template::Template;
use crate::policy::templates::value::Values;

/// One name, or a list of them.
pub static TEXTS: Shape = Shape::Either(&[&Shape::List(&TEXT), &TEXT]);
/// Like [`TEXTS`], or a map that takes all names but those.
pub static NAMES: Shape = Shape::Either(&[
    &Shape::List(&TEXT),
    &TEXT,
    &record!("an exception": required("except", &TEXTS)),
]);

/// One line gives the loader's check, the schema and the compiled form, so they cannot drift apart.
pub struct Keyword<T> {
    field: RecordField,
    /// `None` if it has no effect, or is misshapen, which is reported elsewhere.
    compile: fn(&mut Operand) -> Option<T>,
}

/// What is written after a keyword.
pub struct Operand<'o> {
    pub node: &'o Node,
    pub shape: &'o Shape,
    pub values: &'o Values,
    pub problems: &'o mut Problems,
}

pub const fn keyword<T>(
    name: &'static str,
    shape: &'static Shape,
    compile: fn(&mut Operand) -> Option<T>,
) -> Keyword<T> {
    Keyword {
        field: optional(name, shape),
        compile,
    }
}

/// The fields of the record that has these keywords.
#[expect(
    clippy::indexing_slicing,
    reason = "it runs in the compiler, where there is no `for`"
)]
pub const fn fields<T, const N: usize>(keywords: &[Keyword<T>; N]) -> [RecordField; N] {
    let mut fields = [keywords[0].field; N];
    let mut index = 0;
    while index < N {
        fields[index] = keywords[index].field;
        index += 1;
    }
    fields
}

/// Each entry of a map, in the order written.
pub fn compile_all<T>(
    keywords: &[Keyword<T>],
    map: &Node,
    values: &Values,
    problems: &mut Problems,
) -> Vec<T> {
    let mut compiled = Vec::new();
    for (name, node) in map.entries() {
        if let Some(keyword) = keywords.iter().find(|it| it.field.name == name.text()) {
            compiled.extend((keyword.compile)(&mut Operand {
                node,
                shape: keyword.field.shape,
                values,
                problems,
            }));
        }
    }
    compiled
}

impl Operand<'_> {
    /// What stands under `key`.
    pub fn part(&mut self, key: &str) -> Operand<'_> {
        Operand {
            node: self.node.get(key),
            shape: self.shape.field(key),
            values: self.values,
            problems: self.problems,
        }
    }

    pub fn globs(&mut self) -> Globs {
        self.values.globs(self.node, self.problems)
    }

    pub fn names(&mut self) -> NameList {
        NameList::compile(self.node, self.values, self.problems)
    }

    pub fn fragment(&mut self) -> Fragment {
        Fragment::compile(self.node, self.shape, self.values, self.problems)
    }

    pub fn template(&mut self) -> Template {
        Template::of_shape(self.node, self.shape, self.values, self.problems)
    }

    pub fn selector(&mut self, tags: Tags) -> Selector {
        selector(self.node, tags, self.problems)
    }
}

/// Compiles a selector from any of its three forms.
pub fn selector(node: &Node, tags: Tags, problems: &mut Problems) -> Selector {
    /// Every scalar of a selector is text, however it is spelt.
    static ALL_TEXT: Shape = Shape::Either(&[
        &TEXT,
        &Shape::List(&ALL_TEXT),
        &Shape::Map(&TEXT, &ALL_TEXT),
    ]);
    let selector = if node.entries().iter().any(|(_, value)| value.is_scalar()) {
        Selector::from_json(&ALL_TEXT.convert(node).under(&["matchLabels"]))
    } else if node.is_map() {
        Selector::from_json(&ALL_TEXT.convert(node))
    } else {
        Selector::parse(node.text(), tags)
    };
    selector.unwrap_or_else(|why| {
        problems.push(node.problem(why));
        Selector::default()
    })
}
