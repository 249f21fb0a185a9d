//! The part of the gate that only an agent's files pass: no live code added to a page, and no new file that tools obey.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Written;
use crate::pure::id::NodeName;
use crate::pure::live::{Format, Licence, Live, LiveCode};
use crate::render::workspace::Originals;
use crate::render::{Fault, Render, Workspace};

pub const UNSAFE: &str = "output_unsafe";

/// Every file, with its content if it is a page.
type Files = HashMap<String, Vec<u8>>;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Published,
    /// Among the files that a function's arguments name.
    Lent,
    /// Beside the truth.
    Document,
}

struct Left<'a> {
    place: Place,
    path: &'a str,
    bytes: &'a [u8],
}

impl Originals {
    pub fn in_workspace(workspace: &Workspace) -> Self {
        Self {
            project: read(&workspace.project(), |_| true),
            prior: read(&workspace.prior(), |_| true),
        }
    }

    pub(in crate::render) fn vet(
        &self,
        render: &Render,
        published: &[Written],
        documents: &[(String, Vec<u8>)],
    ) -> Result<(), Fault> {
        let workspace = render.workspace;
        let is_lent = |path: &str| {
            workspace
                .lent
                .iter()
                .any(|given| Path::new(path).starts_with(given))
        };
        let lent = if workspace.lent.is_empty() {
            Files::default()
        } else {
            read(&workspace.project(), is_lent)
        };
        let mut all = Vec::new();
        all.extend(published.iter().map(|it| Left {
            place: Place::Published,
            path: &it.path,
            bytes: &it.bytes,
        }));
        all.extend(lent.iter().map(|(path, bytes)| Left {
            place: Place::Lent,
            path,
            bytes,
        }));
        all.extend(documents.iter().map(|(path, bytes)| Left {
            place: Place::Document,
            path,
            bytes,
        }));
        // A function's memory is no page, and is never committed.
        all.retain(|left| {
            !(render.order.is_call && left.place == Place::Document && left.path == "memory.md")
        });
        all.sort_by_key(|left| left.path);

        let intent = render.order.intent;
        let member = NodeName::split(render.order.node.as_str())
            .1
            .filter(|_| intent.family);
        // A member that may be edited is among the globs by its own name, which its contract did not write.
        let is_written =
            |glob: &&String| intent.runtime.edit.is_empty() || Some(glob.as_str()) != member;
        let globs = intent
            .runtime
            .publish
            .iter()
            .filter(is_written)
            .chain(&intent.runtime.edit)
            .chain(&workspace.lent);
        let globs: Vec<_> = globs.cloned().collect();
        let watched: Vec<_> = intent.files.iter().map(|slot| slot.glob.clone()).collect();
        let licence = Licence {
            contract: render.order.contract,
            globs: &globs,
            watched: &watched,
            member,
        };

        let unasked: Vec<_> = all
            .iter()
            .filter(|left| self.is_unasked(left, &licence))
            .collect();
        if !unasked.is_empty() {
            // The built-in agent has no tool to delete with, so its second try starts without them.
            for left in &unasked {
                let _ = std::fs::remove_file(left.on_disk(workspace));
            }
            let paths: Vec<_> = unasked
                .iter()
                .map(|left| format!("`{}`", left.path))
                .collect();
            let paths = crate::pure::text::list(&paths, 4);
            let next = "leave such a file out, or name it in the contract";
            return Err(Fault::new(
                UNSAFE,
                format!("it created {paths}, which tools would run or obey; {next}"),
            ));
        }
        all.iter()
            .try_for_each(|left| self.vet_page(left, &licence))
    }

    fn earlier(&self, left: &Left) -> Option<&Vec<u8>> {
        if left.place == Place::Document {
            self.prior.get(left.path)
        } else {
            self.project.get(left.path)
        }
    }

    fn is_unasked(&self, left: &Left, licence: &Licence) -> bool {
        // A manual may have a page `agents.md`, and then so may its translation.
        let name = Path::new(left.path).file_name();
        let is_a_page_name = name.and_then(|name| name.to_str()).is_some_and(|name| {
            name.ends_with(".md")
                && !name.contains(char::is_uppercase)
                && !left.path.split('/').any(|it| it.starts_with('.'))
        });
        let has_namesake = || {
            self.project
                .keys()
                .any(|given| Path::new(given).file_name() == name)
        };
        self.earlier(left).is_none()
            && !licence.may_create(left.path)
            && !(is_a_page_name && has_namesake())
    }

    fn vet_page(&self, left: &Left, licence: &Licence) -> Result<(), Fault> {
        let Some(format) = Format::of(left.path) else {
            return Ok(());
        };
        let earlier = self.earlier(left);
        // Whoever gives a function their program's files, or has a job write HTML beside its truth, has asked for code.
        let is_asked_for = match left.place {
            Place::Lent if format == Format::JavaScript => true,
            Place::Document
                if format.is_code() && licence.contract.to_lowercase().contains("html") =>
            {
                true
            }
            _ => licence.asks_for_code(left.path),
        };
        if is_asked_for || earlier.is_some_and(|earlier| earlier == left.bytes) {
            return Ok(());
        }
        let live = LiveCode::of(format, left.bytes);
        if live.is_empty() {
            return Ok(());
        }
        let mut known = LiveCode::of(format, earlier.map_or(&[], Vec::as_slice));
        // The source of an instance's page is its member. Any other render may draw on every page that it was given.
        let member = licence
            .member
            .filter(|member| self.project.contains_key(*member));
        for (path, bytes) in self
            .project
            .iter()
            .filter(|(path, _)| member.is_none_or(|member| member == *path))
        {
            Format::of(path)
                .into_iter()
                .for_each(|format| known.read(format, bytes));
        }
        live.beyond(&known)
            .map_or(Ok(()), |code| Err(adds_code(left.path, code)))
    }
}

impl Left<'_> {
    fn on_disk(&self, workspace: &Workspace) -> PathBuf {
        if self.place == Place::Document {
            workspace.out()
        } else {
            workspace.project()
        }
        .join(self.path)
    }
}

pub fn adds_code(path: &str, code: &Live) -> Fault {
    let next = "only code that the source or the earlier page has may stay, unchanged, and an example belongs in a \
                fence at the margin with only a language after it";
    Fault::new(UNSAFE, format!("it adds to `{path}` {code}; {next}"))
}

/// Links are not followed.
fn read(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Files {
    let file = |entry: walkdir::DirEntry| {
        let path = entry
            .path()
            .strip_prefix(dir)
            .ok()?
            .to_str()
            .filter(|path| is_wanted(path))?;
        let bytes = if Format::of(path).is_some() {
            std::fs::read(entry.path()).ok()?
        } else {
            Vec::new()
        };
        Some((path.to_owned(), bytes))
    };
    let entries = walkdir::WalkDir::new(dir)
        .follow_root_links(false)
        .into_iter();
    let entries = entries
        .filter_entry(|entry| !entry.file_name().eq_ignore_ascii_case(".git"))
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .filter_map(file)
        .collect()
}
