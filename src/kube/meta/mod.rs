//! What all objects share, as in apimachinery: kinds, metadata, owners, selectors, names and quantities.

#[cfg(feature = "commands")]
mod arithmetic;
pub mod duration;
pub mod kind;
#[cfg(feature = "commands")]
mod kind_groups;
pub mod metadata;
pub mod quantity;
pub mod selector;
pub mod selector_text;
pub mod syntax;
