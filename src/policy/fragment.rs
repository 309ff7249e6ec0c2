//! A piece of a pod spec with `$(...)` in it. Whatever it renders to, the API server accepts.

use super::template::{Resolve, SAMPLES, Template, Values, Variable};
use crate::document::shape::Shape;
use crate::document::{Json, Node, Problems};

pub enum Fragment {
    Fixed(Json<'static>),
    Text(Template),
    List(Vec<Fragment>),
    Object(Vec<(Template, Fragment)>),
    /// With a rule across its parts that only the rendered whole can settle.
    Constrained(Box<Fragment>, fn(&Json) -> Result<(), String>),
}

impl Fragment {
    /// `node` has been checked against `shape`.
    pub fn compile(node: &Node, shape: &Shape, values: &Values, problems: &mut Problems) -> Self {
        if let Shape::Constrained(inner, constraint) = shape {
            let known_problems = problems.len();
            let fragment = Self::compile(node, inner, values, problems);
            let [first, second] =
                SAMPLES.map(|sample| constraint(&fragment.sample(sample, &mut 0)));
            if let (Err(why), true) = (second.or(first), problems.len() == known_problems) {
                problems.push(node.problem(why));
            }
            let is_settled = fragment
                .templates()
                .iter()
                .all(|template| template.as_literal().is_some());
            return if is_settled {
                fragment
            } else {
                Self::Constrained(Box::new(fragment), *constraint)
            };
        }
        match shape.resolve(node) {
            Shape::Template(syntax) => {
                Self::Text(Template::compile(node, *syntax, values, problems))
            }
            Shape::Text(_) | Shape::Word(_) => Self::Text(Template::literal(node.text())),
            Shape::List(item) => Self::List(
                node.items()
                    .iter()
                    .map(|node| Self::compile(node, item, values, problems))
                    .collect(),
            ),
            shape if node.is_map() => {
                let entries = node.entries().iter().map(|(key, value)| {
                    let name = match shape {
                        Shape::Map {
                            key: Shape::Template(syntax),
                            ..
                        } => Template::compile(key, *syntax, values, problems),
                        _ => Template::literal(key.text()),
                    };
                    (
                        name,
                        Self::compile(value, shape.field(key.text()), values, problems),
                    )
                });
                Self::Object(entries.collect())
            }
            shape => Self::Fixed(shape.convert(node)),
        }
    }

    /// With a different stand-in for each text that has variables, so that none looks like a duplicate.
    fn sample(&self, filler: &str, count: &mut usize) -> Json<'_> {
        let text = |template: &Template, count: &mut usize| {
            *count += 1;
            template.filled_with(&format!("{filler}{count}"))
        };
        match self {
            Self::Fixed(json) => json.clone(),
            Self::Text(template) => text(template, count).into(),
            Self::List(items) => Json::array(items.iter().map(|item| item.sample(filler, count))),
            Self::Object(entries) => Json::object(
                entries
                    .iter()
                    .map(|(key, value)| (text(key, count), value.sample(filler, count))),
            ),
            Self::Constrained(inner, _) => inner.sample(filler, count),
        }
    }

    /// A missing optional value drops the list item or map entry that uses it, and any parent left empty.
    pub fn render<E: From<String>>(
        &self,
        resolve: &impl Resolve<E>,
    ) -> Result<Option<Json<'_>>, E> {
        self.render_part(resolve, false)
    }

    /// Inside a list item, `is_whole`, nothing may be left out.
    fn render_part<E: From<String>>(
        &self,
        resolve: &impl Resolve<E>,
        is_whole: bool,
    ) -> Result<Option<Json<'_>>, E> {
        let survives = |kept: usize, written: usize| kept == written || (kept > 0 && !is_whole);
        Ok(match self {
            Self::Fixed(json) => Some(json.clone()),
            Self::Text(template) => template.render(resolve)?.map(Json::String),
            Self::List(items) => {
                let mut kept = Vec::with_capacity(items.len());
                for item in items {
                    kept.extend(item.render_part(resolve, true)?);
                }
                survives(kept.len(), items.len()).then_some(Json::Array(kept))
            }
            Self::Object(entries) => {
                let mut kept = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    kept.extend(
                        key.render(resolve)?
                            .zip(value.render_part(resolve, is_whole)?),
                    );
                }
                survives(kept.len(), entries.len()).then_some(Json::Object(kept))
            }
            Self::Constrained(inner, constraint) => {
                let rendered = inner.render_part(resolve, is_whole)?;
                rendered.as_ref().map_or(Ok(()), constraint)?;
                rendered
            }
        })
    }

    /// What it renders to, if it has no variables.
    pub fn as_literal(&self) -> Option<Json<'_>> {
        self.render(&|_: &Variable| Err(String::new()))
            .ok()
            .flatten()
    }

    /// Its items or entries that have no variables.
    pub fn literal_entries(&self) -> Option<Json<'_>> {
        self.render(&|_: &Variable| Ok::<_, String>(None))
            .ok()
            .flatten()
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Text(template) => vec![template],
            Self::List(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Object(entries) => entries
                .iter()
                .flat_map(|(key, value)| [key].into_iter().chain(value.templates()))
                .collect(),
            Self::Constrained(inner, _) => inner.templates(),
        }
    }

    pub fn as_text(&self) -> Option<&Template> {
        match self {
            Self::Text(template) => Some(template),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Constrained(inner, _) => inner.items(),
            _ => &[],
        }
    }

    pub fn entries(&self) -> &[(Template, Self)] {
        match self {
            Self::Object(entries) => entries,
            Self::Constrained(inner, _) => inner.entries(),
            _ => &[],
        }
    }

    pub fn text(&self, field: &str) -> Option<&Template> {
        self.entries()
            .iter()
            .find(|(key, _)| key.as_literal() == Some(field))?
            .1
            .as_text()
    }
}
