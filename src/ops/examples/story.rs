//! An example's `story.txt`. Its first line says what the example is. After that:
//!
//! | Line | Means |
//! |---|---|
//! | `$ COMMAND` | a shell line to run in the example; `$CLONE` is a free path for a clone |
//! | `? 1` | the exit status of the command above, if that is not 0 |
//! | `@ 48h ago`, `@ now` | the time of the commands below |
//! | `> COMMAND` | something for the reader to try afterwards |
//! | any other | words to show before the next command |

use crate::pure::compile::parse_duration;

#[derive(Default)]
pub struct Story {
    pub summary: &'static str,
    pub steps: Vec<Step>,
    pub to_try: Vec<&'static str>,
}

#[derive(Default)]
pub struct Step {
    pub words: Vec<&'static str>,
    pub command: &'static str,
    pub exit: i32,
    pub seconds_ago: u64,
}

impl Story {
    pub(super) fn parse(text: &'static str) -> Self {
        let mut lines = text.lines().filter(|line| !line.is_empty());
        let mut story = Self {
            summary: lines.next().unwrap_or_default(),
            ..Self::default()
        };
        let mut words = Vec::new();
        let mut seconds_ago = 0;
        for line in lines {
            match line.split_once(' ') {
                Some(("$", command)) => story.steps.push(Step {
                    words: std::mem::take(&mut words),
                    command,
                    exit: 0,
                    seconds_ago,
                }),
                Some(("?", status))
                    if let Some((step, exit)) = story.steps.last_mut().zip(status.parse().ok()) =>
                {
                    step.exit = exit
                }
                Some(("@", "now")) => seconds_ago = 0,
                Some(("@", time))
                    if let Some(seconds) = time.strip_suffix(" ago").and_then(parse_duration) =>
                {
                    seconds_ago = seconds
                }
                Some((">", command)) => story.to_try.push(command),
                _ => words.push(line),
            }
        }
        story
    }
}
