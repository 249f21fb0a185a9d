//! Dependencies: clones under `deps/`, read at the commits that `prose.lock` pins. Only `install` uses the network.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Error;
use crate::host::git::{self, Git, Mode, Oid, Repo};
use crate::local::{self, Context};
use crate::pure::compile::{self, Handle, Lock, Origin};
use crate::render::perform::{Dependencies, Missing, Shelf, Source};
use crate::store::{self, Result, Watched};

pub struct Installed {
    root: PathBuf,
    pub lock: Lock,
    /// Each clone that has its pinned commit, with that commit's tree.
    opened: HashMap<Origin, Option<(Repo, Oid)>>,
}

/// A dependency as `install` left it.
#[derive(serde::Serialize)]
pub struct Pinned {
    pub repository: String,
    pub commit: String,
    pub previous: Option<String>,
}

impl Installed {
    pub fn new(context: &Context, lock: Lock) -> Self {
        // In a test the repository is a scratch one, and the settings still know the real root.
        Self::at(
            &context
                .settings
                .dirs
                .first()
                .cloned()
                .unwrap_or_else(|| context.cache().dir),
            lock,
        )
    }

    pub fn at(root: &Path, lock: Lock) -> Self {
        Self {
            root: root.to_owned(),
            lock,
            opened: HashMap::default(),
        }
    }

    fn dir(&self, origin: &Origin) -> PathBuf {
        self.root.join("deps").join(origin.as_str())
    }

    fn open(&mut self, origin: &Origin) -> Option<&(Repo, Oid)> {
        let dir = self.dir(origin);
        let pin = self.lock.pins.get(origin);
        let open = || {
            let repo = dir.join(".git").exists().then(|| Repo::open(&dir).ok())??;
            let pin = pin?;
            let id = pin
                .parse()
                .ok()
                .or_else(|| full_id(&repo.git, pin).ok()??.parse().ok())?;
            let tree = repo.objects.commit_if_here(id).ok()??.tree;
            Some((repo, tree))
        };
        self.opened
            .entry(origin.clone())
            .or_insert_with(open)
            .as_ref()
    }
}

/// The commit whose id starts with `pin`. A branch or a tag of that name does not count.
fn full_id(git: &Git, pin: &str) -> git::Result<Option<String>> {
    let id = git
        .command(["rev-parse", "-q", "--verify", &format!("{pin}^{{commit}}")])
        .answer()?;
    Ok(id.filter(|id| id.starts_with(pin)))
}

impl Dependencies for Installed {
    type Error = store::Error;

    fn lack(&mut self, origin: &Origin) -> Option<Missing> {
        match self.lock.pins.contains_key(origin) {
            true => self
                .open(origin)
                .is_none()
                .then(|| Missing::Absent(origin.clone())),
            false => Some(Missing::Unpinned(origin.clone())),
        }
    }

    /// A file by its path in the root. It comes from git's objects, so no link or edit can lead elsewhere.
    fn file(&mut self, path: &str) -> Result<Option<Source>> {
        let Some((origin, inside)) = Origin::of_path(path) else {
            return Ok(None);
        };
        let Some((repo, tree)) = self.open(&origin) else {
            return Ok(None);
        };
        let entry = Watched::new(repo, &store::Root::new(""), *tree).file(inside)?;
        entry
            .map(|entry| {
                Ok(Source {
                    bytes: repo.objects.read(entry.id)?,
                    executable: entry.mode == Mode::Executable,
                })
            })
            .transpose()
    }
}

impl Installed {
    /// The commit that the lock of an installed dependency pins `origin` to. The first by name decides.
    fn inherited_pin(
        &mut self,
        origin: &Origin,
        installed: &BTreeSet<Origin>,
    ) -> Result<Option<String>> {
        for other in installed.iter().filter(|other| *other != origin) {
            for root in ["", ".agents/prose/"] {
                if let Some(file) = self.file(&format!("deps/{other}/{root}prose.lock"))?
                    && let Some(pin) = Lock::parse(&file.bytes).0.pins.remove(origin)
                {
                    return Ok(Some(pin));
                }
            }
        }
        Ok(None)
    }

    /// Has the clone hold the pinned commit, or with `update` or no pin the newest, and checks that out.
    fn fetch(&mut self, context: &Context, origin: &Origin, update: bool) -> Result<(), Error> {
        let dir = self.dir(origin);
        let pin = self.lock.pins.get(origin).filter(|_| !update).cloned();
        if let Some(link) = dir.ancestors().take(4).find(|step| step.is_symlink()) {
            return Err(Error::Refused(format!(
                "{} is a link, and could lead outside deps/; remove it",
                link.display()
            )));
        }
        // The root's own `insteadOf` rules would not reach a clone's git.
        let url = context
            .repo
            .git
            .command(["ls-remote", "--get-url", "--", &format!("https://{origin}")])
            .text()?;
        let unreachable = |error: git::Error| {
            if error.obstacle().is_some() {
                return store::Error::from(error).into();
            }
            Error::Refused(format!(
                "cannot fetch https://{origin}: {}; check the name and your credentials",
                crate::pure::text::one_line(&error.to_string())
            ))
        };
        let git = Git::at(&dir);
        if !dir.join(".git").exists() {
            if dir
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some())
            {
                return Err(Error::Refused(format!(
                    "{} is in the way, and is no clone; move it away",
                    dir.display()
                )));
            }
            // git removes a clone that fails.
            context
                .repo
                .networked()
                .args([
                    "clone",
                    "-q",
                    "--no-checkout",
                    "--no-recurse-submodules",
                    "--origin=origin",
                    "--",
                    &url,
                ])
                .args([&dir])
                .outside()
                .may_prompt()
                .run()
                .map_err(unreachable)?;
        } else if pin.is_none() || self.lack(origin).is_some() {
            git.command([
                "fetch",
                "-q",
                "--no-recurse-submodules",
                "--",
                &url,
                "+refs/heads/*:refs/remotes/origin/*",
                "+HEAD:refs/prose/newest",
            ])
            .may_prompt()
            .run()
            .map_err(unreachable)?;
        }
        let has = |name: &str| {
            git.command(["rev-parse", "-q", "--verify", &format!("{name}^{{commit}}")])
                .answer()
        };
        let commit = match &pin {
            None => has("refs/prose/newest")?.or(has("HEAD")?),
            // A commit that no branch reaches any more may still be had by its id.
            Some(pin) if full_id(&git, pin)?.is_none() => git
                .command(["fetch", "-q", "--", &url, pin])
                .may_prompt()
                .answer()?
                .and(full_id(&git, pin)?),
            Some(pin) => Some(pin.clone()),
        };
        let commit = commit.ok_or_else(|| {
            Error::Refused(format!(
                "https://{origin} has no commit {}; `git prose install --update` pins its newest",
                pin.as_deref().unwrap_or("at all")
            ))
        })?;
        git.command([
            "-c",
            "core.hooksPath=/dev/null",
            "checkout",
            "-q",
            "--detach",
            &commit,
        ])
        .run()?;
        self.lock.pins.insert(origin.clone(), commit);
        self.opened.remove(origin);
        Ok(())
    }
}

/// Installs all that is pinned, that the contracts on disk call, and `also`. Then writes `prose.lock`.
pub fn install(context: &Context, also: &[Handle], update: bool) -> Result<Vec<Pinned>, Error> {
    let Context { repo, root, .. } = context;
    let store = context.snapshot()?;
    let lock_path = root.path("prose.lock");
    let on_disk = repo.work_dir.as_ref().map(|top| top.join(&lock_path));
    let old = match on_disk.as_ref().filter(|path| path.exists()) {
        Some(path) => std::fs::read(path).map_err(git::Error::io(path))?,
        None => repo
            .objects
            .file(store.tree, &lock_path)?
            .unwrap_or_default()
            .to_vec(),
    };
    let (lock, bad) = Lock::parse(&old);
    if let Some(line) = bad {
        return Err(Error::Refused(format!(
            "{lock_path}:{line}: expected `host/owner/repo` and a commit id, once for each repository; mend or delete that line"
        )));
    }
    let before = lock.pins.clone();
    let mut installed = Installed::new(context, lock);
    let mut done = BTreeSet::new();
    let (graph, tree) = super::work_tree(context, &context.snapshot()?)?;
    if let Some(wrong) = graph
        .program
        .all_diagnostics()
        .find(|found| compile::Code::DEPENDENCY_INVALID.is(found) || found.help == Handle::HOW)
    {
        return Err(Error::Refused(root.describe(wrong)));
    }
    let mut wanted: Vec<_> = before
        .keys()
        .cloned()
        .chain(also.iter().map(|handle| handle.origin.clone()))
        .collect();
    let shelf = loop {
        for origin in wanted.drain(..) {
            if done.insert(origin.clone()) {
                repo.add_info_lines(
                    "exclude",
                    &[crate::pure::glob::literal_pattern(
                        &root.path(&format!("deps/{origin}")),
                        "",
                    )],
                )?;
                if !installed.lock.pins.contains_key(&origin)
                    && let Some(pin) = installed.inherited_pin(&origin, &done)?
                {
                    installed.lock.pins.insert(origin.clone(), pin);
                }
                installed.fetch(context, &origin, update)?;
            }
        }
        let mut shelf = Shelf::default();
        for source in &graph.program.sources {
            if let Some(bytes) = context.root_file(tree, &source.path)? {
                shelf.add(&source.path, bytes);
            }
        }
        also.iter()
            .map(Some)
            .chain([None])
            .try_for_each(|handle| shelf.add_dependencies(handle, &mut installed))?;
        let library = shelf.library();
        let named = shelf
            .drafts
            .iter()
            .flat_map(|draft| draft.calls())
            .filter(|name| library.named(name).is_none())
            .filter_map(|name| Handle::parse(name)?.ok());
        wanted.extend(
            named
                .map(|handle| handle.origin)
                .filter(|origin| !done.contains(origin)),
        );
        if wanted.is_empty() {
            break shelf;
        }
    };
    installed.lock.needs = shelf
        .drafts
        .iter()
        .filter_map(|draft| Some((Origin::of_path(&draft.path)?.0, draft)))
        .flat_map(|(origin, draft)| {
            draft
                .calls()
                .filter_map(|name| Handle::parse(name)?.ok())
                .map(move |handle| (origin.clone(), handle.origin))
        })
        .filter(|(one, other)| one != other)
        .collect();
    let text = installed.lock.to_string();
    if let Some(path) = on_disk.filter(|_| Lock::parse(&old).0.to_string() != text) {
        local::replace_file(&path, text.as_bytes())?;
    }
    if let Some(unknown) = shelf
        .missing
        .values()
        .find(|missing| matches!(missing, Missing::Unknown(handle) if !handle.is_whole()))
    {
        return Err(Error::Refused(unknown.to_string()));
    }
    Ok(installed
        .lock
        .pins
        .into_iter()
        .map(|(origin, commit)| Pinned {
            previous: before.get(&origin).cloned(),
            repository: origin.to_string(),
            commit,
        })
        .collect())
}
