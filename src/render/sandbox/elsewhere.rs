//! Stands in for `landlocked.rs` on systems that have no Landlock.

use std::io;
use std::path::{Path, PathBuf};

use super::readable::Grant;

pub(super) struct ReadRules;

pub(super) fn is_supported() -> bool {
    false
}

impl ReadRules {
    pub fn new(_: &[Grant]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub(super) fn confine<'a>(
    _: &ReadRules,
    _: impl Iterator<Item = &'a PathBuf>,
    _: Option<&Path>,
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn account_home() -> Option<PathBuf> {
    None
}
