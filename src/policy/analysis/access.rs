//! The terms in which `declarations` says what each test and action reads and writes.

use crate::document::Json;
use crate::kube::meta::selector::{Selector, Tags};
use crate::kube::pod::field::PodField;
use crate::policy::templates::glob::Globs;
use crate::policy::templates::template::Template;
use crate::policy::templates::value::Variable;

/// Something that a result depends on.
#[derive(Clone, Copy)]
pub enum Read<'p> {
    /// The caller, the operation, the resource or the namespace's name.
    Request,
    /// The namespace's labels or annotations. The cache keeps no others.
    Namespace(TagKeys<'p>),
    Owners,
    Pod(PodField, Dependence<'p>),
    /// Which of these keys the request changes, on a pod or any other object.
    TagChanges(Tags, &'p Globs),
}

/// Which of an object's labels or annotations are read.
#[derive(Clone, Copy)]
pub enum TagKeys<'p> {
    One(&'p str),
    Selected(&'p Selector),
}

/// How a result depends on a field of the pod, and so which writes can change it.
#[derive(Clone, Copy)]
pub enum Dependence<'p> {
    /// The map matches.
    Selector(&'p Selector),
    /// The name is listed.
    Name(&'p Globs),
    /// Some item has a listed key.
    AnyKey(&'p Globs),
    /// The test holds if no entry has one of these keys.
    NoKey(&'p Globs),
    /// Some item tolerates one of these taints.
    AnyTaint(&'p Json<'static>),
    /// It is there, or with `false` it is not.
    Presence(bool),
    /// The value of this key is substituted for the variable.
    Value(&'p str, &'p Variable),
    /// The values of the keys that these globs match are used.
    Values(&'static [&'static str]),
    /// A write to a key that this glob matches may change the result either way.
    Key(&'p str),
    /// Any write may change the result either way.
    Anything,
}

/// When an action runs. `engine::phase` has the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Edit,
    Warn,
    Deny,
    /// It edits, and `/validate` holds the pod to that.
    EditAndVerify,
    /// It edits once every rule has run, and perhaps only when the pod is stored.
    Split,
    /// It edits, and says whose nodes are whose.
    Isolate,
}

/// What an action reads and writes.
pub struct ActionAccess<'p> {
    /// Besides what `onConflict` looks at, which is what it writes.
    pub reads: Vec<Read<'p>>,
    pub writes: Vec<Write<'p>>,
}

/// Something that an action may write into a pod.
pub struct Write<'p> {
    pub field: PodField,
    /// A glob for the keys that it may write.
    pub key: String,
    /// For a name, an entry or a toleration, if the policy spells it out.
    pub value: Option<&'p Template>,
    /// Whether it can replace a value, and not only add one.
    pub replaces: bool,
    /// Whether it takes entries off. It then adds none.
    pub removes: bool,
}

impl<'p> Read<'p> {
    /// What it reads of the object itself, when that is a pod.
    pub fn of_pod(self) -> Option<(PodField, Dependence<'p>)> {
        match self {
            Self::Pod(field, dependence) => Some((field, dependence)),
            Self::TagChanges(tags, keys) => Some((PodField::Tags(tags), Dependence::AnyKey(keys))),
            Self::Request | Self::Namespace(_) | Self::Owners => None,
        }
    }

    /// Whether only a pod has it. A test of it holds for no other object.
    pub fn needs_a_pod(self) -> bool {
        match self {
            Self::Pod(..) | Self::Owners => true,
            Self::Request | Self::Namespace(_) | Self::TagChanges(..) => false,
        }
    }
}

impl Role {
    pub fn edits(self) -> bool {
        match self {
            Self::Edit | Self::Split | Self::EditAndVerify | Self::Isolate => true,
            Self::Warn | Self::Deny => false,
        }
    }
}
