//! Runs `prose.notify`. It is the user's own command, so it has their variables and is not confined.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::Scratch;
use super::process::{End, Process};
use crate::host::settings::{Settings, WITHIN};
use crate::pure::text::{self, Objection};

const DEADLINE: Duration = Duration::from_secs(60);

/// The message reaches the shell line on standard input only.
pub fn notify(line: &str, message: &str, dir: &Path, settings: &Settings) -> Result<(), Objection> {
    let scratch = Scratch::new().map_err(|error| format!("could not start: {error}"))?;
    let mut command = Command::new("sh");
    command
        .args(["-c", line])
        .current_dir(dir)
        .envs(&settings.env)
        .env(WITHIN, &settings.within);
    let process = Process {
        command,
        input: Some(message),
        time: DEADLINE,
        scratch: &scratch,
        sandbox: None,
    };
    let ran = process.run();
    let how = match ran.end {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => format!("exited with {code}"),
        End::Signalled(signal) => format!("was ended by signal {signal}"),
        End::TimedOut => format!("took more than {} seconds", DEADLINE.as_secs()),
        End::Interrupted => "was interrupted".to_owned(),
        End::NotStarted(why) => format!("could not start: {why}"),
    };
    let said = text::one_line(&text::tail(&ran.stderr, 300));
    if said.is_empty() {
        Err(how.into())
    } else {
        Err(format!("{how} ({said})").into())
    }
}
