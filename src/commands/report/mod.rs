//! Writing results, for a terminal or for a CI system.

pub mod document;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod terminal;
pub mod text;
pub mod words;
