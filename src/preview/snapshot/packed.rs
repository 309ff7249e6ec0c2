//! Keeps many similar objects in little memory.
//!
//! An object is kept as JSON text, cut into one piece for each field. Equal pieces are stored once, so
//! 150,000 pods with the same tolerations hold one copy of them.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::document::{Json, View, write_json};

/// These fields are cut into their own fields in turn.
const NESTED: [&str; 4] = ["metadata", "spec", "template", "jobTemplate"];

/// One object, as the pieces of its JSON text.
#[derive(Clone, PartialEq, Eq)]
pub struct Packed(Arc<[Arc<str>]>);

/// Holds the one copy of every piece so far.
#[derive(Default)]
pub struct Packer {
    pieces: HashSet<Arc<str>>,
}

impl Packed {
    pub fn unpack(&self) -> Json<'static> {
        View::Whole
            .read(&self.0.concat())
            .unwrap_or_default()
            .owned()
    }
}

/// Equal pieces are at one address.
impl Hash for Packed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let addresses = self.0.iter().map(|piece| piece.as_ptr().addr());
        addresses.fold(0, usize::wrapping_add).hash(state);
    }
}

impl Packer {
    pub fn pack(&mut self, object: &Json) -> Packed {
        let mut pieces = Vec::new();
        let mut text = String::new();
        self.cut(object, &mut text, &mut pieces);
        pieces.push(self.share(&text));
        Packed(pieces.into())
    }

    pub fn share(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.pieces.get(text) {
            return Arc::clone(known);
        }
        let piece: Arc<str> = text.into();
        self.pieces.insert(Arc::clone(&piece));
        piece
    }

    /// `text` holds what has been written since the last piece.
    fn cut(&mut self, object: &Json, text: &mut String, pieces: &mut Vec<Arc<str>>) {
        text.push('{');
        for (index, (key, value)) in object.entries().iter().enumerate() {
            if index > 0 {
                text.push(',');
            }
            write_json(text, key);
            text.push(':');
            if NESTED.contains(&&**key) && matches!(value, Json::Object(_)) {
                self.cut(value, text, pieces);
            } else {
                write_json(text, value);
                pieces.push(self.share(text));
                text.clear();
            }
        }
        text.push('}');
    }
}
