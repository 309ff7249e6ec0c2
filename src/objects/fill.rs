//! Fills a store of objects from files and lists.

use std::path::Path;

use super::manifest::Manifest;
use super::paths::read_path;
use super::read::Sink;
use super::store::Objects;
use crate::document::Problem;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OBJECT;
use crate::system::files::FileError;

impl Objects {
    /// A file, or a directory of them.
    pub fn read(&mut self, path: &Path) -> Result<(), FileError> {
        read_path(path, self).map(drop)
    }

    /// An object of a kind that podberth does not know is checked, and passed over.
    pub fn learn(&mut self, manifest: Manifest) -> Result<(), Problem> {
        if manifest.is_unnamed_pod() {
            return Ok(());
        }
        manifest.check_name()?;
        let object = OBJECT.convert(manifest.node)?;
        if let Some(kind) = manifest.kind() {
            self.add(kind, object);
        }
        Ok(())
    }

    /// Says that no other object of this kind exists.
    pub fn mark_whole(&mut self, kind: Kind) {
        self.whole.insert(kind);
    }
}

impl Sink for Objects {
    fn take(&mut self, manifest: Manifest) -> Result<(), Problem> {
        self.learn(manifest)
    }
}
