//! Looks up what each `$(...)` stands for, and puts it in.

use std::borrow::Cow;

use super::context::RuleContext;
use super::fact::Pending;
use super::refusal::{Halt, Refusal, deny};
use crate::document::Json;
use crate::kube::meta::metadata::MAX_ANNOTATION_BYTES;
use crate::policy::templates::fragment::Fragment;
use crate::policy::templates::glob::Globs;
use crate::policy::templates::name_list::NameList;
use crate::policy::templates::template::{RenderError, Template};
use crate::policy::templates::value::{Reference, Variable};

/// `None` if an optional value is missing. Any other missing value denies, and so does a bad one.
pub fn text<'t>(
    context: RuleContext,
    template: &'t Template,
) -> Result<Option<Cow<'t, str>>, Halt> {
    let rendered = template.render(&|it: &Variable| require(context, it));
    rendered.map_err(halt)
}

/// Like [`text`], for a piece of a pod.
pub fn json<'t>(context: RuleContext, fragment: &'t Fragment) -> Result<Option<Json<'t>>, Halt> {
    let rendered = fragment.render(&|it: &Variable| require(context, it));
    rendered.map_err(halt)
}

/// Like [`text`], for a name list.
pub fn names<'n>(context: RuleContext, list: &'n NameList) -> Result<Cow<'n, Globs>, Halt> {
    if let Some(fixed) = list.fixed() {
        return Ok(Cow::Borrowed(fixed));
    }
    let mut items = Vec::new();
    for variable in &list.variables {
        let text = require(context, variable)?.unwrap_or_default();
        items.extend(variable.items(&text).into_iter().map(str::to_owned));
    }
    Ok(Cow::Owned(list.filled(items)))
}

/// A message is worth giving even with a gap in it.
pub fn message(context: RuleContext, template: &Template) -> Result<Option<String>, Halt> {
    let resolve = |variable: &Variable| match find(context, variable) {
        Ok(Some(text)) => Ok(Some(text)),
        Ok(None) if variable.optional => Ok(None),
        Ok(None) | Err(Halt::Deny(_) | Halt::Pending(Pending::Unavailable(_))) => {
            Ok(Some("(unset)".to_owned()))
        }
        Err(need @ Halt::Pending(Pending::Need(_))) => Err(need),
    };
    let rendered = template.render(&resolve).map_err(halt)?;
    Ok(rendered.map(Cow::into_owned))
}

fn halt(error: RenderError<Halt>) -> Halt {
    match error {
        RenderError::Unresolved(halt) => halt,
        RenderError::Invalid(why) => Halt::unusable(why),
    }
}

fn require(context: RuleContext, variable: &Variable) -> Result<Option<String>, Halt> {
    let found = find(context, variable)?;
    if found.is_none() && !variable.optional {
        return deny(Refusal::ValueNotSet(variable.to_string()));
    }
    Ok(found)
}

fn find(context: RuleContext, variable: &Variable) -> Result<Option<String>, Halt> {
    let mut text = None;
    for source in &variable.sources {
        let Some(found) = look_up(context, source)? else {
            continue;
        };
        // The API server checks a pod's annotations only after the webhooks, and a value is copied
        // for each use.
        if found.len() > MAX_ANNOTATION_BYTES {
            return deny(Refusal::ValueTooLong(source.to_string()));
        }
        text = Some(found);
        break;
    }
    let result = variable.result(text.as_deref());
    result.map_err(|why| Halt::unusable(why.of(variable)))
}

fn look_up<'s>(context: RuleContext<'s>, source: &Reference) -> Result<Option<Cow<'s, str>>, Halt> {
    Ok(match source {
        Reference::NamespaceName => Some(context.review.namespace().into()),
        Reference::Tag(holder, tags, key) => {
            context.tagged(*holder)?.get(*tags, key).map(Cow::from)
        }
        Reference::OwnerKind => context.top_owner()?.map(|top| top.reference.kind.into()),
        Reference::OwnerName => context.top_owner()?.map(|top| top.reference.name.into()),
    })
}
