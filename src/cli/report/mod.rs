//! Writing results, for a terminal or for a CI system.

pub mod document;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod output;
pub mod terminal;
pub mod text;
