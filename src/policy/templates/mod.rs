//! Text, name lists and pieces of a pod that may have `$(NAME)` in them.

pub mod fragment;
pub mod glob;
pub mod name_list;
pub mod template;
pub mod value;
