//! The rows of the `ninja` scenario, with the binary that `RELEASED` names in ninja's place.

use crate::graph;
use crate::repo::{Repo, Timed, binaries, compare, time};

struct Side {
    binary: String,
    plain: Repo,
    beside: Repo,
}

pub fn run() {
    let [released, ours] = &binaries()[..] else {
        return println!("  set RELEASED to the path of an earlier binary");
    };
    let sizes = std::env::var("NODES").unwrap_or("100 1000 10000".to_owned());
    for nodes in sizes.split(' ') {
        println!(" {nodes} nodes");
        at(nodes.parse().unwrap(), [&ours.path, &released.path]);
    }
}

/// `WORKSPACES` puts the workspaces of both in one place.
fn pass(binary: &str, repo: &Repo) -> Timed {
    let place = std::env::var_os("WORKSPACES").map(|dir| ("TMPDIR", dir));
    time(repo.command(binary).args(["reconcile", "-j2"]).envs(place))
}

fn at(nodes: usize, binaries: [&String; 2]) {
    let [mut ours, mut theirs] = binaries.map(|binary| Side {
        binary: binary.clone(),
        plain: Repo::new(),
        beside: Repo::new(),
    });
    let mut row = |what: &str, runs: usize, run: &dyn Fn(&mut Side, usize) -> Timed| {
        compare(
            what,
            runs,
            |at| run(&mut ours, at),
            "released",
            |at| run(&mut theirs, at).ms,
        );
    };
    let cold_runs = if nodes > 1000 { 1 } else { 5 };
    row("cold pass", cold_runs, &|side, _| {
        side.plain = graph::generate(nodes).flushed();
        pass(&side.binary, &side.plain)
    });
    row("cold pass with prose.to", cold_runs, &|side, _| {
        side.beside = graph::generate(nodes).flushed();
        side.beside.git(&["config", "prose.to", "prose"]);
        pass(&side.binary, &side.beside)
    });
    row("quiet pass", 21, &|side, at| {
        if at == 0 {
            side.plain.settle();
            side.beside.settle();
        }
        pass(&side.binary, &side.plain)
    });
    row("pass after an unrelated commit", 11, &|side, at| {
        side.plain.write("notes.txt", at.to_string());
        side.plain.commit();
        pass(&side.binary, &side.plain)
    });
    let after_input = |binary: &str, repo: &Repo, at: usize| {
        graph::set_input(repo, 1, at + 1);
        repo.commit();
        pass(binary, repo)
    };
    row("one input changed, ten renders", 11, &|side, at| {
        after_input(&side.binary, &side.plain, at)
    });
    row("one input changed with prose.to", 11, &|side, at| {
        after_input(&side.binary, &side.beside, at)
    });
    row("quiet pass in a fresh shallow clone", 5, &|side, _| {
        pass(
            &side.binary,
            &side.plain.clone_as("clone", &["--depth=1"]).flushed(),
        )
    });
    row("one contract edited", 5, &|side, at| {
        let need = ["the whole truth of `g2-arm0`".to_owned()];
        side.plain
            .node("g2-join", &need, &format!("echo {{}} # {at}"));
        side.plain.commit();
        pass(&side.binary, &side.plain)
    });
}
