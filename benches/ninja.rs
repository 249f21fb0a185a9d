//! The same graph under ninja, with two jobs each. Where ninja wrote something, its time includes committing that.

use crate::graph::{self, ARMS};
use crate::repo::{Repo, Timed, compare, measure, time};

pub fn run() {
    let sizes = std::env::var("NODES").unwrap_or("100 1000 10000".to_owned());
    sizes.split(' ').for_each(|nodes| at(nodes.parse().unwrap()));
}

fn for_ninja(nodes: usize) -> Repo {
    let (repo, mut build) = (Repo::new(), "rule cat\n  command = cat $first > $out\n".to_owned());
    for group in 0..nodes / 10 {
        graph::set_input(&repo, group, 0);
        let mut edge = |name: &str, inputs: &[String]| {
            let output = format!("out/g{group}-{name}.json");
            build += &format!("build {output}: cat {}\n  first = {}\n", inputs.join(" "), inputs[0]);
            output
        };
        let source = [edge("source", &[format!("in/{group}.json")])];
        let arms: Vec<_> = (0..ARMS).map(|arm| edge(&format!("arm{arm}"), &source)).collect();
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
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let cold = |_| {
        ours.push(graph::generate(nodes).flushed());
        pass(&ours[ours.len() - 1])
    };
    compare("cold pass", if nodes > 1000 { 1 } else { 5 }, cold, "ninja", |_| {
        theirs.push(for_ninja(nodes).flushed());
        ninja(&theirs[theirs.len() - 1]) + theirs[theirs.len() - 1].commit()
    });
    let (ours, theirs) = (&ours[0], &theirs[0]);
    [ours, theirs].into_iter().for_each(Repo::settle);
    compare("quiet pass", 21, |_| pass(ours), "ninja", |_| ninja(theirs));

    let after = |repo: &Repo, edit: &dyn Fn(&Repo)| {
        edit(repo);
        repo.commit();
    };
    let unrelated = |repo: &Repo, run: usize| after(repo, &|repo| repo.write("notes.txt", run.to_string()));
    compare(
        "pass after an unrelated commit",
        11,
        |run| {
            unrelated(ours, run);
            pass(ours)
        },
        "ninja",
        |run| {
            unrelated(theirs, run);
            ninja(theirs)
        },
    );
    let input = |repo: &Repo, run: usize| after(repo, &|repo| graph::set_input(repo, 1, run + 1));
    compare(
        "one input changed, ten renders",
        11,
        |run| {
            input(ours, run);
            pass(ours)
        },
        "ninja",
        |run| {
            input(theirs, run);
            ninja(theirs) + theirs.commit()
        },
    );
    let fresh = |_| pass(&ours.clone_as("clone", &["--depth=1"]));
    compare("quiet pass in a fresh shallow clone", if nodes > 1000 { 1 } else { 5 }, fresh, "ninja", |_| ninja(theirs));
    measure("one contract edited, one render", 5, |run| {
        after(ours, &|repo| {
            repo.node("g2-join", &["the whole truth of `g2-arm0`".to_owned()], &format!("echo {{}} # {run}"))
        });
        pass(ours)
    });
}
