//! What a selector makes of one device, by CEL's rules.

use std::cmp::Ordering;

use super::cel::{self, Expression, Field, Operation, Value};
use super::inventory::Device;
use crate::document::quoted;
use crate::kube::meta::quantity::Quantity;

/// Why a selector has no answer.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The scheduler would meet this error too.
    Error(String),
    OutsideTheSubset,
}

pub fn selects(selector: &Expression, device: &Device) -> Result<bool, Failure> {
    match value(selector, device)? {
        Value::Bool(answer) => Ok(answer),
        _ => Err(wrong_type()),
    }
}

fn value(expression: &Expression, device: &Device) -> Result<Value, Failure> {
    Ok(match expression {
        Expression::Literal(value) => value.clone(),
        Expression::Driver => Value::String(device.driver.to_string()),
        Expression::Field(field) => field_value(field, device)?,
        Expression::Has(Field { map, domain, name }) => {
            Value::Bool(!device.field(map, domain, name).is_null())
        }
        Expression::Not(inner) => Value::Bool(!selects(inner, device)?),
        Expression::All(parts) => Value::Bool(decided_by(false, parts, device)?),
        Expression::Any(parts) => Value::Bool(decided_by(true, parts, device)?),
        Expression::LowerAscii(inner) => match value(inner, device)? {
            Value::String(text) => Value::String(text.to_ascii_lowercase()),
            _ => return Err(wrong_type()),
        },
        Expression::Binary(operation, operands) => {
            let [left, right] = &**operands;
            apply(*operation, &value(left, device)?, &value(right, device)?)?
        }
    })
}

/// One part that gives the deciding answer outweighs any errors of the others.
fn decided_by(answer: bool, parts: &[Expression], device: &Device) -> Result<bool, Failure> {
    let mut result = Ok(!answer);
    for part in parts {
        match selects(part, device) {
            Ok(found) if found == answer => return Ok(answer),
            Err(failure) if result != Err(Failure::OutsideTheSubset) => result = Err(failure),
            Ok(_) | Err(_) => {}
        }
    }
    result
}

fn field_value(Field { map, domain, name }: &Field, device: &Device) -> Result<Value, Failure> {
    let field = device.field(map, domain, name);
    let Some((kind, json)) = field.entries().first() else {
        return Err(Failure::Error(format!(
            "the device has no {}",
            quoted(name)
        )));
    };
    let value = match &**kind {
        "bool" => Some(Value::Bool(json.is_true())),
        "int" => json.as_i64().map(Value::Int),
        "string" => json.as_str().map(|it| Value::String(it.to_owned())),
        "version" => json.as_str().and_then(cel::version),
        _ => field
            .get("value")
            .as_scalar()
            .and_then(|it| Quantity::parse(it).ok())
            .map(Value::Quantity),
    };
    value.ok_or(Failure::OutsideTheSubset)
}

fn apply(operation: Operation, left: &Value, right: &Value) -> Result<Value, Failure> {
    let texts = || match (left, right) {
        (Value::String(left), Value::String(right)) => Ok((left, right)),
        _ => Err(wrong_type()),
    };
    let order = || match (left, right) {
        (Value::Bool(left), Value::Bool(right)) => Ok(left.cmp(right)),
        (Value::Int(left), Value::Int(right)) => Ok(left.cmp(right)),
        _ => texts().map(|(left, right)| left.cmp(right)),
    };
    // Quantities and versions have methods, and no signs but those for equality.
    let order_by_method = || match (left, right) {
        (Value::Quantity(left), Value::Quantity(right)) => Ok(left.cmp(right)),
        (Value::Version(left), Value::Version(right)) => Ok(left.cmp(right)),
        _ => Err(wrong_type()),
    };
    let is_equal = || match left {
        Value::Quantity(_) | Value::Version(_) => order_by_method()
            .map(Ordering::is_eq)
            .map_err(|_| Failure::OutsideTheSubset),
        Value::Bool(_) | Value::Int(_) | Value::String(_) => Ok(left == right),
    };
    Ok(Value::Bool(match operation {
        Operation::Equal => is_equal()?,
        Operation::NotEqual => !is_equal()?,
        Operation::Less => order()?.is_lt(),
        Operation::LessOrEqual => order()?.is_le(),
        Operation::Greater => order()?.is_gt(),
        Operation::GreaterOrEqual => order()?.is_ge(),
        Operation::StartsWith => texts().map(|(text, part)| text.starts_with(part))?,
        Operation::EndsWith => texts().map(|(text, part)| text.ends_with(part))?,
        Operation::Contains => texts().map(|(text, part)| text.contains(part))?,
        Operation::Matches => texts().and_then(|(text, pattern)| matches(text, pattern))?,
        Operation::IsGreaterThan => order_by_method()?.is_gt(),
        Operation::IsLessThan => order_by_method()?.is_lt(),
        Operation::CompareTo => return Ok(Value::Int(order_by_method()? as i64)),
    }))
}

/// The pattern is plain text, which may have an anchor or `.*` at either end.
fn matches(text: &str, pattern: &str) -> Result<bool, Failure> {
    let rest = pattern.strip_prefix('^').unwrap_or(pattern);
    let rest = rest.strip_suffix('$').unwrap_or(rest);
    let part = rest.trim_start_matches(".*").trim_end_matches(".*");
    let is_plain = |it: char| it.is_ascii_alphanumeric() || " -_/:".contains(it);
    if !part.chars().all(is_plain) || text.contains('\n') {
        return Err(Failure::OutsideTheSubset);
    }
    let is_at_start = pattern.starts_with('^') && !rest.starts_with(".*");
    let is_at_end = pattern.ends_with('$') && !rest.ends_with(".*");
    Ok(match (is_at_start, is_at_end) {
        (true, true) => text == part,
        (true, false) => text.starts_with(part),
        (false, true) => text.ends_with(part),
        (false, false) => text.contains(part),
    })
}

fn wrong_type() -> Failure {
    Failure::Error("a value has the wrong type".to_owned())
}
