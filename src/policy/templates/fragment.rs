//! A piece of a pod spec with `$(...)` in it. Whatever it renders to, the API server accepts.

use super::template::{RenderError, Resolve, SAMPLES, Template};
use super::value::{InNamespace, Values};
use crate::document::shape::{Constraint, Shape};
use crate::document::{Json, Node, Problems};

/// JSON whose texts may have variables.
pub enum Fragment {
    Fixed(Json<'static>),
    Text(Template),
    List(Vec<Fragment>),
    Object(Vec<(Template, Fragment)>),
    /// With a rule across its parts that only the rendered whole can settle.
    Constrained(Box<Fragment>, Constraint),
}

impl Fragment {
    /// `node` has been checked against `shape`.
    pub fn compile(node: &Node, shape: &Shape, values: &Values, problems: &mut Problems) -> Self {
        if let Shape::Constrained(inner, constraint) = shape {
            let known_problems = problems.len();
            let fragment = Self::compile(node, inner, values, problems);
            let [first, second] =
                SAMPLES.map(|sample| constraint(&fragment.sample(sample, &mut 0)));
            if problems.len() == known_problems
                && let Err(why) = second.or(first)
            {
                problems.push(node.problem(why));
            }
            if fragment
                .templates()
                .iter()
                .all(|template| template.as_literal().is_some())
            {
                return fragment;
            }
            return Self::Constrained(Box::new(fragment), *constraint);
        }
        let shape = shape.resolve(node);
        match shape {
            Shape::Template(_) | Shape::Text(_) | Shape::Word(_) => {
                Self::Text(Template::of_shape(node, shape, values, problems))
            }
            Shape::List(shape) => {
                let items = node.items().iter();
                Self::List(
                    items
                        .map(|item| Self::compile(item, shape, values, problems))
                        .collect(),
                )
            }
            Shape::Map(..) | Shape::Record(_) => {
                let key_shape = if let Shape::Map(key, _) = shape {
                    key
                } else {
                    &Shape::Any
                };
                let mut entries = Vec::new();
                for (key, value) in node.entries() {
                    let name = Template::of_shape(key, key_shape, values, problems);
                    let value = Self::compile(value, shape.field(key.text()), values, problems);
                    entries.push((name, value));
                }
                Self::Object(entries)
            }
            Shape::Any
            | Shape::Integer(..)
            | Shape::Flag
            | Shape::Either(_)
            | Shape::Constrained(..) => Self::Fixed(shape.convert(node)),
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
    pub fn render<E>(&self, resolve: &impl Resolve<E>) -> Result<Option<Json<'_>>, RenderError<E>> {
        self.render_part(resolve, false)
    }

    /// Inside a list item, `is_whole`, nothing may be left out.
    fn render_part<E>(
        &self,
        resolve: &impl Resolve<E>,
        is_whole: bool,
    ) -> Result<Option<Json<'_>>, RenderError<E>> {
        let survives = |kept: usize, written: usize| kept == written || (kept > 0 && !is_whole);
        Ok(match self {
            Self::Fixed(json) => Some(json.clone()),
            Self::Text(template) => template.render(resolve)?.map(Json::String),
            Self::List(items) => {
                let mut kept = Vec::with_capacity(items.len());
                let mut count = 0;
                for item in items {
                    let length = kept.len();
                    match item
                        .as_text()
                        .filter(|text| text.sole_variable().is_some_and(|it| it.is_list))
                    {
                        Some(list) => {
                            kept.extend(list.render_items(resolve)?.into_iter().map(Json::from))
                        }
                        None => kept.extend(item.render_part(resolve, true)?),
                    }
                    count += usize::from(kept.len() > length);
                }
                survives(count, items.len()).then_some(Json::Array(kept))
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
                if let Some(json) = &rendered {
                    constraint(json).map_err(RenderError::Invalid)?;
                }
                rendered
            }
        })
    }

    /// Whether some request could make it render to this. An empty field equals a missing one, as the
    /// API server stores neither.
    pub fn can_render(&self, json: &Json, namespace: InNamespace) -> bool {
        match self {
            Self::Fixed(fixed) => fixed == json,
            Self::Text(template) => {
                template.can_render(json.as_str().unwrap_or_default(), namespace)
            }
            Self::List(items) => {
                let is_written = |found| items.iter().any(|item| item.can_render(found, namespace));
                let is_found =
                    |item: &Self| json.items().iter().any(|it| item.can_render(it, namespace));
                json.items().iter().all(is_written) && items.iter().all(is_found)
            }
            Self::Object(entries) => {
                let is_found = |(key, value): &(Template, Self)| match key.as_literal() {
                    Some(key) => value.can_render(json.get(key), namespace),
                    None => true,
                };
                let mut found = json.entries().iter();
                found.all(|(key, value)| self.can_render_entry(key, value, namespace))
                    && entries.iter().all(is_found)
            }
            Self::Constrained(inner, _) => inner.can_render(json, namespace),
        }
    }

    /// Whether it could give this entry of an object.
    pub fn can_render_entry(&self, key: &str, value: &Json, namespace: InNamespace) -> bool {
        let mut entries = self.entries().iter();
        entries.any(|(own_key, own)| {
            own_key.can_render(key, namespace) && own.can_render(value, namespace)
        })
    }

    /// Whether it has one of these fields, at any depth.
    pub fn has_field(&self, names: &[&str]) -> bool {
        match self {
            Self::Fixed(_) | Self::Text(_) => false,
            Self::List(items) => items.iter().any(|item| item.has_field(names)),
            Self::Object(entries) => entries.iter().any(|(key, value)| {
                key.as_literal().is_some_and(|key| names.contains(&key)) || value.has_field(names)
            }),
            Self::Constrained(inner, _) => inner.has_field(names),
        }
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
            Self::Fixed(_) | Self::List(_) | Self::Object(_) | Self::Constrained(..) => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Constrained(inner, _) => inner.items(),
            Self::Fixed(_) | Self::Text(_) | Self::Object(_) => &[],
        }
    }

    pub fn entries(&self) -> &[(Template, Self)] {
        match self {
            Self::Object(entries) => entries,
            Self::Constrained(inner, _) => inner.entries(),
            Self::Fixed(_) | Self::Text(_) | Self::List(_) => &[],
        }
    }

    /// What stands under this key of an object.
    pub fn get(&self, field: &str) -> Option<&Self> {
        let mut entries = self.entries().iter();
        entries
            .find(|(key, _)| key.as_literal() == Some(field))
            .map(|(_, value)| value)
    }

    /// The text under this key of an object.
    pub fn text(&self, field: &str) -> Option<&Template> {
        self.get(field)?.as_text()
    }
}
