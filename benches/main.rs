//! Times the binary as whole processes, in generated repositories.
//!
//! `cargo bench --profile dist` runs every scenario, and with `-- quiet` only those named.

mod agent;
mod blocks;
mod catalogues;
mod claims;
mod conversation;
mod docs;
mod edits;
mod events;
mod explain;
mod floor;
mod graph;
mod history;
mod hook;
mod model;
mod ninja;
mod provider;
mod quiet;
mod release;
mod repo;
mod scale;
mod scripts;
mod serve;
mod truth;
mod views;

const SCENARIOS: &[(&str, fn())] = &[
    ("ninja", ninja::run),
    ("release", release::run),
    ("first", provider::first),
    ("growth", provider::growth),
    ("cap", provider::cap),
    ("age", scale::age),
    ("size", scale::size),
    ("quiet", quiet::run),
    ("hook", hook::run),
    ("history", history::run),
    ("claims", claims::run),
    ("agent", agent::run),
    ("conversation", conversation::run),
    ("blocks", blocks::replay),
    ("memory", blocks::edit),
    ("cut", blocks::cut),
    ("catalogue", catalogues::edit),
    ("edits", edits::run),
    ("events", events::run),
    ("truth", truth::run),
    ("explain", explain::run),
    ("scripts", scripts::run),
    ("serve", serve::run),
    ("views", views::large),
    ("docs", docs::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    if let Some(unknown) = wanted
        .iter()
        .find(|name| !SCENARIOS.iter().any(|(known, _)| known == name))
    {
        let known: Vec<_> = SCENARIOS.iter().map(|(name, _)| *name).collect();
        eprintln!(
            "there is no scenario `{unknown}`; there are: {}",
            known.join(", ")
        );
        std::process::exit(2);
    }
    let mut chosen = SCENARIOS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|one| one == name));
    if wanted.len() == 1
        && let Some((name, run)) = chosen.next()
    {
        println!("\n{name}");
        return run();
    }
    // A child's peak memory starts from its parent's, so each scenario gets a new parent.
    for (name, _) in chosen {
        assert!(
            std::process::Command::new(std::env::current_exe().unwrap())
                .arg(name)
                .status()
                .unwrap()
                .success()
        );
    }
}
