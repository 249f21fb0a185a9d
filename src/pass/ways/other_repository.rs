//! `follow`: reads one node's truth from the tip of another repository, and checks it. Nothing from there is run.

use std::fs::File;
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde_json::json;

use super::way::{Given, Ran, Way};
use crate::host::git::{self, Git, Objects, Oid, Repo};
use crate::host::settings::Settings;
use crate::local::Context;
use crate::pass::{self, Task};
use crate::pure::compile::{Follow, Handle, revision};
use crate::pure::id::NodeName;
use crate::pure::truth::json::{self, MAX_TRUTH_BYTES};
use crate::render::{self, Followed, Unfollowed};
use crate::store::{self, NodeFiles, Root, Snapshot, trust};

const MAX_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 32;
const MAX_BYTES: u64 = 256 << 20;

struct OtherRepository(Follow);

pub fn offer(_: &Context, task: &mut Task, _: &Snapshot) -> pass::Result<Option<Box<dyn Way>>> {
    let follow = task.mount.intent().runtime.follow.clone();
    Ok(follow.map(|follow| Box::new(OtherRepository(follow)) as _))
}

impl Way for OtherRepository {
    fn run(&self, given: &Given) -> pass::Result<Ran> {
        let read = |scratch: &Path| read(&self.0, given.settings, scratch);
        given.in_workspace(|order| {
            Ok(render::follow(given.workspace, order, &self.0.source, read).into())
        })
    }
}

fn refused(code: &'static str, message: impl Into<String>) -> Unfollowed {
    Unfollowed {
        code,
        message: message.into(),
    }
}

fn unreadable(error: impl Into<store::Error>) -> Unfollowed {
    refused(
        "follow_invalid",
        format!("its state cannot be read: {}", error.into()),
    )
}

/// `scratch` is a directory that is removed after the render.
fn read(follow: &Follow, settings: &Settings, scratch: &Path) -> Result<Followed, Unfollowed> {
    let Some(Ok(handle)) = Handle::parse(&follow.source) else {
        return Err(refused("follow_missing", "it is no node"));
    };
    let (dir, name) = handle
        .path()
        .rsplit_once('/')
        .unwrap_or(("", handle.path()));
    let node = NodeName::from(name).dir();
    let repo = clone(&handle, settings, scratch)?;
    let objects = &repo.objects;
    let head = repo
        .resolve("HEAD")
        .map_err(unreadable)?
        .ok_or_else(|| refused("follow_missing", "it has no commit"))?;
    let top = objects.commit(head).map_err(unreadable)?.tree;
    let mut root = Root::new(&git::join(dir, Root::ATTACHED));
    if objects
        .dir(top, &root.node(&node))
        .map_err(unreadable)?
        .is_none()
    {
        root = Root::new(dir);
    }
    let tree = objects.dir(top, &root.node(&node)).map_err(unreadable)?;
    let files = NodeFiles { objects, tree };
    let (Some(tree), Some(truth)) = (tree, files.truth_id().map_err(unreadable)?) else {
        return Err(refused(
            "follow_missing",
            "it has no truth on the default branch; check the name",
        ));
    };
    // A node's state outlives its contract.
    let contract = NodeName::from(NodeName::split(name).0).dir();
    let intent = format!(
        "{}/published/nodes/{contract}.json",
        root.node(&NodeName::forme().dir())
    );
    if objects.entry(top, &intent).map_err(unreadable)?.is_none() {
        return Err(refused(
            "follow_missing",
            format!("`{name}` has been renamed or removed there; check the name"),
        ));
    }
    if objects.size(truth).map_err(unreadable)? > MAX_TRUTH_BYTES as u64 {
        return Err(refused(
            "limit",
            format!("its truth {}", json::Error::TooLarge),
        ));
    }
    check_size(objects, tree)?;
    let truth = json::parse_truth(&objects.read(truth).map_err(unreadable)?)
        .map_err(|error| refused("follow_invalid", format!("its truth {error}")))?;
    if files.ledger().map_err(unreadable)?.1.is_some() {
        return Err(refused(
            "follow_invalid",
            "its receipts were edited or are broken; `git prose verify` there says how",
        ));
    }
    let mut receipts = trust::publishers(files).map_err(unreadable)?;
    // A node that was renamed keeps the receipts of its old name, and has an id.
    receipts.retain(|receipt| receipt.node.dir() == node || receipt.node_id.is_some());
    let mut found = Err(refused(
        "follow_invalid",
        "its truth matches no receipt of its own",
    ));
    for receipt in receipts {
        let pin = follow.revision.as_deref();
        if let Some(signers) = &settings.signers
            && !trust::stand_behind(signers, &receipt, &node, None).map_err(unreadable)?
        {
            found = Err(refused(
                "follow_unsigned",
                "no key in prose.signers vouches for its truth",
            ));
        } else if let Some((why, current)) =
            pin.and_then(|pin| revision::mismatch(pin, name, receipt.contract_fingerprint))
        {
            found = Err(refused(
                "follow_revision",
                format!("{why}; read its contract, then write \"- `revision`: `{current}`\""),
            ));
        } else {
            let citation = json!({ "source": follow.source, "receipt": receipt.id, "revision": receipt.contract_fingerprint });
            return Ok(Followed {
                truth: truth.into(),
                citation,
            });
        }
    }
    found
}

fn clone(handle: &Handle, settings: &Settings, scratch: &Path) -> Result<Repo, Unfollowed> {
    let address = format!("https://{}", handle.origin);
    // git's words may quote a rewritten address, with a password or a path of this machine, and receipts are committed.
    let failed = || {
        refused(
            "follow_failed",
            format!("it cannot be fetched; `git ls-remote {address}` says why"),
        )
    };
    let unreachable = |_| failed();
    let git = Git::at(
        settings
            .dirs
            .iter()
            .find(|dir| dir.is_dir())
            .map_or(scratch, |dir| dir.as_path()),
    );
    // The repository's own `insteadOf` rules would not reach a clone's git.
    let url = git
        .command(["ls-remote", "--get-url", "--", &address])
        .text()
        .map_err(unreachable)?;
    let dir = scratch.join("followed.git");
    let clone = git.command([
        "clone",
        "-q",
        "--bare",
        "--no-local",
        "--depth=1",
        "--no-tags",
        "--template=",
        "--",
        &url,
    ]);
    let discarded = File::create("/dev/null")
        .map_err(git::Error::io("/dev/null"))
        .map_err(unreadable)?;
    let child = clone
        .args([&dir])
        .may_prompt()
        .converse(&discarded)
        .map_err(unreachable)?;
    if !ends_well(child) {
        return Err(failed());
    }
    Repo::open(&dir).map_err(unreadable)
}

/// Waits for git, and ends it if the render is interrupted.
fn ends_well(mut git: Child) -> bool {
    while matches!(git.try_wait(), Ok(None)) {
        if !render::pause(Duration::from_millis(5)) {
            // On a terminal it has no group of its own, and its helpers end when their pipes close.
            let _ = rustix::process::kill_process_group(Pid::from_child(&git), Signal::KILL);
            let _ = git.kill();
            break;
        }
    }
    git.wait().is_ok_and(|status| status.success())
}

/// A few small trees can list each other so as to hold millions of files, so this counts before anything reads them.
fn check_size(objects: &Objects, tree: Oid) -> Result<(), Unfollowed> {
    let mut waiting = vec![(tree, 0)];
    let mut entries = 0;
    let mut bytes = 0u64;
    while let Some((tree, depth)) = waiting.pop() {
        bytes = bytes.saturating_add(objects.size(tree).map_err(unreadable)?);
        let children = if bytes > MAX_BYTES {
            Vec::new()
        } else {
            objects.children(tree).map_err(unreadable)?
        };
        entries += children.len();
        for (_, entry) in children.into_iter().take(MAX_ENTRIES) {
            if let Some(inner) = entry.as_dir() {
                waiting.push((inner, depth + 1));
            } else {
                bytes = bytes.saturating_add(objects.size(entry.id).map_err(unreadable)?);
            }
        }
        if entries > MAX_ENTRIES || depth > MAX_DEPTH || bytes > MAX_BYTES {
            return Err(refused(
                "limit",
                "its state is past the limit of 20,000 files, 32 levels and 256 MiB",
            ));
        }
    }
    Ok(())
}
