//! `git prose -h`, with the commands grouped by what people are doing.

use clap::{Command, CommandFactory};

use super::Cli;

/// A command that is in none of these comes last, under "More".
const GROUPS: [(&str, &str); 6] = [
    ("Start here", "add quote reconcile status examples"),
    ("Review what a model wrote", "review accept reject answer"),
    (
        "See what happened, and what it cost",
        "show why diff log inspect cost plan graph report",
    ),
    (
        "Write jobs of your own",
        "init skill write react lint compile promote run test install upgrade",
    ),
    ("Run unattended", "hooks hook cron serve trigger preflight"),
    ("Put things right", "verify resolve adopt prune"),
];

pub fn grouped() -> Command {
    let command = Cli::command();
    let is_grouped = |name: &&str| {
        GROUPS
            .iter()
            .any(|(_, names)| names.split(' ').any(|it| it == *name))
    };
    let rest: Vec<_> = command
        .get_subcommands()
        .map(Command::get_name)
        .filter(|name| !is_grouped(name))
        .collect();
    let mut lists = String::new();
    for (title, names) in GROUPS.into_iter().chain([("More", &*rest.join(" "))]) {
        let members = names
            .split(' ')
            .filter_map(|name| command.find_subcommand(name))
            .cloned();
        let members = members
            .zip(0..)
            .map(|(member, place)| member.display_order(place));
        let list = Command::new("")
            .subcommands(members)
            .disable_help_subcommand(true)
            .max_term_width(100);
        lists += &format!(
            "{title}:\n{}\n",
            list.help_template("{subcommands}").render_help()
        );
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{lists}Options:\n{{options}}{{after-help}}"
    ))
}
