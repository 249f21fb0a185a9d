//! Reads `### Continuity` and `### Schedule`. A time that is named and cannot be followed holds the job.

use serde::{Deserialize, Serialize};

use super::calendar::{self, Reading, Setting};
use super::diagnostic::{Code, Report};
use super::fields::Fields;
use super::pace::{self, Pace, Proviso};
use super::words::{self, Token, follows, phrase, says};
use super::{Intent, Schedule, schedule};
use crate::pure::contract::{self, Block, Contract};
use crate::pure::id::Instant;

const HOW: &str = "write \"every 6h\", or under `### Schedule` \"every weekday at 09:00 Europe/Paris\" or `0 9 * * 1-5`";
/// 2024-01-01, from which a cron line is tried.
const SOME_DAY: i64 = 1_704_067_200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub cadence_seconds: Option<u64>,
    pub schedules: Vec<Schedule>,
}

impl Timing {
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let cadence = self.cadence_seconds.map(|seconds| {
            format!(
                "every {:#}",
                jiff::SignedDuration::from_secs(seconds.cast_signed())
            )
        });
        cadence.into_iter().chain(
            self.schedules
                .iter()
                .map(|schedule| format!("at `{}` in {}", schedule.cron, schedule.zone)),
        )
    }
}

const EXTERNAL: &str = "external|externally|event";

pub(super) fn is_external(contract: &Contract) -> bool {
    contract
        .blocks("continuity")
        .filter(|block| block.is_prose())
        .any(|block| is_driven(&all_words(block), EXTERNAL))
}

/// The words of a block and of those under it.
fn all_words(top: &Block) -> Vec<Token> {
    let blocks = contract::walk([top]).filter(|block| block.is_prose());
    blocks
        .flat_map(|block| {
            words::tokens(&block.text)
                .into_iter()
                .chain([Token::mark(".")])
        })
        .collect()
}

/// Whether the words say "self-driven" or the like, for one of these sources.
fn is_driven(words: &[Token], sources: &str) -> bool {
    let tokens = words::cut_negations(words).0;
    (0..tokens.len()).any(|at| {
        let text = tokens[at].text.to_lowercase();
        let source = text
            .strip_suffix("-driven")
            .or(phrase(&tokens, at + 1, "driven").then_some(&text));
        source.is_some_and(|source| sources.split('|').any(|it| it == source))
            && !phrase(&tokens, at + 1, ": ; .")
    })
}

/// Gives the intent its `timing` and its `paces`.
pub(super) fn read(contract: &Contract, fields: &Fields, intent: &mut Intent, report: &mut Report) {
    let mut reader = Reader {
        fields,
        report,
        timing: Timing::default(),
        paces: Vec::new(),
        lines: Vec::new(),
        monthly: Vec::new(),
        shared_zone: None,
        frequent: None,
    };
    let self_driven = reader.continuity(contract);
    reader.schedule_section(contract);
    reader.settle();
    let Reader {
        timing,
        paces,
        frequent,
        report,
        ..
    } = reader;
    let is_told = report
        .diagnostics
        .iter()
        .any(|found| found.holds && Code::TIMING_UNREADABLE.is(found));
    if let Some(block) = self_driven.filter(|_| timing == Timing::default() && !is_told) {
        report.provisional = true;
        report.say(
            block,
            Code::TIMING_UNREADABLE,
            "the node is self-driven, but no period can be read here",
            HOW,
        );
    }
    if let Some(block) = frequent.filter(|_| !intent.runtime.record_changes) {
        let help =
            "add \"- `record`: changes\" under `### Runtime` to commit only when something moves";
        report.say(
            block,
            Code::RECORD_SUGGESTED,
            "a period under an hour makes many commits",
            help,
        );
    }
    intent.timing = timing;
    intent.paces = paces;
}

struct Reader<'a, 'b, 'c> {
    fields: &'a Fields,
    report: &'a mut Report<'b>,
    timing: Timing,
    /// Every period that was read.
    paces: Vec<Pace>,
    lines: Vec<Line<'c>>,
    /// Those that stand for a period of a month or more, and so give way to a shorter one.
    monthly: Vec<Line<'c>>,
    /// The zone of the lines that name none.
    shared_zone: Option<Zone>,
    /// The first block with a period under an hour.
    frequent: Option<&'c Block>,
}

/// A cron line whose zone is not settled yet.
struct Line<'c> {
    block: &'c Block,
    cron: String,
    zone: Option<Zone>,
}

#[derive(Clone)]
enum Zone {
    Named(String),
    Local,
    Unknown(String),
}

impl<'c> Reader<'_, '_, 'c> {
    /// Returns the first block that says "self-driven" and so owes a period.
    fn continuity(&mut self, contract: &'c Contract) -> Option<&'c Block> {
        let mut self_driven = None;
        for block in contract
            .blocks("continuity")
            .filter(|block| block.is_prose())
        {
            let tokens = all_words(block);
            let is_own = is_driven(&tokens, "self");
            if is_own
                && !tokens
                    .iter()
                    .any(|token| token.text.contains("valid_until"))
            {
                self_driven.get_or_insert(block);
            }
            // In "input-driven: the feed updates hourly", the period is another's.
            if is_own || !(is_driven(&tokens, "input") || is_driven(&tokens, EXTERNAL)) {
                let setting = if is_own {
                    Setting::SelfDriven
                } else {
                    Setting::Prose
                };
                if !self.line(block, &block.text, &tokens, setting) && says(&tokens, "timezone :") {
                    self.shared_zone = zone(&tokens);
                }
            }
        }
        self_driven
    }

    fn schedule_section(&mut self, contract: &'c Contract) {
        let blocks: Vec<_> = contract::walk(contract.blocks("schedule"))
            .filter(|it| it.is_prose() || it.is_code())
            .collect();
        let has_list = blocks.iter().any(|it| it.is_bullet() || it.is_code());
        for block in blocks {
            let texts: Vec<_> = if block.is_code() {
                block.text.lines().collect()
            } else {
                vec![&block.text]
            };
            let is_introduction = has_list && !block.is_bullet() && !block.is_code();
            for text in texts
                .into_iter()
                .filter(|text| !text.trim().is_empty() && !text.starts_with('#'))
            {
                let tokens = words::tokens(text);
                let setting = if is_introduction {
                    Setting::Prose
                } else {
                    Setting::Schedule
                };
                if self.line(block, text, &tokens, setting) {
                    continue;
                }
                match zone(&tokens) {
                    Some(zone) if !says(&tokens, "every|at") => self.shared_zone = Some(zone),
                    _ if is_introduction || says(&tokens, "none") || text.ends_with(':') => {}
                    _ if text.contains(|c: char| c.is_ascii_digit() || c == '@') => {
                        self.hold(block, "no schedule can be read here".to_owned());
                    }
                    _ => {
                        self.report.provisional = true;
                        self.report.say(
                            block,
                            Code::TIMING_UNREADABLE,
                            "this line names no time, so it never fires",
                            HOW,
                        );
                    }
                }
            }
        }
    }

    /// Reads every sentence of a line. False if none of them names a time.
    fn line(&mut self, block: &'c Block, text: &str, tokens: &[Token], setting: Setting) -> bool {
        let crons = cron_lines(text);
        if !crons.is_empty() {
            self.lines.extend(crons.into_iter().map(|cron| Line {
                block,
                cron,
                zone: zone(tokens),
            }));
            return true;
        }
        let mut sentences: Vec<Vec<Token>> = Vec::new();
        for sentence in words::split(tokens, ".") {
            match sentences.last_mut() {
                Some(last) if calendar::is_exception(sentence) => last.extend_from_slice(sentence),
                _ => sentences.push(sentence.to_vec()),
            }
        }
        let mut names_a_time = false;
        for (place, sentence) in sentences.iter().enumerate() {
            let setting = if place == 0 { setting } else { Setting::Prose };
            for clause in calendar::clauses(sentence) {
                let reading = calendar::read(&clause, setting);
                names_a_time |= !matches!(reading, Reading::Nothing);
                self.clause(
                    block,
                    reading,
                    pace::proviso(&clause, self.fields),
                    zone(&clause).or_else(|| zone(tokens)),
                );
            }
        }
        names_a_time
    }

    fn clause(&mut self, block: &'c Block, reading: Reading, proviso: Proviso, zone: Option<Zone>) {
        let line = |cron| Line {
            block,
            cron,
            zone: zone.clone(),
        };
        let how = "write a period and one condition, as in \"hourly while `truth.open > 0`, otherwise weekly\"";
        match (reading, proviso) {
            (Reading::Nothing, _) => {}
            (Reading::Unclear(why), _) => {
                self.hold(block, format!("this timing cannot be followed: {why}"))
            }
            (_, Proviso::Unclear(field)) => {
                let message =
                    format!("this timing depends on `{field}` in a way that cannot be followed");
                self.report
                    .say(block, Code::TIMING_UNREADABLE.holding(), message, how);
            }
            (Reading::Period(seconds), proviso) => {
                let when = if let Proviso::OnTruth(condition) = proviso {
                    Some(condition)
                } else {
                    None
                };
                self.paces.push(Pace { seconds, when });
                self.frequent = self.frequent.or((seconds < 3_600).then_some(block));
            }
            (_, Proviso::OnTruth(_)) => {
                let message = "only a period such as \"every 30 days\" can depend on the truth, and this is a schedule";
                self.report
                    .say(block, Code::TIMING_UNREADABLE.holding(), message, how);
            }
            (Reading::Months(cron), Proviso::None) => self.monthly.push(line(cron)),
            (Reading::Crons(crons), Proviso::None) => {
                self.lines.extend(crons.into_iter().map(line))
            }
        }
    }

    /// Makes one timing of all that was read.
    fn settle(&mut self) {
        if self.paces.iter().all(|pace| pace.when.is_some()) && self.lines.is_empty() {
            self.lines.append(&mut self.monthly);
        }
        for Line { block, cron, zone } in std::mem::take(&mut self.lines) {
            let zone = zone.or(self.shared_zone.clone());
            let local = matches!(zone, Some(Zone::Local));
            let zone = match zone {
                Some(Zone::Unknown(name)) => {
                    self.hold(block, format!("`{name}` is not an IANA time zone"));
                    continue;
                }
                Some(Zone::Named(name)) => name,
                _ => "UTC".to_owned(),
            };
            let is_first_local = local && !self.timing.schedules.iter().any(|it| it.local);
            if is_first_local {
                let message =
                    "\"local time\" is fixed to the zone of the machine that first compiles it";
                self.report.say(
                    block,
                    Code::SCHEDULE_LOCAL,
                    message,
                    "name the zone, such as `Europe/Paris` or `UTC`",
                );
            }
            self.schedule(block, Schedule { cron, zone, local });
        }
        self.timing.cadence_seconds = self.paces.iter().map(|pace| pace.seconds).min();
        if self.paces.iter().all(|pace| pace.when.is_none()) {
            self.paces.clear();
            // With "weekly" in one place and "on Mondays" in another, the job runs on Mondays alone.
            self.timing
                .cadence_seconds
                .take_if(|period| self.timing.schedules.iter().any(|it| keeps_up(it, *period)));
        }
    }

    fn schedule(&mut self, block: &'c Block, schedule: Schedule) {
        if let Err(error) = schedule::cron(&schedule.cron) {
            return self.hold(
                block,
                format!("`{}` is not a five-field cron line: {error}", schedule.cron),
            );
        }
        let Some(first) = schedule.next(Instant::from_unix(SOME_DAY)) else {
            let help = "the fields are minute, hour, day of the month, month and day of the week";
            return self.report.say(
                block,
                Code::SCHEDULE_NEVER,
                format!("`{}` never fires", schedule.cron),
                help,
            );
        };
        let often = schedule
            .next(first)
            .is_some_and(|second| second < first.plus(3_600));
        self.frequent = self.frequent.or(often.then_some(block));
        if !self.timing.schedules.contains(&schedule) {
            self.timing.schedules.push(schedule);
        }
    }

    fn hold(&mut self, block: &Block, message: String) {
        self.report
            .say(block, Code::TIMING_UNREADABLE.holding(), message, HOW);
    }
}

/// Whether a schedule fires at least once in each period of a day or more. Daylight saving may add an hour.
fn keeps_up(schedule: &Schedule, period: u64) -> bool {
    let period = period.cast_signed();
    let firings = std::iter::successors(schedule.next(Instant::from_unix(SOME_DAY)), |at| {
        schedule.next(*at)
    });
    let firings: Vec<_> = firings.take(60).map(Instant::unix).collect();
    let spans_a_week = firings
        .last()
        .is_some_and(|last| last - firings[0] >= 7 * Instant::DAY);
    period >= Instant::DAY
        && spans_a_week
        && firings
            .windows(2)
            .all(|pair| pair[1] - pair[0] <= period + 3_600)
}

/// Runs of five or more words that look like cron fields, and nicknames such as `@daily`.
fn cron_lines(text: &str) -> Vec<String> {
    let is_name = |part: &str| {
        "sun mon tue wed thu fri sat jan feb mar apr may jun jul aug sep oct nov dec l"
            .split(' ')
            .any(|it| part.eq_ignore_ascii_case(it))
    };
    let is_field = |word: &&str| {
        word.split(|c: char| c.is_ascii_digit() || "*/,-?#".contains(c))
            .all(|part| part.is_empty() || is_name(part))
    };
    let nicknames = [
        ("@hourly", "0 * * * *"),
        ("@daily", "0 0 * * *"),
        ("@weekly", "0 0 * * 0"),
        ("@monthly", "0 0 1 * *"),
        ("@yearly", "0 0 1 1 *"),
    ];
    let mut lines = Vec::new();
    for part in text.replace("\\*", "*").split(['`', '"', '\'', '(', ')']) {
        let words: Vec<_> = part
            .split_whitespace()
            .map(|word| word.trim_end_matches([',', '.', ';']))
            .collect();
        let runs = words.split(|word| matches!(*word, "" | "-") || !is_field(word));
        let is_line = |run: &&[&str]| {
            run.len() >= 5 && run[0].starts_with(|c: char| c == '*' || c.is_ascii_digit())
        };
        lines.extend(runs.filter(is_line).map(|run| run.join(" ")));
        lines.extend(
            nicknames
                .iter()
                .filter(|(name, _)| words.contains(name))
                .map(|(_, line)| line.to_string()),
        );
    }
    lines
}

fn zone(tokens: &[Token]) -> Option<Zone> {
    let labelled = |at: usize| {
        follows(tokens, at, ":")
            && at >= 2
            && ["timezone", "zone", "tz"].contains(&&*tokens[at - 2].text.to_lowercase())
    };
    (0..tokens.len()).find_map(|at| {
        let text = &tokens[at].text;
        let capital = text.starts_with(|c: char| c.is_ascii_uppercase());
        let known = || {
            schedule::zone(text).and_then(|zone| Some(Zone::Named(zone.iana_name()?.to_owned())))
        };
        let short = "PT|PST|PDT|MT|MST|MDT|CT|CST|CDT|ET|EST|EDT|BST|CET|CEST|IST|JST|AEST";
        if phrase(tokens, at, "local time")
            || tokens[at].is("local") && (labelled(at) || at + 1 == tokens.len())
        {
            Some(Zone::Local)
        } else if tokens[at].is("utc|gmt") {
            Some(Zone::Named("UTC".to_owned()))
        } else if labelled(at) || text.starts_with(char::is_alphabetic) && text.contains('/') {
            let meant = labelled(at)
                || capital
                    && text
                        .rsplit('/')
                        .next()
                        .is_some_and(|city| city.contains(char::is_lowercase));
            known().or_else(|| meant.then(|| Zone::Unknown(text.clone())))
        } else {
            let meant = tokens[at].is(short)
                || text.starts_with("UTC")
                || tokens[at].is("pacific|eastern|central")
                || at > 0 && phrase(tokens, at + 1, "time");
            (capital && meant).then(|| Zone::Unknown(text.clone()))
        }
    })
}
