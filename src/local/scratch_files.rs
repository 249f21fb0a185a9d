//! What we write into the work tree and never commit: `dist/` and `runs/`.
//!
//! An application may own the rest of those directories, so only our exact names are ignored.

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Cache, Result};
use crate::host::disk;
use crate::host::git::{self, Error, Repo};
use crate::pure::compile::{self, Intent, Program};
use crate::pure::id::{Digest, Instant};
use crate::pure::text::Objection;
use crate::pure::truth::json;
use crate::store::{self, Root};

const NEXT: &str = "manifest.next.json";
const ACTIVE: &str = "dist/manifest.active.json";
const ARTIFACTS: &str = "prose-intent";
pub(super) const RUN: &str = "runs/[0-9]???????-??????-??????/";
pub(super) const MAX_RUNS: usize = 100;

pub struct ScratchFiles<'a> {
    repo: &'a Repo,
    pub(super) root: &'a Root,
    /// The root on disk. A bare repository has none, and uses its cache directory.
    pub(super) dir: PathBuf,
}

impl<'a> ScratchFiles<'a> {
    pub fn new(repo: &'a Repo, root: &'a Root) -> Self {
        Self {
            repo,
            root,
            dir: root
                .on_disk(repo)
                .unwrap_or_else(|| Cache::of(repo, root).dir),
        }
    }

    /// The manifest that `write_next` would write.
    pub fn next_manifest(&self, program: &Program, out: Option<&Path>) -> Vec<u8> {
        let dir = self.out_dir(out);
        let prefix = dir
            .strip_prefix(&self.dir)
            .map(|inside| inside.to_string_lossy().into_owned())
            .unwrap_or_default();
        json::pretty(&compile::manifest(program, &|node| {
            git::join(&prefix, &format!("{ARTIFACTS}/{}", artifact_name(node)))
        }))
    }

    /// Writes the manifest and the artifacts it points to, and returns its path.
    pub fn write_next(
        &self,
        program: &Program,
        manifest: &[u8],
        out: Option<&Path>,
    ) -> Result<PathBuf> {
        let dir = self.out_dir(out);
        if let Some(inside) = self
            .repo
            .work_dir
            .as_ref()
            .and_then(|top| dir.strip_prefix(top).ok())
        {
            let inside = inside.to_string_lossy();
            self.ignore(&inside, &[NEXT, &format!("{ARTIFACTS}/")])?;
        }
        let artifacts = dir.join(ARTIFACTS);
        std::fs::create_dir_all(&artifacts).map_err(Error::io(&artifacts))?;
        // Artifacts are named by their content, so one that is there is right.
        let mut stale: foldhash::HashSet<_> = disk::entries(&artifacts).collect();
        for node in &program.nodes {
            let path = artifacts.join(artifact_name(node));
            if !stale.remove(&path) {
                write(&path, &store::format::write_node(node))?;
            }
        }
        stale
            .iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
            .for_each(|path| drop(std::fs::remove_file(path)));
        write(&dir.join(NEXT), manifest)?;
        Ok(dir.join(NEXT))
    }

    /// Says why the manifest that `compile` last wrote is not for this program, if it is not.
    pub fn check_next(&self, program: &Program) -> Result<(), Objection> {
        let path = self.out_dir(None).join(NEXT);
        let read = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).ok();
        let written = std::fs::read(&path).ok().and_then(|bytes| read(&bytes));
        let written = written.ok_or_else(|| {
            format!(
                "{} is missing; run `git prose compile` first",
                path.display()
            )
        })?;
        let wanted = read(&self.next_manifest(program, None)).unwrap_or_default();
        let lowering = |manifest: &serde_json::Value| {
            let said = manifest["diagnostics"].as_array().into_iter().flatten();
            said.filter(|said| {
                said["message"]
                    .as_str()
                    .is_some_and(|text| text.starts_with("lowering_"))
            })
            .cloned()
            .collect::<Vec<_>>()
        };
        let is_same = |field: &str| written.get(field) == wanted.get(field);
        if is_same("contract_fingerprints")
            && is_same("topology")
            && lowering(&written) == lowering(&wanted)
        {
            return Ok(());
        }
        Err(format!("{} is not what the committed contracts say; commit them, and run `git prose compile` again",
                path.display()).into())
    }

    fn out_dir(&self, out: Option<&Path>) -> PathBuf {
        out.map_or_else(|| self.dir.join("dist"), Path::to_owned)
    }

    pub fn active_manifest(program: &Program) -> Vec<u8> {
        let artifact = |node: &Intent| {
            format!(
                "state/world-model/@forme/published/{}",
                store::intent_file(node)
            )
        };
        json::pretty(&compile::manifest(program, &artifact))
    }

    /// Mirrors `@forme`'s truth. Nothing reads the mirror back, so failing to write it is no error.
    pub fn write_active(&self, manifest: &[u8]) {
        let is_tracked = || {
            let objects = &self.repo.objects;
            let head = objects.commit(self.repo.resolve("HEAD").ok()??).ok()?;
            objects.entry(head.tree, &self.root.path(ACTIVE)).ok()?
        };
        let is_left_out =
            self.repo.config_flag("core.sparseCheckout") && !self.dir.join("dist").exists();
        if self.repo.work_dir.is_some()
            && !is_left_out
            && is_tracked().is_none()
            && self.ignore(&self.root.dir, &[ACTIVE]).is_ok()
        {
            let _ = write(&self.dir.join(ACTIVE), manifest);
        }
    }

    /// Keeps a mirror that exists true, as after a pull.
    pub fn refresh_active(&self, program: &Program) {
        if self.dir.join(ACTIVE).exists() {
            self.write_active(&Self::active_manifest(program));
        }
    }

    /// Saves a failed render's standard error, and returns where. Only the latest runs are kept.
    pub fn write_run(&self, now: Instant, receipt: Digest, stderr: &[u8]) -> Result<PathBuf> {
        self.ignore(&self.root.dir, &[RUN])?;
        let runs = self.dir.join("runs");
        let path = runs.join(format!(
            "{}-{}/stderr.log",
            now.timestamp().strftime("%Y%m%d-%H%M%S"),
            &receipt.short()[..6]
        ));
        let is_ours = |dir: &PathBuf| {
            dir.file_name().is_some_and(|name| name.len() == 22) && dir.join("stderr.log").exists()
        };
        let mut older: Vec<_> = disk::entries(&runs).filter(is_ours).collect();
        older.sort();
        for dir in older.iter().rev().skip(MAX_RUNS - 1) {
            let _ = std::fs::remove_file(dir.join("stderr.log"))
                .and_then(|()| std::fs::remove_dir(dir));
        }
        write(&path, stderr)?;
        Ok(path)
    }

    pub(super) fn ignore(&self, dir: &str, patterns: &[&str]) -> Result<()> {
        let lines: Vec<_> = patterns
            .iter()
            .map(|pattern| crate::pure::glob::literal_pattern(dir, pattern))
            .collect();
        Ok(self.repo.add_info_lines("exclude", &lines)?)
    }
}

fn artifact_name(node: &Intent) -> String {
    format!(
        "{}-{}.json",
        node.name.dir(),
        Digest::of(postcard::to_stdvec(node).unwrap_or_default()).short()
    )
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    // Removing first also keeps us from writing through a link that a checkout put there.
    let _ = std::fs::remove_file(path);
    let write = || std::fs::write(path, bytes);
    Ok(write()
        .or_else(|_| disk::make_parent(path).and_then(|()| write()))
        .map_err(Error::io(path))?)
}

/// Writes a person's file whole or not at all, keeping its mode.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let dir = path.with_file_name("");
    let replace = || {
        std::fs::create_dir_all(&dir)?;
        let mode = path
            .metadata()
            .map_or(PermissionsExt::from_mode(0o666), |meta| meta.permissions());
        let mut file = tempfile::Builder::new()
            .permissions(mode)
            .tempfile_in(&dir)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    Ok(replace().map_err(Error::io(path))?)
}

/// Fails rather than overwrite. A script that names its interpreter can be run.
pub fn create_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let mode = if bytes.starts_with(b"#!") {
        0o777
    } else {
        0o666
    };
    let mut options = std::fs::File::options();
    options.write(true).create_new(true).mode(mode);
    let created = disk::make_parent(path).and_then(|()| options.open(path));
    Ok(created
        .and_then(|mut file| file.write_all(bytes))
        .map_err(Error::io(path))?)
}
