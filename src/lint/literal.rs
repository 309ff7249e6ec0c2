//! What is known of a piece of a pod before any request.

use crate::document::Json;
use crate::policy::templates::fragment::Fragment;
use crate::policy::templates::value::Variable;

impl Fragment {
    /// What it renders to, if it has no variables.
    pub fn as_literal(&self) -> Option<Json<'_>> {
        self.render(&|_: &Variable| Err(())).ok().flatten()
    }

    /// Its items or entries that have no variables.
    pub fn literal_entries(&self) -> Option<Json<'_>> {
        self.render(&|_: &Variable| Ok::<_, ()>(None))
            .ok()
            .flatten()
    }
}
