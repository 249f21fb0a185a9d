//! Pulling and pushing by hand.

use std::collections::BTreeSet;

use super::world::World;

impl World {
    /// Goes to `main` with nothing in the way of a pull.
    fn clear_desk(&mut self) {
        self.tidy();
        // git will not pull over what a killed pass has staged.
        if !self
            .ask("git status --porcelain state out NEWS.md")
            .is_empty()
        {
            self.count("commits cut off", 1);
            self.prose("reconcile");
        }
        if self.desk().branch == "side" {
            self.must("git reset -q --hard && git switch -q -f main");
            self.desk_mut().branch = "main";
            self.note_work();
        }
    }

    pub fn pull(&mut self) {
        self.clear_desk();
        let (how, operation) = self.pick(&[("--rebase", "rebase"), ("--no-rebase", "merge")]);
        self.must("git fetch -q");
        let owed = self.corrections_after_merge();
        let mut output = self.attempt(&format!("git pull --autostash --no-edit {how}"));
        self.count("rebases", usize::from(output.stderr.contains("Rebasing (")));
        while output.code != Some(0) {
            assert!(output.stdout.contains("CONFLICT"), "{output}");
            self.count("conflicts resolved", 1);
            if self.below(4) == 0 {
                self.note_work();
                let args = self.new_event();
                self.prose(&args).exits(3);
            }
            self.must("git-prose resolve");
            self.settle_by_hand();
            output = self.attempt(&format!("git {operation} --continue"));
        }
        // `resolve` may stage the side that lacks a correction, and leave it to the next pass to put the other back.
        if !owed.is_subset(&self.corrections("HEAD")) {
            self.count("corrections put back", 1);
            self.note_work();
            self.prose("reconcile");
            let present = self.corrections("HEAD");
            assert!(
                owed.is_subset(&present),
                "a merge lost the corrections {:?}",
                owed.difference(&present)
            );
        }
        self.note_work();
    }

    /// Those that both sides have, and those that either has made since they parted.
    fn corrections_after_merge(&self) -> BTreeSet<String> {
        let [base, ours, theirs] =
            ["$(git merge-base HEAD @{u})", "HEAD", "@{u}"].map(|commit| self.corrections(commit));
        let is_kept = |line: &&String| {
            !base.contains(*line) || (ours.contains(*line) && theirs.contains(*line))
        };
        ours.union(&theirs).filter(is_kept).cloned().collect()
    }

    fn corrections(&self, commit: &str) -> BTreeSet<String> {
        self.ask(&format!("git grep -h '^fix-' {commit} -- out"))
            .into_iter()
            .collect()
    }

    /// `resolve` leaves a conflict in a corrected copy to a person, who takes the newest side with
    /// the corrections of both.
    fn settle_by_hand(&mut self) {
        for path in self.ask("git diff --name-only --diff-filter=U") {
            assert!(
                path.starts_with("out/"),
                "`resolve` left the conflict in {path}"
            );
            self.count("conflicts settled by hand", 1);
            self.reverted.insert("page".to_owned());
            self.must(&format!(
                "{{ git show :2:{path}; git show :3:{path}; }} >~/draft 2>/dev/null; \
                 if [ -s ~/draft ]; then {{ head -n 4 ~/draft; grep '^fix-' ~/draft | sort -u; }} >{path}; git add {path}; \
                 else git rm -q -f {path}; fi"
            ));
        }
    }

    pub fn push(&mut self) {
        if self.attempt("git push -q origin main").code != Some(0) {
            self.pull();
            self.must("git push -q origin main");
        }
    }
}
