//! Periods, days and times of day as people write them, read one clause at a time.

use super::parse_duration;
use super::words::{self, Token, follows, phrase, says};

const DAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];
const MONTHS: &str =
    "january|february|march|april|may|june|july|august|september|october|november|december";
const HOUR: u64 = 3_600;
const DAY: u64 = 24 * HOUR;
const WEEK: u64 = 7 * DAY;

/// When one clause says that a job is due.
pub enum Reading {
    /// It names no time.
    Nothing,
    /// A number of seconds.
    Period(u64),
    /// "Monthly" or longer with no day named, as a cron line.
    Months(String),
    Crons(Vec<String>),
    /// It names a time that cannot be followed, for this reason.
    Unclear(&'static str),
}

/// How sure it is that a clause is about timing.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// It is the first sentence of a line under `### Schedule`, so each day that it names counts.
    Schedule,
    /// Its bullet says "self-driven".
    SelfDriven,
    Prose,
}

/// Splits a sentence so that each part has one period, or one list of days with its times.
pub fn clauses(sentence: &[Token]) -> Vec<Vec<Token>> {
    let sentence = without_asides(sentence);
    let mut clauses: Vec<Vec<Token>> = Vec::new();
    for piece in sentence.chunk_by(|_, next| !next.is(",|;|—|and|but|then|or|so|because")) {
        match clauses.last_mut() {
            Some(last) if goes_on(last, piece) => last.extend_from_slice(piece),
            _ => clauses.push(piece.to_vec()),
        }
    }
    clauses
}

fn goes_on(clause: &[Token], piece: &[Token]) -> bool {
    if is_exception(piece) {
        return true;
    }
    let clause = words::cut_negations(clause).0;
    let affirmed = words::cut_negations(piece).0;
    let has_period =
        |tokens: &[Token]| shortest_period(tokens).is_some() || months(tokens).is_some();
    let has_days = |tokens: &[Token]| !days(tokens, Setting::Schedule).is_empty();
    let is_complete = has_days(&clause) && !times(&clause).is_empty();
    let starts_anew = piece[0].is(";|so|because")
        || (has_period(&affirmed) && (has_period(&clause) || is_complete))
        || (has_days(&affirmed) && !times(&affirmed).is_empty() && is_complete);
    !starts_anew
}

/// Whether the words only take days away, as in "never on Sundays".
pub fn is_exception(tokens: &[Token]) -> bool {
    let affirmed = words::cut_negations(tokens).0;
    !excepted_days(tokens).is_empty()
        && shortest_period(&affirmed).is_none()
        && days(&affirmed, Setting::Schedule).is_empty()
}

/// Words in brackets stay only if they go on with the timing, as in "weekly (on Mondays)".
fn without_asides(sentence: &[Token]) -> Vec<Token> {
    let mut kept = Vec::new();
    let mut at = 0;
    while let Some(token) = sentence.get(at) {
        if !token.is("(") {
            kept.push(token.clone());
            at += 1;
            continue;
        }
        let end = words::after_brackets(sentence, at);
        let inside: Vec<_> = sentence[at..end]
            .iter()
            .filter(|it| !it.is("(|)"))
            .cloned()
            .collect();
        let leads =
            |first: &Token| first.is("on|at|while|when|until|unless|if|except|not|never|only");
        if inside
            .first()
            .is_some_and(|first| day(&first.text).is_some())
        {
            kept.extend(words::tokens("on"));
            kept.extend(inside);
        } else if inside.first().is_some_and(leads) {
            kept.extend(inside);
        } else if shortest_period(&inside).is_some() {
            kept.push(Token::mark(","));
            kept.extend(inside);
        }
        at = end;
    }
    kept
}

pub fn read(clause: &[Token], setting: Setting) -> Reading {
    let tokens = words::cut_negations(clause).0;
    let period = shortest_period(&tokens);
    // In "so that it is ready on Monday", the day says why and not when.
    if clause.first().is_some_and(|first| first.is("so|because")) {
        return period.map_or(Reading::Nothing, Reading::Period);
    }
    let mut named = days(&tokens, setting);
    let excepted = excepted_days(clause);
    if let Some(field) = months(&tokens).filter(|_| period.is_none_or(|period| period > WEEK)) {
        return in_months(&tokens, field);
    }
    if named.is_empty() && !excepted.is_empty() && (period.is_some() || !times(&tokens).is_empty())
    {
        named = (0..7).collect();
    }
    named.retain(|day| !excepted.contains(day));
    match period {
        None if named.is_empty() => without_period(&tokens, setting),
        _ if !named.is_empty() && skips_weeks(&tokens, period) => {
            Reading::Unclear("it names days, but only some of them count")
        }
        Some(period) if period < DAY => within_a_day(&tokens, period, &named),
        Some(period) if named.is_empty() => on_no_day(&tokens, period),
        _ => at_times(&tokens, &format!("* * {}", day_field(&named))),
    }
}

fn skips_weeks(tokens: &[Token], period: Option<u64>) -> bool {
    let picks = |at: usize| {
        follows(
            tokens,
            at,
            "first|second|third|fourth|last|other|alternate|alternating|1st|2nd|3rd|4th",
        ) && !days(&tokens[at..=at], Setting::Schedule).is_empty()
    };
    period.is_some_and(|period| period > WEEK)
        || says(tokens, "biweekly")
        || (0..tokens.len()).any(picks)
}

fn without_period(tokens: &[Token], setting: Setting) -> Reading {
    const UNITS: &str = "seconds|minutes|hours|days|weeks|months|years";
    let counts = |at: usize| {
        let next = tokens.get(at + 1).map_or("", |next| &next.text);
        let is_number = next.starts_with(|c: char| c.is_ascii_digit())
            && (at + 2..at + 4).all(|at| !is_event(tokens, at));
        tokens[at].is("every")
            && (is_number || (at + 2..at + 5).any(|at| phrase(tokens, at, UNITS)))
    };
    if says(tokens, "every|each morning|afternoon|evening|night") {
        at_times(tokens, "* * *")
    } else if setting == Setting::Prose {
        Reading::Nothing
    } else if !times(tokens).is_empty() || (setting == Setting::Schedule && has_bare_hour(tokens)) {
        Reading::Unclear("it names a time of day, and no days")
    } else if (0..tokens.len()).any(counts)
        || says(
            tokens,
            "biweekly|bimonthly|semiweekly|semi-weekly|bi-weekly",
        )
    {
        Reading::Unclear("its period is not a plain length of time")
    } else {
        Reading::Nothing
    }
}

/// In "every 10 events", the number counts no time.
fn is_event(tokens: &[Token], at: usize) -> bool {
    phrase(
        tokens,
        at,
        "events|changes|commits|messages|items|deliveries|renders|cycles|runs",
    )
}

fn on_no_day(tokens: &[Token], period: u64) -> Reading {
    let has_time = !times(tokens).is_empty() || has_bare_hour(tokens);
    let has_part_of_day = says(tokens, "in the morning|afternoon|evening");
    if period == DAY && (has_time || has_part_of_day) {
        at_times(tokens, "* * *")
    } else if has_time {
        Reading::Unclear("it names a time of day, and no days")
    } else if period >= WEEK && tokens.iter().any(|token| day(&token.text).is_some()) {
        Reading::Unclear("it names a day, and does not say that the job runs on it")
    } else {
        Reading::Period(period)
    }
}

/// A period under a day, perhaps only on some days or between two hours.
fn within_a_day(tokens: &[Token], period: u64, named: &[usize]) -> Reading {
    let listed = times(tokens);
    let window = (0..tokens.len()).find_map(|at| window(tokens, at));
    if !listed.is_empty() {
        return match listed.len() as u64 * period == DAY {
            true => at_times(tokens, &format!("* * {}", day_field(named))),
            false => Reading::Unclear("it has both a period under a day and a time of day"),
        };
    } else if named.is_empty() && window.is_none() {
        return Reading::Period(period);
    }
    let is_in_minutes = period < HOUR && period.is_multiple_of(60) && HOUR.is_multiple_of(period);
    let is_in_hours = period.is_multiple_of(HOUR) && DAY.is_multiple_of(period);
    let hours = match window {
        None => "*".to_owned(),
        Some([(from, 0), (to, 0)]) if from < to => {
            format!("{from}-{}", to - u8::from(is_in_minutes))
        }
        Some(_) => {
            return Reading::Unclear("its hours do not run from one full hour to a later one");
        }
    };
    let start = match period {
        HOUR => format!("0 {hours}"),
        _ if is_in_minutes => format!("*/{} {hours}", period / 60),
        _ if is_in_hours => format!("0 {hours}/{}", period / HOUR),
        _ => return Reading::Unclear("its period does not divide an hour or a day"),
    };
    Reading::Crons(vec![format!("{start} * * {}", day_field(named))])
}

/// "9am-5pm", "between 9am and 5pm", or "from 09:00 to 17:00".
fn window(tokens: &[Token], at: usize) -> Option<[(u8, u8); 2]> {
    if let Some((from, to)) = tokens[at].text.split_once('-') {
        return Some([time(&words::tokens(from), 0)?, time(&words::tokens(to), 0)?]);
    } else if !tokens[at].is("between|from") {
        return None;
    }
    let link = (at + 2..at + 5).find(|at| phrase(tokens, *at, "and|to|until|—"))?;
    Some([time(tokens, at + 1)?, time(tokens, link + 1)?])
}

fn in_months(tokens: &[Token], months: String) -> Reading {
    let weekday = (0..tokens.len()).find_map(|at| Some((at, day(&tokens[at].text)?)));
    let dates: Vec<_> = (0..tokens.len())
        .filter_map(|at| date(tokens, at))
        .collect();
    if months != "*" && says(tokens, MONTHS) {
        return Reading::Unclear("it names a month, which only a cron line can");
    }
    let is_vague = says(
        tokens,
        "twice|times|end|middle|mid-month|weekday|business|working",
    ) && !says(tokens, "end of");
    let rest = match weekday {
        _ if is_vague || says(tokens, "weekday|business|working") => None,
        Some((at, day)) => match at
            .checked_sub(1)
            .and_then(|before| ordinal(&tokens[before]))
        {
            _ if follows(tokens, at, "last") => Some(format!("* {months} {day}#L")),
            Some(week @ 1..=4) => Some(format!("* {months} {day}#{week}")),
            _ => None,
        },
        None if says(tokens, "last day") || says(tokens, "end of") => Some(format!("L {months} *")),
        None if dates.iter().any(|date| !(1..=28).contains(date)) => None,
        None if dates.is_empty() && times(tokens).is_empty() && !has_bare_hour(tokens) => {
            return Reading::Months(format!("0 0 1 {months} *"));
        }
        None if dates.is_empty() => Some(format!("1 {months} *")),
        None => Some(format!("{} {months} *", joined(&dates))),
    };
    match rest {
        Some(rest) => at_times(tokens, &rest),
        None => Reading::Unclear("it does not name a day that every such month has"),
    }
}

/// The month field of a cron line, for "monthly", "every quarter", "once a year" or "every 6 months".
fn months(tokens: &[Token]) -> Option<String> {
    let count = |at: usize| {
        let is_counted = follows(tokens, at, "every|each|per")
            || follows(tokens, at, "once|twice|times a")
            || follows(tokens, at, "of the|a");
        let is_adverb = !follows(tokens, at, "the|a|an|its|each|every|this|'s|of|most|than");
        let lengths = [
            ("month", "monthly", 1),
            ("quarter", "quarterly", 3),
            ("year", "yearly|annually", 12),
        ];
        let is_named = |(noun, adverb, _): &(&str, &str, usize)| {
            // "Of the month" says when only after a day, as in "the first Monday of the month".
            let is_owned = follows(tokens, at, "of the|a")
                && !says(&tokens[..at], "first|second|third|fourth|last|end|on");
            (is_counted && !is_owned && tokens[at].is(noun)) || (is_adverb && tokens[at].is(adverb))
        };
        if tokens[at].is("every") && phrase(tokens, at + 2, "month|months") {
            return amount(&tokens[at + 1])
                .filter(|count| *count > 0 && 12_usize.is_multiple_of(*count));
        }
        lengths
            .into_iter()
            .find(is_named)
            .map(|(_, _, count)| count)
    };
    Some(match (0..tokens.len()).filter_map(count).min()? {
        1 => "*".to_owned(),
        count => joined(&Vec::from_iter((1..=12).step_by(count))),
    })
}

/// A day of the month: "the 15th", or "day 15".
fn date(tokens: &[Token], at: usize) -> Option<usize> {
    let numbered = words::number(&tokens[at]).filter(|_| follows(tokens, at, "day"));
    numbered.or_else(|| ordinal(&tokens[at]))
}

fn ordinal(token: &Token) -> Option<usize> {
    let word = ["first", "second", "third", "fourth"]
        .iter()
        .position(|word| token.is(word));
    let digits = || {
        ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|ending| token.text.strip_suffix(ending)?.parse().ok())
    };
    word.map(|at| at + 1).or_else(digits)
}

/// A cron line for each time of day. `rest` is their last three fields.
fn at_times(tokens: &[Token], rest: &str) -> Reading {
    if has_bare_hour(tokens) {
        return Reading::Unclear("an hour needs minutes, `am` or `pm`");
    }
    let mut listed = times(tokens);
    if listed.is_empty()
        && (0..tokens.len()).any(|at| time(tokens, at).is_some() || window(tokens, at).is_some())
    {
        return Reading::Unclear(
            "it names a time of day, and does not say that the job runs at it",
        );
    } else if listed.is_empty() {
        let parts = [
            ("morning|mornings", 6),
            ("afternoon|afternoons", 12),
            ("evening|evenings", 18),
            ("night|nights", 21),
        ];
        listed.extend(
            parts
                .iter()
                .filter(|(words, _)| says(tokens, words))
                .map(|(_, hour)| (*hour, 0)),
        );
    }
    if listed.is_empty() {
        listed.push((0, 0));
    }
    Reading::Crons(
        listed
            .iter()
            .map(|(hour, minute)| format!("{minute} {hour} {rest}"))
            .collect(),
    )
}

/// The shortest period that the words give, in seconds.
fn shortest_period(tokens: &[Token]) -> Option<u64> {
    (0..tokens.len()).filter_map(|at| period(tokens, at)).min()
}

/// The period that the words at `at` give.
pub fn period(tokens: &[Token], at: usize) -> Option<u64> {
    let repeats = match at.checked_sub(2) {
        _ if follows(tokens, at, "twice") => Some((2, at - 1)),
        Some(before) if follows(tokens, at, "times") => {
            Some((amount(&tokens[before])?.max(1), before))
        }
        _ => None,
    };
    let (count, start) = repeats.unwrap_or((1, at));
    if ["at most", "than", "at most once", "than once"]
        .iter()
        .any(|words| follows(tokens, start, words))
    {
        return None;
    }
    if repeats.is_some() && tokens[at].is("a|an|per") {
        return Some((unit(tokens.get(at + 1)?)? / count as u64).max(1));
    }
    Some((whole_period(tokens, at)? / count as u64).max(1))
}

fn whole_period(tokens: &[Token], at: usize) -> Option<u64> {
    if let Some(code) = tokens[at].text.strip_prefix("every ") {
        return parse_duration(code);
    }
    let adverbs = [
        ("hourly", HOUR),
        ("daily|nightly", DAY),
        ("weekly", WEEK),
        ("fortnightly", 2 * WEEK),
    ];
    if let Some((_, seconds)) = adverbs.iter().find(|(words, _)| tokens[at].is(words)) {
        // In "the weekly report" it says what, not when.
        return (!follows(tokens, at, "the|a|an|its|each|every|this|'s|of")).then_some(*seconds);
    }
    let start = match () {
        _ if phrase(tokens, at, "once a|an|per") => at + 2,
        _ if tokens[at].is("every") => at + 1,
        _ if tokens[at].is("each") && !follows(tokens, at, "for|of") => {
            return unit(tokens.get(at + 1)?);
        }
        _ => return None,
    };
    if phrase(tokens, start, "half hour")
        || phrase(tokens, start, "half an hour")
        || phrase(tokens, start, "half-hour")
    {
        return Some(HOUR / 2);
    }
    let digits =
        |token: &Token| amount(token).map_or(token.text.clone(), |number| number.to_string());
    let words: Vec<_> = tokens.get(start..)?.iter().take(5).map(digits).collect();
    let written = (1..=words.len())
        .rev()
        .find_map(|length| parse_duration(&words[..length].join(" ")));
    written.or_else(|| unit(tokens.get(start)?))
}

fn unit(token: &Token) -> Option<u64> {
    let units = [
        ("minute", 60),
        ("hour", HOUR),
        ("day", DAY),
        ("week", WEEK),
        ("fortnight", 2 * WEEK),
    ];
    units
        .iter()
        .find(|(word, _)| token.is(word))
        .map(|(_, seconds)| *seconds)
}

fn amount(token: &Token) -> Option<usize> {
    let larger = [
        ("other", 2),
        ("fifteen", 15),
        ("twenty", 20),
        ("twenty-four", 24),
        ("thirty", 30),
        ("sixty", 60),
    ];
    words::number(token).or_else(|| {
        larger
            .iter()
            .find(|(word, _)| token.is(word))
            .map(|(_, number)| *number)
    })
}

fn day(text: &str) -> Option<usize> {
    let text = text.to_lowercase();
    DAYS.iter()
        .position(|day| text.trim_end_matches('s') == *day || text == day[..3])
}

/// The days of the week that the words name as times to run, from 0 for Sunday, in order.
fn days(tokens: &[Token], setting: Setting) -> Vec<usize> {
    let mut found: Vec<usize> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        // In "the Monday report" it says what, not when.
        let is_led = setting == Setting::Schedule
            || at == 0
            || follows(tokens, at, "every|each|on|per|from|other|:|,|;")
            || follows(tokens, at, "once a")
            || (!found.is_empty() && follows(tokens, at, "and|or|to|through|—|&"))
            || (token.text.ends_with('s') && !follows(tokens, at, "the"))
            || phrase(tokens, at + 1, "at");
        if !is_led || token.is_code() {
            continue;
        }
        let range = token
            .text
            .split_once('-')
            .and_then(|(from, to)| day(from).zip(day(to)));
        let until = found
            .last()
            .copied()
            .zip(day(&token.text))
            .filter(|_| follows(tokens, at, "to|through|—"));
        let is_business = phrase(tokens, at, "business|working day")
            || (phrase(tokens, at, "business|working days") && follows(tokens, at, "on"));
        if let Some((from, to)) = range.or(until) {
            found.extend((from..=if to < from { to + 7 } else { to }).map(|day| day % 7));
        } else if token.is("weekday|weekdays|workday|workdays") || is_business {
            found.extend(1..=5);
        } else if token.is("weekend|weekends") {
            found.extend([0, 6]);
        } else {
            found.extend(token.text.split('/').filter_map(day));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The days after "except", "not" or "never".
fn excepted_days(clause: &[Token]) -> Vec<usize> {
    let Some(start) = clause.iter().position(Token::negates) else {
        return Vec::new();
    };
    let denied = words::cut_negations(&clause[start..]).1;
    if says(&denied, "only|just|later|than|stale|miss") {
        Vec::new()
    } else {
        days(&denied, Setting::Schedule)
    }
}

fn day_field(days: &[usize]) -> String {
    match days {
        [] | [0, 1, 2, 3, 4, 5, 6] => "*".to_owned(),
        [1, 2, 3, 4, 5] => "1-5".to_owned(),
        _ => joined(days),
    }
}

fn joined(numbers: &[usize]) -> String {
    numbers
        .iter()
        .map(usize::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

/// The times after "at", or straight after a day or "daily".
fn times(tokens: &[Token]) -> Vec<(u8, u8)> {
    let mut found = Vec::new();
    for at in 1..tokens.len() {
        let before = &tokens[at - 1];
        let is_led = before.is("at|by|around|daily|weekdays")
            || !days(&tokens[at - 1..at], Setting::Schedule).is_empty()
            || (follows(tokens, at, "every|each day|weekday"))
            || (before.is("and|,") && (!found.is_empty() || !says(&tokens[..at], "between")));
        found.extend(time(tokens, at).filter(|_| is_led));
    }
    found
}

/// Whether it says "at 9", which could be either half of the day.
fn has_bare_hour(tokens: &[Token]) -> bool {
    let is_hour = |at: usize| {
        tokens[at].text.starts_with(|c: char| c.is_ascii_digit()) && time(tokens, at).is_none()
    };
    (0..tokens.len()).any(|at| follows(tokens, at, "at") && is_hour(at))
}

/// `09:00`, `9am`, `5:30 pm`, noon or midnight.
fn time(tokens: &[Token], at: usize) -> Option<(u8, u8)> {
    let suffix = tokens
        .get(at + 1)
        .filter(|next| next.is("am|pm|a.m|p.m"))
        .map_or("", |next| &next.text);
    let text = format!("{}{}", tokens.get(at)?.text, suffix.replace('.', "")).to_lowercase();
    let text = text.replace("noon", "12:00").replace("midnight", "00:00");
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(name, hours)| Some((text.strip_suffix(name)?, hours)));
    let clock = half.map_or(&*text, |(clock, _)| clock);
    let (hour, minute) = clock.split_once(':').or(half.map(|_| (clock, "0")))?;
    let hour: u8 = hour.parse().ok()?;
    let minute: u8 = minute.parse().ok()?;
    let hour = half.map_or(Some(hour), |(_, hours)| {
        (1..=12).contains(&hour).then_some(hour % 12 + hours)
    })?;
    (hour < 24 && minute < 60).then_some((hour, minute))
}
