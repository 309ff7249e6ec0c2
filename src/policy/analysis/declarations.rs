//! The one declaration, for each test and action, of what it reads and writes.
//!
//! The order check, the registrations and the reads that `check` lists, what an update brings and when an
//! action runs all come from here.

use std::sync::LazyLock;

use super::access::{ActionAccess, Dependence, Read, Role, TagKeys, Write};
use crate::keptn::{self, Hold, KeptnSettings};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::kube::scheduling::affinity::{REQUIRED, TERM_PARTS};
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::policy::action::{ALLOW_LIST, Action, DEFAULT_TOLERATIONS, OnConflict, Remove, Then};
use crate::policy::condition::{Names, Test};
use crate::policy::split::SplitPool;
use crate::policy::templates::fragment::Fragment;
use crate::policy::templates::glob::Globs;
use crate::policy::templates::name_list::NameList;
use crate::policy::templates::template::Template;
use crate::policy::templates::value::{MetadataSource, Reference, Variable};
use crate::split::{POOL_LABEL, RULE_LABEL};

/// The keys by which a pod names one node.
static NODE_NAMES: LazyLock<Globs> = LazyLock::new(|| Globs::new([HOSTNAME, "metadata.name"]));

impl Test {
    /// What it is a test of.
    pub fn read(&self) -> Read<'_> {
        match self {
            Self::Names(names, list) => names.read(list),
            Self::Field(path, _) => {
                let (field, key) = path.field();
                Read::Pod(field, Dependence::Key(key))
            }
            Self::Tags(MetadataSource::Pod, tags, selector) => {
                Read::Pod(PodField::Tags(*tags), Dependence::Selector(selector))
            }
            Self::Tags(MetadataSource::Namespace, _, selector) => {
                Read::Namespace(TagKeys::Selected(selector))
            }
            Self::Tags(MetadataSource::Owner, ..) => Read::Owners,
            Self::NodeSelector(selector) => {
                Read::Pod(PodField::NodeSelector, Dependence::Selector(selector))
            }
            Self::Pinned(true) => {
                Read::Pod(PodField::NodeSelector, Dependence::AnyKey(&NODE_NAMES))
            }
            Self::Pinned(false) => {
                Read::Pod(PodField::NodeSelector, Dependence::NoKey(&NODE_NAMES))
            }
            Self::HasNodeName(wanted) => {
                Read::Pod(PodField::NodeName, Dependence::Presence(*wanted))
            }
            Self::HasAffinity(wanted) => {
                Read::Pod(PodField::Affinity, Dependence::Presence(*wanted))
            }
            Self::Tolerates(taints) => {
                Read::Pod(PodField::Tolerations, Dependence::AnyTaint(taints))
            }
            Self::Resource(_) => Read::Pod(PodField::Resources, Dependence::Anything),
            Self::OwnerKinds(_) => Read::Owners,
            Self::Changes(tags, keys) => Read::TagChanges(*tags, &keys.bound),
        }
    }

    /// What the test reads, and all else that its result depends on.
    pub fn reads(&self) -> Vec<Read<'_>> {
        let mut reads = vec![self.read()];
        match self {
            Self::Names(_, list)
            | Self::Field(_, list)
            | Self::OwnerKinds(list)
            | Self::Changes(_, list) => {
                reads.extend(of_variables(list.variables.iter().map(|it| &**it)));
            }
            Self::Tags(..)
            | Self::NodeSelector(_)
            | Self::Pinned(_)
            | Self::HasNodeName(_)
            | Self::HasAffinity(_)
            | Self::Tolerates(_)
            | Self::Resource(_) => {}
        }
        // A test of which node labels are named looks at the required affinity too.
        if let Self::Pinned(_) | Self::Names(Names::Constrains, _) = self
            && let Read::Pod(_, dependence) = self.read()
        {
            reads.push(Read::Pod(PodField::Affinity, dependence));
        }
        reads
    }
}

impl Names {
    fn read(self, list: &NameList) -> Read<'_> {
        let globs = &list.bound;
        let name = list.fixed().map_or(Dependence::Anything, Dependence::Name);
        match self {
            Self::Constrains => Read::Pod(PodField::NodeSelector, Dependence::AnyKey(globs)),
            Self::Namespace | Self::User | Self::Groups | Self::Operation | Self::Resource => {
                Read::Request
            }
            Self::Pod => Read::Pod(PodField::Name, name),
            Self::Images => Read::Pod(PodField::Images, Dependence::AnyKey(globs)),
            Self::ServiceAccount => Read::Pod(PodField::ServiceAccount, name),
            Self::Scalar(field) => Read::Pod(PodField::Scalar(field), name),
            Self::VolumeTypes => Read::Pod(PodField::Volumes, Dependence::Anything),
            Self::TolerationKeys => Read::Pod(PodField::Tolerations, Dependence::AnyKey(globs)),
        }
    }
}

impl Action {
    pub fn role(&self) -> Role {
        match self {
            Self::Remove(_)
            | Self::Tolerations(_)
            | Self::TolerationRange(_)
            | Self::NodeSelector(_)
            | Self::Tags(..)
            | Self::Env(_)
            | Self::Affinity(_)
            | Self::Spread(_)
            | Self::Gates(_)
            | Self::Scalar(..)
            | Self::Keptn(_) => Role::Edit,
            Self::Dedicate(_) => Role::Isolate,
            Self::Split(_) => Role::Split,
            Self::InTree(_) => Role::EditAndVerify,
            Self::Deny(_) => Role::Deny,
            Self::Warn(_) => Role::Warn,
        }
    }

    /// `then` holds the action, and the settings beside it.
    pub fn access<'p>(&'p self, then: &Then) -> ActionAccess<'p> {
        let overrides = then.on_conflict == OnConflict::Override;
        let edit = |fragment: &'p Fragment, writes| declare(fragment.templates(), writes);
        match self {
            Self::Remove(Remove {
                node_selector,
                tolerations,
            }) => {
                let mut writes = removals(PodField::NodeSelector, node_selector);
                writes.extend(removals(PodField::Tolerations, tolerations));
                let variables = node_selector.variables.iter().chain(&tolerations.variables);
                let reads = of_variables(variables.map(|it| &**it));
                ActionAccess { reads, writes }
            }
            Self::Tolerations(list) => edit(list, items(PodField::Tolerations, list, "key", false)),
            Self::TolerationRange(range) => {
                let write = adds(PodField::Tolerations, &range.key.filled_with("*"));
                declare([&range.key, &range.down_to], vec![write])
            }
            Self::NodeSelector(map) => edit(map, entries(PodField::NodeSelector, map, overrides)),
            Self::Tags(tags, map) => edit(map, entries(PodField::Tags(*tags), map, overrides)),
            Self::Env(list_or_map) => {
                let mut writes = items(PodField::Env, list_or_map, "name", overrides);
                writes.extend(entries(PodField::Env, list_or_map, overrides));
                edit(list_or_map, writes)
            }
            Self::Affinity(affinity) => edit(affinity, required_keys(affinity)),
            Self::Spread(list) => edit(list, vec![adds(PodField::Spread, "*")]),
            Self::Gates(list) => edit(list, vec![adds(PodField::Gates, "*")]),
            Self::Scalar(field, name) => {
                let write = Write {
                    value: Some(name),
                    replaces: overrides || !then.treat_as_unset.is_empty(),
                    ..adds(PodField::Scalar(*field), "*")
                };
                declare([name], vec![write])
            }
            Self::Dedicate(dedicate) => {
                let mut writes = vec![adds(PodField::Tolerations, &dedicate.key)];
                if dedicate.confines {
                    writes.push(adds(PodField::NodeSelector, &dedicate.key));
                }
                declare([&dedicate.value], writes)
            }
            Self::Deny(message) | Self::Warn(message) => declare([message], Vec::new()),
            Self::InTree(plugins) => ActionAccess {
                reads: vec![
                    Read::Namespace(TagKeys::One(&plugins.selector_annotation)),
                    Read::Namespace(TagKeys::One(DEFAULT_TOLERATIONS)),
                    Read::Namespace(TagKeys::One(ALLOW_LIST)),
                    Read::Pod(PodField::Resources, Dependence::Anything),
                ],
                writes: vec![
                    adds(PodField::NodeSelector, "*"),
                    adds(PodField::Tolerations, "*"),
                ],
            },
            Self::Keptn(settings) => of_keptn(settings),
            Self::Split(pools) => of_split(pools),
        }
    }
}

/// For an action that reads only what its templates substitute, and writes only to the pod.
fn declare<'p>(
    templates: impl IntoIterator<Item = &'p Template>,
    writes: Vec<Write<'p>>,
) -> ActionAccess<'p> {
    let reads = of_variables(templates.into_iter().flat_map(Template::variables));
    ActionAccess { reads, writes }
}

fn of_variables<'p>(variables: impl Iterator<Item = &'p Variable>) -> Vec<Read<'p>> {
    let mut reads = Vec::new();
    for variable in variables {
        for source in &variable.sources {
            reads.push(match source {
                Reference::NamespaceName => Read::Request,
                Reference::Tag(MetadataSource::Namespace, _, key) => {
                    Read::Namespace(TagKeys::One(key))
                }
                Reference::OwnerKind
                | Reference::OwnerName
                | Reference::Tag(MetadataSource::Owner, ..) => Read::Owners,
                Reference::Tag(MetadataSource::Pod, tags, key) => {
                    Read::Pod(PodField::Tags(*tags), Dependence::Value(key, variable))
                }
            });
        }
    }
    reads
}

/// A write for each key of the required node affinity, and one with no key for all the rest.
fn required_keys(affinity: &Fragment) -> Vec<Write<'_>> {
    let mut writes = vec![adds(PodField::Affinity, "")];
    let terms = ["nodeAffinity", REQUIRED, "nodeSelectorTerms"]
        .into_iter()
        .try_fold(affinity, Fragment::get);
    for term in terms.map(Fragment::items).unwrap_or_default() {
        for list in TERM_PARTS.iter().filter_map(|part| term.get(part)) {
            writes.extend(items(PodField::Affinity, list, "key", false));
        }
    }
    writes
}

fn adds(field: PodField, key: &str) -> Write<'static> {
    Write {
        field,
        key: key.to_owned(),
        value: None,
        replaces: false,
        removes: false,
    }
}

fn removals(field: PodField, keys: &NameList) -> Vec<Write<'static>> {
    let removal = |key| Write {
        removes: true,
        ..adds(field, key)
    };
    keys.bound.patterns().map(removal).collect()
}

/// A write for each item of a list, whose key stands under `key_field`.
fn items<'p>(
    field: PodField,
    list: &'p Fragment,
    key_field: &str,
    replaces: bool,
) -> Vec<Write<'p>> {
    let mut writes = Vec::new();
    for item in list.items() {
        let key = item.text(key_field).map(|key| key.filled_with("*"));
        // A toleration with no key reaches every key.
        let key = key.as_deref().filter(|key| !key.is_empty()).unwrap_or("*");
        writes.push(Write {
            value: item.text("value"),
            replaces,
            ..adds(field, key)
        });
    }
    writes
}

fn entries(field: PodField, map: &Fragment, replaces: bool) -> Vec<Write<'_>> {
    let mut writes = Vec::new();
    for (key, value) in map.entries() {
        writes.push(Write {
            value: value.as_text(),
            replaces,
            ..adds(field, &key.filled_with("*"))
        });
    }
    writes
}

fn of_split(pools: &[SplitPool]) -> ActionAccess<'_> {
    let labels = PodField::Tags(Tags::Labels);
    let mut writes = vec![
        adds(PodField::Gates, "*"),
        adds(labels, RULE_LABEL),
        adds(labels, POOL_LABEL),
    ];
    for pool in pools {
        if let Some(map) = &pool.node_selector {
            writes.extend(entries(PodField::NodeSelector, map, false));
        }
        if let Some(list) = &pool.tolerations {
            writes.extend(items(PodField::Tolerations, list, "key", false));
        }
        writes.extend(pool.affinity.iter().flat_map(required_keys));
        if pool.is_preferred {
            writes.push(adds(PodField::Affinity, ""));
        }
    }
    declare(pools.iter().flat_map(SplitPool::templates), writes)
}

fn of_keptn(settings: &KeptnSettings) -> ActionAccess<'static> {
    let traits = settings.generation.traits();
    let overrides = |field, key| Write {
        replaces: true,
        ..adds(field, key)
    };
    let hold = match traits.hold {
        Hold::Gate(_) => adds(PodField::Gates, "*"),
        Hold::Scheduler(_) => overrides(PodField::Scalar(ScalarField::Scheduler), "*"),
    };
    let markers = |tags| Read::Pod(PodField::Tags(tags), Dependence::Values(&keptn::READ_KEYS));
    ActionAccess {
        reads: vec![
            Read::Namespace(TagKeys::One(keptn::OPT_IN.0)),
            Read::Owners,
            markers(Tags::Labels),
            markers(Tags::Annotations),
        ],
        writes: vec![
            overrides(PodField::Tags(Tags::Annotations), "keptn.sh/*"),
            hold,
        ],
    }
}
