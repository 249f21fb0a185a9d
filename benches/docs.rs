//! The docs job: choosing the pages for one commit, among 5,000 source files and 500 pages.

use crate::repo::{Repo, measure};

const FILES: usize = 5000;
const PAGES: usize = 500;
const RUNS: usize = 3;

/// A word of a vocabulary in which a few words are common and most are rare.
fn word(random: &mut fastrand::Rng) -> String {
    let rank = 20_000f64.powf(random.f64()) as usize;
    let letters = (0..4).map(|place| char::from(b'a' + (rank / 26usize.pow(place) % 26) as u8));
    letters.collect()
}

/// About 200 lines. `timeout` is the default in its first method.
fn source(number: usize, first_method: &str, timeout: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut text = format!("class Thing{number}(Thing{}):\n", number / 10);
    text += &format!("    def {first_method}(self, timeout={timeout}):\n        pass\n");
    for _ in 0..40 {
        let [verb, noun, other] = [(); 3].map(|()| word(&mut random));
        text += &format!(
            "\n    def {verb}_{noun}(self, {other}_x):\n        \"\"\"Will {verb} the {noun}.\"\"\"\n        \
             self.{other}_x = {other}_x\n        return self.{noun}_x\n"
        );
    }
    text
}

/// About 1,500 words.
fn page(number: usize) -> String {
    let mut random = fastrand::Rng::with_seed((FILES + number) as u64);
    let mut text = format!("Call `Thing{}.open_{}`.\n", number % 50, number % 50);
    for _ in 0..100 {
        let words: Vec<_> = (0..14).map(|_| word(&mut random)).collect();
        text += &format!("\n{} `{}_x`.\n", words.join(" "), word(&mut random));
    }
    text
}

/// Times `status`, which chooses the pages as a pass does and renders none.
pub fn run() {
    let repo = Repo::new();
    let path = |number: usize| format!("lib/part{}/thing{number}.py", number / 100);
    for number in 0..FILES {
        repo.write(&path(number), source(number, &format!("open_{number}"), 5));
    }
    for number in 0..PAGES {
        repo.write(&format!("docs/page{number}.md"), page(number));
    }
    let needs = ["each `docs/**/*.md` as `prose`", "`**` as `changes`"];
    repo.node("docs", &needs.map(str::to_owned), "echo {}");
    repo.commit();
    repo.prose(&["reconcile", "-q"]);
    repo.settle();
    let time = |what: &str, edit: &dyn Fn(usize) -> String| {
        measure(what, RUNS, |run| {
            repo.write(&path(run), edit(run));
            repo.commit();
            let timed = repo.prose(&["status"]);
            repo.prose(&["reconcile", "-q"]);
            timed
        });
    };
    time("a commit changes a function's body", &|run| {
        source(run, &format!("open_{run}"), 5).replacen("pass", "return 1", 1)
    });
    time("a commit changes a default that classes inherit", &|run| {
        source(run, &format!("open_{run}"), 9)
    });
    time("a commit renames a method that ten pages name", &|run| {
        source(run, "start", 9)
    });
}
