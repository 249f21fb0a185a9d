//! Reads a `kind: test` contract.

use crate::pure::compile::{Check, Code, Diagnostic, Place, parse_duration};
use crate::pure::contract::{self, Block, BlockKind, File, Kind, inline};
use crate::pure::truth::{Postcondition, json};

/// What a condition under `### Expects` may read.
pub const VARIABLES: [&str; 4] = ["truth", "rendered", "failed", "now"];

pub struct Case {
    pub name: String,
    /// Relative to the root.
    pub path: String,
    pub subject: Option<String>,
    pub place: Place,
    pub steps: Vec<Step>,
    pub expectations: Vec<Expectation>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Step {
    pub name: String,
    pub fixtures: Vec<Fixture>,
    /// It was written as `- fixture: name`. It stands alone, and its keys may describe it as well as give arguments.
    pub is_scenario: bool,
    /// A scenario's `expected_result`.
    pub expectations: Vec<Expectation>,
}

pub struct Fixture {
    pub key: String,
    pub value: String,
    /// The value is a code span or a block, and so is never one of our words.
    pub is_literal: bool,
    pub place: Place,
}

pub struct Expectation {
    pub condition: Postcondition,
    /// False under `### Expects Not`.
    pub wanted: bool,
    pub line: usize,
}

impl Step {
    fn new(name: String) -> Self {
        Self {
            name,
            fixtures: Vec::new(),
            is_scenario: false,
            expectations: Vec::new(),
        }
    }
}

impl Case {
    /// `None` if the file is no test.
    pub fn read(path: &str, bytes: &[u8]) -> Option<Self> {
        let file = contract::parse(path, bytes);
        let test = file
            .contracts
            .first()
            .filter(|contract| contract.kind == Kind::Test)?;
        let subject_line = file
            .text
            .lines()
            .position(|line| line.starts_with("subject:"))
            .map_or(1, |at| at + 1);
        let mut case = Self {
            name: test.name.clone(),
            path: path.to_owned(),
            subject: test
                .front
                .get("subject")
                .and_then(|subject| subject.as_str())
                .map(str::to_owned),
            place: Place::line(&file, subject_line),
            steps: Vec::new(),
            expectations: Vec::new(),
            diagnostics: Vec::new(),
        };
        if let Some(problem) = &file.problem {
            case.diagnostics.push(Place::line(&file, 1).say(
                path,
                Code::CONTRACT_UNREADABLE,
                problem.to_string(),
                "mend the file",
            ));
        }
        let blocks: Vec<_> = test.blocks("fixtures").collect();
        for (at, block) in blocks.iter().enumerate() {
            match block.kind {
                BlockKind::Heading(4) => case.steps.push(Step::new(inline::name(&block.text))),
                BlockKind::Bullet if block.text.to_lowercase().starts_with("fixture: ") => {
                    case.scenario(&file, block)
                }
                BlockKind::Bullet => case.fixture(&file, block, blocks.get(at + 1).copied()),
                _ => {}
            }
        }
        case.last_step();
        for (section, wanted) in [("expects", true), ("expects not", false)] {
            let has_bullets = test.blocks(section).any(Block::is_bullet);
            let counts = |block: &&Block| {
                if has_bullets {
                    block.is_bullet()
                } else {
                    block.is_prose()
                }
            };
            let fences = test.blocks(section).filter(|block| block.is_code());
            for block in contract::walk(test.blocks(section))
                .filter(counts)
                .chain(fences)
            {
                let Check {
                    mut condition,
                    invalid,
                } = Check::read(block, &VARIABLES);
                condition.id = format!("e{}", case.expectations.len() + 1);
                if let Some(why) = invalid {
                    let help = "write one CEL condition over `truth`, `rendered`, `failed` and `now`, such as `truth.n == 1`";
                    case.diagnostics.push(Place::of(&file, block).say(
                        path,
                        Code::TEST_INVALID,
                        format!("this cannot be checked: {why}"),
                        help,
                    ));
                }
                case.expectations.push(Expectation {
                    condition,
                    wanted,
                    line: block.line,
                });
            }
        }
        Some(case)
    }

    pub fn foresees_failure(&self) -> bool {
        self.expectations.iter().any(|it| {
            it.condition
                .cel
                .as_ref()
                .is_some_and(|source| source.contains("failed"))
        })
    }

    fn last_step(&mut self) -> Option<&mut Step> {
        if self.steps.is_empty() {
            self.steps.push(Step::new("the only step".to_owned()));
        }
        self.steps.last_mut()
    }

    /// Reads `- fixture: name` and the `key: value` lines under it. A deeper line continues a value.
    fn scenario(&mut self, file: &File, block: &Block) {
        let first = &file.text[file.line_span(block.line)];
        let name = first.split_once(':').map_or("", |(_, name)| name.trim());
        let mut step = Step {
            is_scenario: true,
            ..Step::new(name.to_owned())
        };
        for (text, line) in indented(file, block.line).lines().zip(block.line + 1..) {
            let entry = text
                .split_once(':')
                .filter(|(key, _)| crate::pure::script::is_name(key));
            if let Some((key, value)) = entry {
                let value = value.trim().trim_start_matches(['|', '>']).to_owned();
                step.fixtures.push(Fixture {
                    key: key.to_owned(),
                    value,
                    is_literal: false,
                    place: Place::line(file, line),
                });
            } else if let Some(last) = step.fixtures.last_mut() {
                last.value = format!("{} {}", last.value, text.trim()).trim().to_owned();
            }
        }
        for fixture in step
            .fixtures
            .extract_if(.., |fixture| fixture.key.starts_with("expected"))
        {
            let id = format!("e{}", step.expectations.len() + 1);
            let condition = Postcondition {
                id,
                text: format!("{}: {}", fixture.key, fixture.value),
                cel: None,
            };
            step.expectations.push(Expectation {
                condition,
                wanted: true,
                line: fixture.place.line,
            });
        }
        self.steps.push(step);
    }

    fn fixture(&mut self, file: &File, block: &Block, next: Option<&Block>) {
        let place = Place::of(file, block);
        let Some((key, rest)) = block.entry() else {
            let help = "write \"- `KEY`: `VALUE`\", where the key is a file, a node or `wait`";
            return self.diagnostics.push(place.say(
                &self.path,
                Code::TEST_INVALID,
                "this fixture has no key",
                help,
            ));
        };
        let fence = block
            .fence()
            .or(next.filter(|next| next.is_code() && rest.is_empty()));
        let literal = match (inline::leading_code(rest), fence) {
            (Some((code, after)), _) if !after.contains('`') => Some(code.to_owned()),
            _ if file.text[file.line_span(block.line)]
                .trim_end()
                .ends_with(": |") =>
            {
                Some(indented(file, block.line))
            }
            (_, fence) => fence.map(|fence| fence.text.clone()),
        };
        let fixture = Fixture {
            key: key.to_owned(),
            is_literal: literal.is_some(),
            value: literal.unwrap_or(rest.to_owned()),
            place,
        };
        if let Some(step) = self.last_step() {
            step.fixtures.push(fixture);
        }
    }
}

/// The lines under `key: |`, as YAML would take them.
fn indented(file: &File, line: usize) -> String {
    let lines: Vec<_> = file
        .text
        .lines()
        .skip(line)
        .take_while(|line| line.is_empty() || line.starts_with("  "))
        .collect();
    let margin = lines
        .iter()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len())
        .min();
    let lines: Vec<_> = lines
        .iter()
        .map(|line| line.get(margin.unwrap_or(0)..).unwrap_or_default())
        .collect();
    format!("{}\n", lines.join("\n").trim_end())
}

impl Fixture {
    /// JSON if it is, and else text.
    pub fn json(&self) -> serde_json::Value {
        json::parse(self.value.as_bytes()).unwrap_or_else(|_| self.value.as_str().into())
    }

    pub fn seconds(&self) -> Option<i64> {
        parse_duration(&self.value).map(u64::cast_signed)
    }
}
