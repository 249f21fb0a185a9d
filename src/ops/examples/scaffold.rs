//! What `init` writes: the `api-drift` example, as it is or fitted to a project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Example, NewFile, globs};
use crate::store::Root;

pub struct Scaffold {
    /// Relative to the project directory.
    pub files: Vec<NewFile>,
    pub watches: Vec<Watch>,
}

/// A contract's line that says which files it reads.
#[derive(Serialize)]
pub struct Watch {
    pub path: PathBuf,
    pub line: usize,
    pub what: &'static str,
    /// Empty where the project has no such files, and the line names the usual places.
    pub globs: BTreeSet<String>,
}

impl Scaffold {
    /// The whole example, with its sample code and manual.
    pub fn native() -> Self {
        Self {
            files: Example::named("api-drift")
                .map(|example| example.files())
                .unwrap_or_default(),
            watches: Vec::new(),
        }
    }

    /// Its contracts and scripts alone, watching what fits a project with these paths.
    pub fn attached(paths: &[String]) -> Self {
        let Self {
            mut files,
            mut watches,
        } = Self::native();
        files.retain(|file| {
            file.path.starts_with("scripts")
                || (file.path.starts_with("src")
                    && file.path.to_string_lossy().ends_with(".prose.md"))
        });
        // Each need: how its line starts, and where to look if the project has nothing of the kind yet.
        let mut needs = vec![
            ("- `src/`", &["src/"][..], "code", globs::code(paths)),
            (
                "- `docs/`",
                &["docs/", "./README.md"][..],
                "manual",
                globs::manual(paths),
            ),
        ];
        for file in &mut files {
            file.path = Path::new(Root::ATTACHED).join(&file.path);
            let mut lines: Vec<_> = file.text.lines().map(str::to_owned).collect();
            for (number, line) in (1..).zip(&mut lines) {
                if line.starts_with("- `command`") {
                    *line = line.replace(" scripts/", &format!(" {}/scripts/", Root::ATTACHED));
                } else if let Some(at) =
                    needs.iter().position(|(start, ..)| line.starts_with(start))
                {
                    let (_, usual, what, globs) = needs.swap_remove(at);
                    let listed = if globs.is_empty() {
                        usual.to_vec()
                    } else {
                        globs.iter().map(String::as_str).collect()
                    };
                    let end = line.find(" as `").or(line.find(':')).unwrap_or(line.len());
                    line.replace_range(..end, &format!("- `{}`", listed.join("`, `")));
                    watches.push(Watch {
                        path: file.path.clone(),
                        line: number,
                        what,
                        globs,
                    });
                }
            }
            file.text = lines.join("\n") + "\n";
        }
        watches.sort_by_key(|watch| watch.what);
        Self { files, watches }
    }
}
