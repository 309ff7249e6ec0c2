//! The words of `when` and `unless`, and the test that each compiles to.

use super::keyword::{self, Keyword, NAMES, Operand, fields, keyword};
use super::pod_grammar::{EFFECT, SET_OPERATOR};
use crate::document::shape::Shape::{self, Either, Flag, List, Map, Text, Word};
use crate::document::shape::{TEXT, optional, record, required};
use crate::document::{Node, Problems};
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::Tags::{self, Annotations, Labels};
use crate::kube::meta::syntax;
use crate::kube::pod::field::ScalarField::{PriorityClass, RuntimeClass, Scheduler};
use crate::kube::pod::path::PodPath;
use crate::kube::pod::resources::Measure;
use crate::policy::condition::{Clause, Comparison, Names, ResourceTest, Test};
use crate::policy::templates::name_list::NameList;
use crate::policy::templates::value::{MetadataSource, Values};

pub static CLAUSE: Shape = record!("a condition":
    optional("namespace", &record!("a namespace condition" => fields(&NAMESPACE))),
    optional("pod", &record!("a pod condition" => fields(&POD))),
    optional("owner", &record!("an owner condition" => fields(&OWNER))),
    optional("resources", &Map(&TEXT, &BOUNDS)),
    optional("request", &record!("a request condition" => fields(&REQUEST))),
);

static NAMESPACE: [Keyword<Test>; 3] = [
    keyword("names", &NAMES, |list| names(Names::Namespace, list)),
    keyword("labels", &LABEL_SELECTOR, |selector| {
        tags(MetadataSource::Namespace, Labels, selector)
    }),
    keyword("annotations", &ANNOTATION_SELECTOR, |selector| {
        tags(MetadataSource::Namespace, Annotations, selector)
    }),
];

static POD: [Keyword<Test>; 18] = [
    keyword("names", &NAMES, |list| names(Names::Pod, list)),
    keyword("labels", &LABEL_SELECTOR, |selector| {
        tags(MetadataSource::Pod, Labels, selector)
    }),
    keyword("annotations", &ANNOTATION_SELECTOR, |selector| {
        tags(MetadataSource::Pod, Annotations, selector)
    }),
    keyword("images", &NAMES, |list| names(Names::Images, list)),
    keyword("serviceAccounts", &NAMES, |list| {
        names(Names::ServiceAccount, list)
    }),
    keyword("schedulerNames", &NAMES, |list| {
        names(Names::Scalar(Scheduler), list)
    }),
    keyword("priorityClassNames", &NAMES, |list| {
        names(Names::Scalar(PriorityClass), list)
    }),
    keyword("runtimeClassNames", &NAMES, |list| {
        names(Names::Scalar(RuntimeClass), list)
    }),
    keyword("volumeTypes", &NAMES, |list| {
        names(Names::VolumeTypes, list)
    }),
    keyword("hasNodeName", &Flag, |flag| {
        flag.node.flag().map(Test::HasNodeName)
    }),
    keyword("hasAffinity", &Flag, |flag| {
        flag.node.flag().map(Test::HasAffinity)
    }),
    keyword("tolerationKeys", &NAMES, |list| {
        names(Names::TolerationKeys, list)
    }),
    keyword("tolerates", &TAINTS, |list| {
        Some(Test::Tolerates(TAINTS.convert(list.node)))
    }),
    keyword("nodeSelector", &LABEL_SELECTOR, |selector| {
        Some(Test::NodeSelector(selector.selector(Labels)))
    }),
    keyword("constrains", &NAMES, |list| names(Names::Constrains, list)),
    keyword("pinned", &Flag, |flag| flag.node.flag().map(Test::Pinned)),
    // `clause` takes these two, which are not one test each.
    keyword("fields", &Map(&PATH, &NAMES), |_| None),
    keyword("asWritten", &Flag, |_| None),
];

static OWNER: [Keyword<Test>; 3] = [
    keyword("kinds", &NAMES, |list| Some(Test::OwnerKinds(list.names()))),
    keyword("labels", &LABEL_SELECTOR, |selector| {
        tags(MetadataSource::Owner, Labels, selector)
    }),
    keyword("annotations", &ANNOTATION_SELECTOR, |selector| {
        tags(MetadataSource::Owner, Annotations, selector)
    }),
];

static REQUEST: [Keyword<Test>; 6] = [
    keyword("users", &NAMES, |list| names(Names::User, list)),
    keyword("groups", &NAMES, |list| names(Names::Groups, list)),
    keyword("operations", &OPERATIONS, |list| {
        names(Names::Operation, list)
    }),
    keyword("resources", &NAMES, |list| names(Names::Resource, list)),
    keyword("changesLabels", &NAMES, |list| {
        Some(Test::Changes(Labels, list.names()))
    }),
    keyword("changesAnnotations", &NAMES, |list| {
        Some(Test::Changes(Annotations, list.names()))
    }),
];

static BOUNDS: Shape = record!("a resource condition":
    optional("equals", &QUANTITY),
    optional("above", &QUANTITY),
    optional("atLeast", &QUANTITY),
    optional("below", &QUANTITY),
    optional("atMost", &QUANTITY),
    optional("of", &Word(&["pod", "largestContainer"])),
);

static OPERATIONS: Shape = Either(&[
    &List(&OPERATION),
    &OPERATION,
    &record!("an exception of operations": required("except", &Either(&[&List(&OPERATION), &OPERATION]))),
]);
static PATH: Shape = Text(|text| PodPath::parse(text).map(drop));
static QUANTITY: Shape = Text(|text| Quantity::parse(text).map(drop));

pub fn clause(node: &Node, values: &Values, problems: &mut Problems) -> Clause {
    let mut tests = Vec::new();
    for (section, map) in node.entries() {
        let keywords: &[_] = match section.text() {
            "namespace" => &NAMESPACE,
            "pod" => &POD,
            "owner" => &OWNER,
            "request" => &REQUEST,
            "resources" => {
                for (pattern, bounds) in map.entries() {
                    tests.push(resource(pattern.text(), bounds, problems));
                }
                continue;
            }
            _ => continue,
        };
        tests.extend(keyword::compile_all(keywords, map, values, problems));
    }
    let pod = node.get("pod");
    for (path, names) in pod.get("fields").entries() {
        if let Ok(path) = PodPath::parse(path.text()) {
            tests.push(Test::Field(
                path,
                NameList::compile(names, values, problems),
            ));
        }
    }
    Clause {
        tests,
        as_written: pod.get("asWritten").flag().unwrap_or(false),
    }
}

fn names(names: Names, list: &mut Operand) -> Option<Test> {
    Some(Test::Names(names, list.names()))
}

fn tags(holder: MetadataSource, tags: Tags, selector: &mut Operand) -> Option<Test> {
    Some(Test::Tags(holder, tags, selector.selector(tags)))
}

fn resource(pattern: &str, node: &Node, problems: &mut Problems) -> Test {
    let mut bounds = Vec::new();
    for comparison in Comparison::ALL {
        if let Ok(bound) = Quantity::parse(node.get(comparison.name()).text()) {
            bounds.push((comparison, bound));
        }
    }
    if bounds.is_empty() {
        let advice = "a resource condition needs equals, above, atLeast, below or atMost";
        problems.push(node.problem(advice));
    }
    let measure = match node.get("of").text() {
        "largestContainer" => Measure::LargestContainer,
        _ => Measure::Pod,
    };
    Test::Resource(ResourceTest {
        pattern: pattern.to_owned(),
        measure,
        bounds,
    })
}

static OPERATION: Shape = Word(&["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]);

static LABEL_KEY: Shape = Text(syntax::label_key);

static LABEL_VALUE: Shape = Text(syntax::label_value);

static ANNOTATION_KEY: Shape = Text(syntax::annotation_key);

static TAINTS: Shape = List(&record!("a taint":
    required("key", &LABEL_KEY),
    optional("value", &LABEL_VALUE),
    optional("effect", &EFFECT),
));

pub static LABEL_SELECTOR: Shape = Either(&[
    &TEXT,
    &record!("a selector":
        optional("matchLabels", &Map(&LABEL_KEY, &LABEL_VALUE)),
        optional("matchExpressions", &List(&record!("a requirement":
            required("key", &LABEL_KEY),
            required("operator", &SET_OPERATOR),
            optional("values", &List(&LABEL_VALUE)),
        ))),
    ),
    &Map(&LABEL_KEY, &LABEL_VALUE),
]);

static ANNOTATION_SELECTOR: Shape = Either(&[
    &TEXT,
    &record!("an annotation selector":
        optional("matchLabels", &Map(&ANNOTATION_KEY, &TEXT)),
        optional("matchExpressions", &List(&record!("an annotation requirement":
            required("key", &ANNOTATION_KEY),
            required("operator", &SET_OPERATOR),
            optional("values", &List(&TEXT)),
        ))),
    ),
    &Map(&ANNOTATION_KEY, &TEXT),
]);
