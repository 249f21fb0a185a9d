//! What confined processes may reach, worked out once for a pass.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::landlocked::ReadRules;

/// The rules of one pass, which are built when its first process starts.
#[derive(Default)]
pub struct Rulebook {
    pub(super) for_commands: OnceLock<io::Result<Rules>>,
    pub(super) for_the_agent: OnceLock<io::Result<Rules>>,
}

pub(super) struct Rules {
    pub(super) reads: ReadRules,
    /// Beside the workspace.
    pub(super) writable: Vec<PathBuf>,
    /// Where it may make, write and remove plain files.
    pub(super) shared_memory: Option<PathBuf>,
    /// Stands in for the user's git settings. git stops if it is denied those, or a file or key that they name.
    pub(super) git_config: Option<PathBuf>,
}
