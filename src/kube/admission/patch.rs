//! The one patch builder. An edit changes a working copy, which later rules read, and is recorded as JSON Patch.

use std::borrow::Cow;
use std::ops::Range;

use crate::document::{Invalid, Json, require, to_json};

/// etcd would not store what a larger one adds.
const MAX_PATCH_BYTES: usize = 2 << 20;
/// An estimate of an operation's size without its value: its verb, and a typical path.
const BYTES_PER_OPERATION: usize = 64;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment<'a> {
    Key(Cow<'a, str>),
    Index(usize),
    /// After a list's last item.
    End,
}

pub type Path<'a> = Vec<Segment<'a>>;

pub fn path<'a>(keys: &[&'a str]) -> Path<'a> {
    // Room for the index or key that most callers add.
    let mut path = Vec::with_capacity(keys.len() + 1);
    path.extend(keys.iter().map(|key| Segment::Key(Cow::Borrowed(key))));
    path
}

pub fn child<'a>(mut parent: Path<'a>, segment: Segment<'a>) -> Path<'a> {
    parent.push(segment);
    parent
}

/// Spells a path as a JSON Pointer (RFC 6901).
pub fn pointer(path: &[Segment]) -> String {
    let mut pointer = String::with_capacity(64);
    for segment in path {
        pointer.push('/');
        match segment {
            Segment::Key(key) if key.bytes().any(|byte| matches!(byte, b'~' | b'/')) => {
                pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
            }
            Segment::Key(key) => pointer.push_str(key),
            Segment::Index(index) => pointer.push_str(&index.to_string()),
            Segment::End => pointer.push('-'),
        }
    }
    pointer
}

/// Spells a path for messages, as in `spec.nodeSelector[example.com/pool]`.
pub fn dotted(path: &[Segment]) -> String {
    let parts = path.iter().map(|segment| match segment {
        Segment::Key(key) if key.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            format!(".{key}")
        }
        Segment::Key(key) => format!("[{}]", key.escape_debug()),
        Segment::Index(index) => format!("[{index}]"),
        Segment::End => String::new(),
    });
    parts.collect::<String>().trim_start_matches('.').to_owned()
}

/// One operation of a JSON Patch.
#[derive(Clone, Debug)]
pub struct PatchOp<'a> {
    pub path: Path<'a>,
    pub change: Change<'a>,
}

/// What an operation does at its path.
#[derive(Clone, Debug)]
pub enum Change<'a> {
    Add(Json<'a>),
    Replace(Json<'a>),
    Remove,
}

/// An object and the edits made to it so far.
pub struct Draft<'a> {
    original: &'a Json<'a>,
    current: Cow<'a, Json<'a>>,
    operations: Vec<PatchOp<'a>>,
    /// What each operation replaced or removed, or null.
    displaced: Vec<Json<'a>>,
    patch_bytes: usize,
}

impl<'a> Draft<'a> {
    pub fn new(original: &'a Json<'a>) -> Self {
        Self {
            original,
            current: Cow::Borrowed(original),
            operations: Vec::new(),
            displaced: Vec::new(),
            patch_bytes: 0,
        }
    }

    pub fn current(&self) -> &Json<'a> {
        &self.current
    }

    pub fn operations(&self) -> &[PatchOp<'a>] {
        &self.operations
    }

    /// These operations, each with what it replaced or removed.
    pub fn history(&self, range: Range<usize>) -> impl Iterator<Item = (&PatchOp<'a>, &Json<'a>)> {
        let operations = self.operations.get(range.clone()).unwrap_or_default();
        operations
            .iter()
            .zip(self.displaced.get(range).unwrap_or_default())
    }

    /// Puts `value` at `path`. Parents that are missing or null are created in the same operation, and an
    /// index past the end appends.
    pub fn set(&mut self, mut path: Path<'a>, mut value: Json<'a>) {
        let (existing, found) = deepest(&self.current, &path);
        if existing == path.len() {
            if *found != value {
                self.record(path, Change::Replace(value));
            }
            return;
        }
        for segment in path.drain(existing + 1..).rev() {
            value = match segment {
                Segment::Key(key) => Json::Object(vec![(key, value)]),
                Segment::Index(_) | Segment::End => Json::Array(vec![value]),
            };
        }
        // Adding at an index would insert, and leave the null item in the list.
        match path.last_mut() {
            Some(Segment::Index(index)) if *index < found.items().len() => {
                return self.record(path, Change::Replace(value));
            }
            Some(last @ Segment::Index(_)) => *last = Segment::End,
            Some(Segment::Key(_) | Segment::End) | None => {}
        }
        self.record(path, Change::Add(value));
    }

    pub fn append(&mut self, list: Path<'a>, item: Json<'a>) {
        self.set(child(list, Segment::End), item);
    }

    pub fn remove(&mut self, path: Path<'a>) {
        if deepest(&self.current, &path).0 == path.len() {
            self.record(path, Change::Remove);
        }
    }

    /// Takes back all edits but the first `kept`.
    pub fn rewind(&mut self, kept: usize) {
        while self.operations.len() > kept
            && let Some((operation, displaced)) = self.operations.pop().zip(self.displaced.pop())
        {
            self.patch_bytes -= operation.bytes();
            operation.revert(self.current.to_mut(), displaced);
        }
    }

    /// A pod chooses how many containers and terms an edit is repeated in, so whoever repeats one must ask.
    pub fn check_size(&self) -> Result<(), Invalid> {
        let limit = MAX_PATCH_BYTES >> 20;
        require(self.patch_bytes <= MAX_PATCH_BYTES, || {
            format!("the patch would be over the limit of {limit} MiB")
        })
    }

    /// If so, no edit can have cancelled another.
    pub fn only_adds(&self) -> bool {
        self.operations
            .iter()
            .all(|it| matches!(it.change, Change::Add(_)))
    }

    /// The patch. Edits that cancel out give none.
    pub fn finish(mut self) -> Vec<PatchOp<'a>> {
        if !self.only_adds() && *self.current == *self.original {
            self.operations.clear();
        }
        self.operations
    }

    /// Makes the change unchecked. It is public for a key that was taken out of the object before the draft began.
    pub fn record(&mut self, path: Path<'a>, change: Change<'a>) {
        let operation = PatchOp { path, change };
        self.patch_bytes += operation.bytes();
        self.displaced.push(operation.apply(self.current.to_mut()));
        self.operations.push(operation);
    }
}

/// How many segments of `path` lead to something that is not null, and that something.
fn deepest<'j, 'a>(root: &'j Json<'a>, path: &[Segment]) -> (usize, &'j Json<'a>) {
    let mut node = root;
    for (depth, segment) in path.iter().enumerate() {
        let next = match segment {
            Segment::Key(key) => Some(node.get(key)),
            Segment::Index(index) => node.items().get(*index),
            Segment::End => None,
        };
        match next.filter(|next| !next.is_null()) {
            Some(next) => node = next,
            None => return (depth, node),
        }
    }
    (path.len(), node)
}

impl<'a> PatchOp<'a> {
    /// Applies it to the object it was built for, or to the whole of which that was a view. Returns
    /// what it displaced.
    pub fn apply(&self, root: &mut Json<'a>) -> Json<'a> {
        match (self.parent(root), self.value().cloned()) {
            (Some((parent, Segment::Key(key))), Some(value)) => {
                let displaced = parent.get_mut(key).map(std::mem::take);
                parent.set(key.clone(), value);
                displaced.unwrap_or_default()
            }
            (Some((parent, Segment::Key(key))), None) => parent.take(key),
            (Some((Json::Array(items), Segment::End)), value) => {
                items.extend(value);
                Json::Null
            }
            (Some((Json::Array(items), Segment::Index(index))), value) if *index < items.len() => {
                let mut displaced = items.splice(index..=index, value);
                displaced.next().unwrap_or_default()
            }
            _ => Json::Null,
        }
    }

    /// The reverse of [`Self::apply`].
    fn revert(&self, root: &mut Json<'a>, displaced: Json<'a>) {
        match (self.parent(root), &self.change) {
            (Some((parent, Segment::Key(key))), Change::Add(_)) => drop(parent.take(key)),
            (Some((parent, Segment::Key(key))), _) => parent.set(key.clone(), displaced),
            (Some((Json::Array(items), Segment::End)), _) => drop(items.pop()),
            (Some((Json::Array(items), Segment::Index(index))), change) => {
                let end = index + usize::from(!matches!(change, Change::Remove));
                if end <= items.len() {
                    items.splice(*index..end, [displaced]);
                }
            }
            _ => {}
        }
    }

    /// What holds the place that it changes, and the last step to there.
    fn parent<'j>(&self, root: &'j mut Json<'a>) -> Option<(&'j mut Json<'a>, &Segment<'a>)> {
        let (last, parents) = self.path.split_last()?;
        let mut parent = root;
        for segment in parents {
            parent = match segment {
                Segment::Key(key) => parent.get_mut(key)?,
                Segment::Index(index) => parent.items_mut().get_mut(*index)?,
                Segment::End => return None,
            };
        }
        Some((parent, last))
    }

    fn bytes(&self) -> usize {
        BYTES_PER_OPERATION + self.value().map_or(0, Json::text_length)
    }

    pub fn owned(&self) -> PatchOp<'static> {
        let path = self.path.iter().map(|segment| match segment {
            Segment::Key(key) => Segment::Key(key.to_string().into()),
            Segment::Index(index) => Segment::Index(*index),
            Segment::End => Segment::End,
        });
        let change = match &self.change {
            Change::Add(value) => Change::Add(value.owned()),
            Change::Replace(value) => Change::Replace(value.owned()),
            Change::Remove => Change::Remove,
        };
        PatchOp {
            path: path.collect(),
            change,
        }
    }

    pub fn value(&self) -> Option<&Json<'a>> {
        match &self.change {
            Change::Add(value) | Change::Replace(value) => Some(value),
            Change::Remove => None,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self.change {
            Change::Add(_) => "add",
            Change::Replace(_) => "replace",
            Change::Remove => "remove",
        }
    }
}

/// The operations as JSON Patch (RFC 6902).
pub fn encode(operations: &[PatchOp]) -> String {
    /// One operation, as it is written.
    #[derive(serde::Serialize)]
    struct Written<'o> {
        op: &'o str,
        path: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<&'o Json<'o>>,
    }
    let written = operations.iter().map(|it| Written {
        op: it.verb(),
        path: pointer(&it.path),
        value: it.value(),
    });
    to_json(&Vec::from_iter(written), 1024)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::View;

    fn patch_of(original: &str, edit: impl Fn(&mut Draft)) -> String {
        let original = View::Whole.read(original).unwrap();
        let mut draft = Draft::new(&original);
        edit(&mut draft);
        encode(&draft.finish())
    }

    #[test]
    fn missing_and_null_parents_are_created_once() {
        for original in [r#"{"spec":{}}"#, r#"{"spec":{"gates":null}}"#] {
            let patch = patch_of(original, |draft| {
                draft.append(path(&["spec", "gates"]), "a".into());
                draft.append(path(&["spec", "gates"]), "b".into());
            });
            let expected = r#"[{"op":"add","path":"/spec/gates","value":["a"]},{"op":"add","path":"/spec/gates/-","value":"b"}]"#;
            assert_eq!(patch, expected);
        }
    }

    #[test]
    fn pointers_are_escaped() {
        let patch = patch_of(r#"{"m":{}}"#, |draft| {
            draft.set(path(&["m", "a.io/b~1"]), "v".into())
        });
        assert_eq!(
            patch,
            r#"[{"op":"add","path":"/m/a.io~1b~01","value":"v"}]"#
        );
    }

    #[test]
    fn edits_that_cancel_out_give_no_patch() {
        let patch = patch_of(r#"{"a":"1"}"#, |draft| {
            draft.set(path(&["a"]), "2".into());
            draft.set(path(&["a"]), "1".into());
            draft.remove(path(&["absent"]));
        });
        assert_eq!(patch, "[]");
    }
}
