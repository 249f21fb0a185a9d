//! Lengths of time as people write them.

/// Seconds in `90s`, `25h`, `15 minutes`, `1h30m` or `1.5 days`. Months vary, so they are not read.
pub fn parse_duration(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let mut rest = text.trim();
    let mut total = 0.0;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (name, after) = after.split_at(
            after
                .find(|c: char| !c.is_ascii_alphabetic())
                .unwrap_or(after.len()),
        );
        total += number.parse::<f64>().ok()? * f64::from(unit(name)?);
        rest = after
            .trim_start_matches([' ', ','])
            .trim_start_matches("and ");
    }
    // A century keeps every sum of an instant and a duration far from overflow.
    (1.0..=100.0 * 366.0 * 86_400.0)
        .contains(&total)
        .then_some(total.round() as u64)
}

fn unit(name: &str) -> Option<u32> {
    Some(match name {
        "s" | "sec" | "secs" | "second" | "seconds" => 1,
        "m" | "min" | "mins" | "minute" | "minutes" => 60,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600,
        "d" | "day" | "days" => 86_400,
        "w" | "wk" | "week" | "weeks" => 604_800,
        _ => return None,
    })
}
