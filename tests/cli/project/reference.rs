//! `docs/commands.md` is the `--help` of every command.

use crate::room::Room;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test cli reference";
const SHARED: &str = "Options of every command:\n";

/// Adds a command and those below it. Only the first shows the options that all of them share.
fn describe(room: &Room, command: &str, page: &mut String) {
    let help = room.prose(&format!("{command} --help")).ok().stdout;
    let help: String = help
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    let example = help.split_once("\nExample:\n").map(|(_, example)| example);
    assert!(
        example
            .is_some_and(|example| example.contains("git prose") || example.contains("git-prose")),
        "`git prose{command} --help` has no example"
    );

    let mut is_shared = false;
    let shown = help.split_inclusive('\n').filter(|line| {
        is_shared = *line == SHARED || (is_shared && line.starts_with([' ', '\n']));
        command.is_empty() || !is_shared
    });
    page.push_str(&format!(
        "\n## git prose{command}\n\n```text\n{}```\n",
        shown.collect::<String>()
    ));

    let is_list = |part: &&str| match part.lines().next() {
        Some(title) if command.is_empty() => {
            title.ends_with(':') && !["Options:", "Example:"].contains(&title)
        }
        title => title == Some("Commands:"),
    };
    let listed = help.split("\n\n").filter(is_list).flat_map(str::lines);
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| !["", "help"].contains(name))
        .for_each(|name| describe(room, &format!("{command} {name}"), page));
}

#[test]
fn the_command_reference_is_the_help_text() {
    let mut page =
        format!("# Commands\n\nThis page is generated from `--help` by `{REGENERATE}`.\n");
    describe(&Room::new(), "", &mut page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).is_ok_and(|old| old == page),
        "docs/commands.md is stale; run `{REGENERATE}`"
    );
}

/// Otherwise `init` takes a clone of this project for a root, and the built-in prompts for its jobs.
#[test]
fn no_source_file_is_named_like_a_contract() {
    let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))
        .into_iter()
        .flatten();
    let named: Vec<_> = files
        .filter(|file| file.file_name().to_string_lossy().ends_with(".prose.md"))
        .collect();
    assert!(named.is_empty(), "{named:?}");
}
