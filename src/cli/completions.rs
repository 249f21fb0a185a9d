//! `completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use super::error::{Exit, Result};
use super::ui::Ui;

/// git's own completion for bash calls a function of this name, with its variables set. Those for zsh
/// and fish look for `git-prose`'s by themselves, though that of fish 3.6.0 gets the name wrong.
const BASH_FOR_GIT: &str = r#"
_git_prose() {
    local at=${__git_cmd_idx:-1}
    local COMP_WORDS=(git-prose "${words[@]:at+1}") COMP_CWORD=$((cword - at))
    compopt +o nospace 2>/dev/null
    _gitprose git-prose "$cur" "$prev"
}
"#;

/// Print the script that completes `git-prose` and `git prose` in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose completions bash > ~/.local/share/bash-completion/completions/git-prose
  git prose completions zsh > ~/.zfunc/_git-prose        any directory of $fpath
  git prose completions fish > ~/.config/fish/completions/git-prose.fish")]
pub struct Args {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args, ui: &Ui) -> Result {
    let script_for = |name: &str| {
        let mut script = Vec::new();
        clap_complete::generate(args.shell, &mut Cli::command(), name, &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    let script = match args.shell {
        // With a hyphen in the program's name, clap's script for bash completes nothing after a command.
        Shell::Bash => script_for("gitprose").replace(" gitprose\n", " git-prose\n") + BASH_FOR_GIT,
        _ => script_for("git-prose"),
    };
    ui.raw(script.as_bytes());
    Ok(Exit::Ok)
}
