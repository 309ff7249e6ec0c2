//! What all objects share, as in apimachinery: kinds, metadata, owners, selectors, names and quantities.

pub mod duration;
pub mod kind;
pub mod metadata;
pub mod owner;
pub mod quantity;
pub mod selector;
pub mod selector_text;
pub mod syntax;
