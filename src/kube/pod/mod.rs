//! Reading a pod: its fields, defaults and resources.

pub mod accessors;
pub mod canonical;
pub mod defaults;
pub mod field;
pub mod path;
pub mod resources;
pub mod setting;
