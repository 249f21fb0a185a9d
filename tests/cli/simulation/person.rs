//! What a person does in their clone, between passes or in the middle of one. They rewrite only what
//! they have not pushed.

use super::world::World;

impl World {
    pub fn person_acts(&mut self) {
        match self.below(100) {
            0..10 => self.save(),
            10..22 => self.edit(),
            22..30 => self.amend(),
            30..37 => self.stash(),
            37..50 => self.reset(),
            50..56 => self.revert_lately(),
            56..66 => self.switch(),
            66..75 => self.cut(),
            75..80 => self.tidy(),
            80..87 => self.correct(),
            87..95 => self.rename(),
            _ => self.queue_event(),
        }
        self.note_work();
    }

    fn page(&self) -> String {
        self.ask(&format!("ls pages/{}/*", self.at)).remove(0)
    }

    /// Gives a file a first line that no file has had.
    fn retype(&mut self, path: &str) {
        let serial = self.serial();
        self.must(&format!(
            "{{ echo text {serial}; tail -n +2 {path}; }} >~/draft && cp ~/draft {path}"
        ));
    }

    fn save(&mut self) {
        let at = self.at;
        match self.below(8) {
            0 if at == 1 => {
                let serial = self.serial();
                self.must(&format!(
                    "sed 's/Draft [0-9]*/Draft {serial}/' src/right.prose.md >~/draft"
                ));
                self.must("cp ~/draft src/right.prose.md");
            }
            0..3 => self.retype(&format!("data/{at}/a.txt")),
            3..5 => self.retype(&format!("data/{at}/b.txt")),
            5..7 => self.retype(&self.page()),
            _ => {
                let serial = self.serial();
                let name = self.pick(&["note", "new"]);
                self.must(&format!("echo text {serial} >notes/{at}/{name}.txt"));
            }
        }
        if self.below(4) == 0 {
            self.stage();
        }
    }

    fn stage(&mut self) {
        self.must(&format!("git add -A {}", self.own_paths()));
    }

    fn commit(&mut self) {
        let serial = self.serial();
        self.must(&format!("git commit -q -m 'Edit {serial}'"));
        self.count("commits of people", 1);
    }

    pub fn edit(&mut self) {
        self.save();
        self.stage();
        self.commit();
        self.note_work();
    }

    /// How many commits the person may still drop or rewrite.
    fn unpushed(&self) -> usize {
        let count = |line: &str| self.ask(line)[0].parse::<usize>().unwrap();
        count("git rev-list --count --first-parent origin/main..HEAD")
    }

    /// The last commit may be a pass's, and may keep its message.
    fn amend(&mut self) {
        if self.unpushed() > 0 {
            self.save();
            self.stage();
            let serial = self.serial();
            let message = self.pick(&["--no-edit".to_owned(), format!("-m 'Edit {serial}'")]);
            self.must(&format!("git commit -q --amend {message}"));
            self.count("amends", 1);
        }
    }

    fn stash(&mut self) {
        self.save();
        self.stage();
        let line = self.pick(&["git stash -q", "git stash -q && git stash pop -q"]);
        self.must(line);
        self.count("stashes", 1);
    }

    fn reset(&mut self) {
        let back = self.below(4).min(self.unpushed());
        let how = self.pick(&["--hard", "--keep"]);
        if self
            .attempt(&format!("git reset -q {how} HEAD~{back}"))
            .code
            == Some(0)
        {
            self.count("commits dropped", back);
        }
    }

    fn revert_lately(&mut self) {
        let recent = self.ask("git log -3 --first-parent --format='%an %h %p'");
        let commit = self.pick(&recent);
        if let [author, id, _only_parent] = commit.split(' ').collect::<Vec<_>>()[..]
            && author == format!("person-{}", self.at)
        {
            self.revert(id);
        }
    }

    /// Returns whether git could do it without a conflict.
    pub fn revert(&mut self, commit: &str) -> bool {
        let changed = self.ask(&format!(
            "git show --format= --name-only {commit} -- state/world-model"
        ));
        if self.attempt(&format!("git revert --no-edit {commit}")).code != Some(0) {
            self.attempt("git revert --abort");
            return false;
        }
        for path in changed {
            let dir = path.split('/').nth(2).unwrap();
            if dir != "@forme" {
                let node = dir.split('@').next().unwrap();
                self.reverted.insert(node.to_owned());
                self.accounts.forget_renders(node);
            }
        }
        self.count("reverts", 1);
        true
    }

    fn switch(&mut self) {
        let (line, branch) = match self.desk().branch {
            "main" => (
                self.pick(&["git switch -q side", "git switch -q -C side"]),
                "side",
            ),
            _ => ("git switch -q main", "main"),
        };
        if self.attempt(line).code == Some(0) {
            self.desk_mut().branch = branch;
            self.count("switches", 1);
        }
    }

    /// The copy of this clone's page, if one is committed.
    fn copy(&self) -> Option<String> {
        self.ask(&format!("git ls-tree -r --name-only HEAD out/{}", self.at))
            .pop()
    }

    /// Cuts the last line off a published file, or empties it, and does not commit that.
    fn cut(&mut self) {
        let news = "NEWS.md".to_owned();
        let path = if self.below(3) == 0 {
            self.copy().unwrap_or(news)
        } else {
            news
        };
        let line = self.pick(&[
            format!("git show HEAD:{path} | sed '$d' >{path}"),
            format!(": >{path}"),
        ]);
        if self.attempt(&line).code == Some(0) {
            let text = self.room().read(&path);
            self.desk_mut().cuts.insert(path, text);
            self.count("cuts", 1);
        }
    }

    /// Gives up the cuts.
    pub fn tidy(&mut self) {
        for path in std::mem::take(&mut self.desk_mut().cuts).keys() {
            self.must(&format!("git checkout -q HEAD -- {path}"));
        }
    }

    /// Commits a line into the copy of a page, which later renders must keep.
    fn correct(&mut self) {
        self.tidy();
        if let Some(path) = self.copy() {
            let serial = self.serial();
            self.must(&format!(
                "git checkout -q HEAD -- {path} && echo fix-{serial} >>{path} && git add {path}"
            ));
            self.commit();
            self.count("corrections", 1);
        }
    }

    /// Renames the page, perhaps in letter case only, and perhaps with an edit in the same commit.
    fn rename(&mut self) {
        let old = self.page();
        let other_case = if old.contains("/Page") {
            old.replace("/Page", "/page")
        } else {
            old.replace("/page", "/Page")
        };
        let serial = self.serial();
        let other_name = format!("pages/{}/page-{serial}.md", self.at);
        let new = self.pick(&[other_case, other_name]);
        self.must(&format!("mv {old} {new}"));
        if self.below(2) == 0 {
            self.retype(&new);
        }
        self.stage();
        self.commit();
        self.count("renames", 1);
    }

    /// Renders nothing, so it may run beside a pass.
    pub fn queue_event(&mut self) {
        let args = self.new_event();
        let output = self.attempt(&format!("git-prose {args} --queue"));
        assert!(
            matches!(output.code, Some(0 | 3)) && output.renders.is_empty(),
            "{output}"
        );
        self.place_events();
        self.check_work();
    }
}
