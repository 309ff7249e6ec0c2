//! Writing results, for a terminal or for a CI system.

#[cfg(feature = "commands")]
pub mod document;
#[cfg(feature = "commands")]
pub mod html;
#[cfg(feature = "commands")]
pub mod json;
#[cfg(feature = "commands")]
pub mod junit;
#[cfg(feature = "commands")]
pub mod markdown;
pub mod output;
#[cfg(feature = "commands")]
pub mod terminal;
#[cfg(feature = "commands")]
pub mod text;
#[cfg(feature = "commands")]
pub mod words;
