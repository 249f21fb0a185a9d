//! The paths of a workspace that the built-in agent may reach.

use std::path::{Component, Path, PathBuf};

use crate::render::Render;

/// The path, if it stays in the workspace, goes through no link, and ends at nothing that could block.
pub(super) fn plain_path(render: &Render, given: &Path) -> Option<PathBuf> {
    let mut path = PathBuf::new();
    for step in given.components() {
        if step == Component::ParentDir {
            _ = path.pop()
        } else {
            path.push(step)
        }
    }
    let is_plain = |part: &Path| {
        part.symlink_metadata()
            .map_or(true, |meta| meta.is_file() || meta.is_dir())
    };
    (path.starts_with(&render.workspace.dir) && path.ancestors().all(is_plain)).then_some(path)
}
