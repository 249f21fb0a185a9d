//! The same graph under ninja, with two jobs each. Where ninja wrote something, its time includes committing that.

use std::cell::Cell;

use crate::floor;
use crate::graph::{self, ARMS};
use crate::repo::{Repo, Timed, compare, time};

pub fn run() {
    let sizes = std::env::var("NODES").unwrap_or("100 1000 10000".to_owned());
    sizes
        .split(' ')
        .for_each(|nodes| at(nodes.parse().unwrap()));
}

fn for_ninja(nodes: usize) -> Repo {
    let (repo, mut build) = (
        Repo::new(),
        "rule cat\n  command = cat $first > $out\n".to_owned(),
    );
    for group in 0..nodes / 10 {
        graph::set_input(&repo, group, 0);
        let mut edge = |name: &str, inputs: &[String]| {
            let output = format!("out/g{group}-{name}.json");
            build += &format!(
                "build {output}: cat {}\n  first = {}\n",
                inputs.join(" "),
                inputs[0]
            );
            output
        };
        let source = [edge("source", &[format!("in/{group}.json")])];
        let arms: Vec<_> = (0..ARMS)
            .map(|arm| edge(&format!("arm{arm}"), &source))
            .collect();
        edge("join", &arms);
    }
    repo.write("build.ninja", build);
    repo.write(".gitignore", ".ninja_*\n");
    repo.commit();
    repo
}

fn pass(repo: &Repo) -> Timed {
    repo.prose(&["reconcile", "-j2"])
}

fn ninja(repo: &Repo) -> f64 {
    time(repo.command("ninja").arg("-j2")).ms
}

fn at(nodes: usize) {
    println!(" {nodes} nodes");
    let runs = if nodes > 1000 { 1 } else { 5 };
    let generate = |to: Option<&str>| {
        let repo = graph::generate(nodes);
        to.inspect(|to| _ = repo.git(&["config", "prose.to", to]));
        repo.flushed()
    };
    let (mut ours, mut beside, mut theirs) = (None, None, None);
    let mut built = |_| {
        let repo = theirs.insert(for_ninja(nodes).flushed());
        ninja(repo) + repo.commit()
    };
    compare(
        "cold pass",
        runs,
        |_| pass(ours.insert(generate(None))),
        "ninja",
        &mut built,
    );
    compare(
        "cold pass with prose.to",
        runs,
        |_| pass(beside.insert(generate(Some("prose")))),
        "ninja",
        &mut built,
    );
    if nodes <= 1000 {
        compare(
            "floor of a cold pass",
            runs,
            |_| floor::cold_pass(nodes, true),
            "ninja",
            &mut built,
        );
        compare(
            "floor with prose.to",
            runs,
            |_| floor::cold_pass(nodes, false),
            "ninja",
            &mut built,
        );
    }
    let [ours, beside, theirs] = [&ours, &beside, &theirs].map(|repo| repo.as_ref().unwrap());
    [ours, beside, theirs].into_iter().for_each(Repo::settle);
    compare("quiet pass", 21, |_| pass(ours), "ninja", |_| ninja(theirs));

    let version = Cell::new(0);
    let unrelated = |repo: &Repo| {
        repo.write("notes.txt", version.replace(version.get() + 1).to_string());
        repo.commit();
    };
    let input = |repo: &Repo| {
        graph::set_input(repo, 1, version.replace(version.get() + 1));
        repo.commit();
    };
    let pass_after = |edit: &dyn Fn(&Repo), repo: &Repo| {
        edit(repo);
        pass(repo)
    };
    let ninja_after = |edit: &dyn Fn(&Repo)| {
        edit(theirs);
        ninja(theirs)
    };
    compare(
        "pass after an unrelated commit",
        11,
        |_| pass_after(&unrelated, ours),
        "ninja",
        |_| ninja_after(&unrelated),
    );
    let rebuilt = |_| ninja_after(&input) + theirs.commit();
    compare(
        "one input changed, ten renders",
        11,
        |_| pass_after(&input, ours),
        "ninja",
        rebuilt,
    );
    compare(
        "one input changed with prose.to",
        11,
        |_| pass_after(&input, beside),
        "ninja",
        rebuilt,
    );

    let clone = ours.clone_as("clone", &["--depth=1"]).flushed();
    let fresh = |_| {
        let _ = std::fs::remove_dir_all(clone.dir.join(".git/prose"));
        pass(&clone)
    };
    compare(
        "quiet pass in a fresh shallow clone",
        5,
        fresh,
        "ninja",
        |_| ninja(theirs),
    );
    let inflate = |_| clone.git(&["grep", "-c", "e", "HEAD", "--", "state"]);
    compare(
        "its floor: git grep of the state",
        5,
        inflate,
        "ninja",
        |_| ninja(theirs),
    );

    let contract = |repo: &Repo| {
        let command = format!("echo {{}} # {}", version.replace(version.get() + 1));
        repo.node(
            "g2-join",
            &["the whole truth of `g2-arm0`".to_owned()],
            &command,
        );
        repo.commit();
    };
    compare(
        "one contract edited",
        5,
        |_| pass_after(&contract, ours),
        "one input",
        |_| pass_after(&input, ours).ms,
    );
}
