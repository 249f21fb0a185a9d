//! `man`. git turns `git prose --help` into `man git-prose`, and `cargo install` brings no page.

use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::Cli;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::host::git;
use crate::ops::launch::Launch;

/// Print the manual page, or install it so that `git prose --help` works
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose man --install
  git prose man | man -l -")]
pub struct Args {
    /// Write it to ../share/man/man1 from this program's directory, where man looks if that is on PATH
    #[arg(long)]
    install: bool,
}

pub fn run(args: &Args, ui: &Ui) -> Result {
    let page = page().map_err(git::Error::io("git-prose.1"))?;
    if !args.install {
        ui.raw(&page);
        return Ok(Exit::Ok);
    }
    let program = Launch::current()?.program;
    let dir = program
        .ancestors()
        .nth(2)
        .unwrap_or(Path::new("/"))
        .join("share/man/man1");
    let path = dir.join("git-prose.1");
    if let Err(error) = std::fs::create_dir_all(&dir).and_then(|()| std::fs::write(&path, page)) {
        let error = super::error::Error::from(git::Error::io(path)(error));
        return Err(
            error.hint("save what `git prose man` prints as man1/git-prose.1, in a directory that `manpath` lists")
        );
    }
    ui.data(&serde_json::json!({ "path": path.to_string_lossy() }));
    ui.done(&format!("wrote {}", path.display()));
    Ok(Exit::Ok)
}

/// One page for all commands, since git asks for no other.
fn page() -> std::io::Result<Vec<u8>> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let mut page = Vec::new();
    command.build();
    let man = Man::new(command.clone()).title("GIT-PROSE");
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    page.extend(examples(&command).as_bytes());
    man.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    describe_commands(&command, "git prose", &mut page)?;
    Ok(page)
}

fn describe_commands(parent: &Command, prefix: &str, page: &mut Vec<u8>) -> std::io::Result<()> {
    for command in parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let name = format!("{prefix} {}", command.get_name());
        let hide_common = |arg: Arg| {
            if arg.is_global_set() || arg.get_id() == "help" {
                arg.hide(true)
            } else {
                arg
            }
        };
        let man = Man::new(command.clone().bin_name(&name).mut_args(hide_common));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        page.extend(
            Roff::new()
                .control("SS", [name.as_str()])
                .to_roff()
                .as_bytes(),
        );
        // Here they are paragraphs, not sections of their own.
        for line in sections.split_inclusive(|byte| *byte == b'\n') {
            page.extend(if line.starts_with(b".SH") {
                b".PP\n"
            } else {
                line
            });
        }
        page.extend(examples(command).as_bytes());
        describe_commands(command, &name, page)?;
    }
    Ok(())
}

fn examples(command: &Command) -> String {
    let Some(text) = command.get_after_help() else {
        return String::new();
    };
    Roff::new()
        .control("PP", [])
        .control("nf", [])
        .text([roman(text.to_string())])
        .control("fi", [])
        .to_roff()
}
