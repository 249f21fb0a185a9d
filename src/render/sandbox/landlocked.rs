//! The calls into Linux that confine a thread, and all that it starts.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::process::DumpableBehavior;

use super::readable::Grant;

/// With any of these, root reads other processes' memory or variables whatever Landlock says. They are
/// `CAP_SYS_MODULE`, `CAP_SYS_RAWIO`, `CAP_SYS_PTRACE`, `CAP_SYS_ADMIN`, `CAP_PERFMON` and `CAP_BPF`.
const PRYING_CAPABILITIES: [usize; 6] = [16, 17, 19, 21, 38, 39];

/// A layer of rules that the kernel holds, so that each process of a pass can be given it with one call.
pub(super) struct ReadRules(RulesetCreated);

pub(super) fn is_supported() -> bool {
    // The first version forbids all renames between directories, which ordinary scripts do.
    static HAS: LazyLock<bool> = LazyLock::new(|| {
        let wanted = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(ABI::V2));
        wanted.and_then(Ruleset::create).is_ok()
    });
    *HAS
}

impl ReadRules {
    pub fn new(grants: &[Grant]) -> io::Result<Self> {
        // The thread that starts a render shares its confinement for a moment, and our memory. This keeps the render out.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Self::build(grants).map(Self).map_err(io::Error::other)
    }

    fn build(grants: &[Grant]) -> Result<RulesetCreated, RulesetError> {
        let reads = AccessFs::ReadFile | AccessFs::ReadDir;
        // A layer that is silent on renames between directories forbids them. The layer for writing decides on those.
        let mut rules = Ruleset::default()
            .handle_access(reads | AccessFs::Refer)?
            .create()?;
        rules = rules.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?;
        for grant in grants {
            rules = match grant {
                Grant::Contents(path) => rules.add_rules(path_beneath_rules([path], reads))?,
                Grant::Names(path) => {
                    rules.add_rules(path_beneath_rules([path], AccessFs::ReadDir))?
                }
            };
        }
        Ok(rules)
    }
}

/// Confines the calling thread. A kernel before 6.12 cannot scope signals and abstract sockets, and does the rest.
pub(super) fn confine<'a>(
    reads: &ReadRules,
    writable: impl Iterator<Item = &'a PathBuf>,
    shared_memory: Option<&Path>,
) -> io::Result<()> {
    let reads = reads.0.try_clone()?;
    let writes = AccessFs::from_write(ABI::V3);
    let on_files =
        AccessFs::MakeReg | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::RemoveFile;
    let restrict = || {
        let rules = Ruleset::default()
            .handle_access(writes)?
            .scope(Scope::from_all(ABI::V6))?
            .create()?;
        rules
            .add_rules(path_beneath_rules(writable, writes))?
            .add_rules(path_beneath_rules(shared_memory, on_files))?
            .restrict_self()?;
        reads.restrict_self()
    };
    restrict().map_err(io::Error::other)?;
    drop_prying_capabilities()
}

/// Landlock has set `no_new_privs`, so no program that the thread starts gets them back.
fn drop_prying_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // The version, and 0 for the calling thread.
    let mut header = [VERSION_3, 0];
    // For each 32 capabilities: those that are effective, permitted and inheritable.
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: both arrays have the layout and the size that `capget(2)` gives for version 3.
    if unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let before = sets;
    for capability in PRYING_CAPABILITIES {
        sets[capability / 32]
            .iter_mut()
            .for_each(|set| *set &= !(1 << (capability % 32)));
    }
    // SAFETY: as above.
    if sets != before
        && unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets) } != 0
    {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// The home directory of the user's account, which `HOME` need not name.
pub(super) fn account_home() -> Option<PathBuf> {
    let mut buffer = [0; 16 << 10];
    let mut found = std::ptr::null_mut();
    // SAFETY: all zeros are a valid `passwd`. The call points its strings into `buffer`, which outlives their use.
    unsafe {
        let mut account: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(
            libc::geteuid(),
            &raw mut account,
            buffer.as_mut_ptr(),
            buffer.len(),
            &raw mut found,
        );
        if found.is_null() || account.pw_dir.is_null() {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(account.pw_dir).to_bytes()).into())
    }
}
