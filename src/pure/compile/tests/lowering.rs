//! Materiality, postconditions, timing and `### Runtime`.

use super::*;
use crate::pure::id::Instant;

fn under(section: &str) -> impl Fn(&str) -> Intent {
    move |text| intent(&format!("### {section}\n\n{text}"))
}

#[test]
fn materiality_is_lowered_only_where_it_is_plain() {
    let rows = [
        (
            "Immaterial: `a`, `b.c`. The `d` counts.",
            "a:Immaterial b.c:Immaterial",
        ),
        (
            "`a` and `b` are immaterial; `c` is the point.",
            "a:Immaterial b:Immaterial",
        ),
        (
            "**Immaterial** (noise):\n\n- `a`: the time\n- `b`",
            "a:Immaterial b:Immaterial",
        ),
        (
            "Material: `a`, `b` (unordered).",
            "a:Material b:Material b:Unordered",
        ),
        (
            "#### f\n\n`a` is unordered. The order of `b` is immaterial.",
            "f/a:Unordered f/b:Unordered",
        ),
        (
            "Immaterial: `a`, the order of `b`.",
            "a:Immaterial b:Unordered",
        ),
        (
            "`a` ignores case and ignores white space.",
            "a:IgnoreCase a:IgnoreWhiteSpace",
        ),
        ("`a` is keyed by `id`.", "a:KeyedBy(\"id\")"),
        (
            "`a` is keyed by `b` and `c`. Each row of `d` is keyed by `id`.",
            "",
        ),
        ("`a` is rounded to 0.01.", "a:RoundTo(0.01)"),
        ("`a` is not immaterial. `b` is not unordered.", ""),
        ("`a` is rounded to 2 decimal places.", ""),
        (
            "Immaterial: `a` and request ids.",
            "a:Immaterial materiality_english",
        ),
        ("Immaterial: everything except `a`.", "materiality_english"),
        (
            "Immaterial: the wording of `a` and `b`.",
            "materiality_english",
        ),
        (
            "`a` is immaterial unless it is late.",
            "materiality_english",
        ),
        ("Material: `a` and the headline.", "materiality_english"),
        (
            "Material: `a`.\n\n#### f\n\nMaterial: the gist.",
            "a:Material f/f:Material materiality_english",
        ),
    ];
    table(&rows, under("Maintains"), |intent| {
        let facets = intent
            .canonicalizer
            .facets
            .iter()
            .map(|facet| (format!("{}/", facet.name), &facet.rules));
        let scopes = [(String::new(), &intent.canonicalizer.rules)]
            .into_iter()
            .chain(facets);
        scopes
            .flat_map(|(at, rules)| {
                rules
                    .iter()
                    .map(move |it| format!("{at}{}:{:?}", it.field, it.effect))
            })
            .collect()
    });
}

#[test]
fn a_postcondition_is_cel_or_attested_and_never_falls_back() {
    let rows = [
        (
            "Postconditions:\n- Some: `size(truth.a) > 0`\n- It reads well.",
            "size(truth.a) > 0 attested",
        ),
        (
            "- postcondition: `truth.a.all(x, x in inputs.b)`",
            "truth.a.all(x, x in inputs.b)",
        ),
        (
            "#### f\n\n**Postconditions** (checked):\n\n- Fine: `truth.ok`",
            "truth.ok",
        ),
        (
            "### Postconditions\n\n- `truth.json` lists `truth.items` with `a == b`",
            "attested postcondition_unchecked",
        ),
        (
            "#### Postconditions\n\n- Fine:\n  ```cel\n  has(truth.a)\n  ```",
            "has(truth.a)",
        ),
        (
            "### Postconditions\n\n- `truth.a > 0` and `truth.b > 0`",
            "(truth.a > 0) && (truth.b > 0)",
        ),
        (
            "### Postconditions\n\n- `truth.a > 0` or `truth.b > 0`",
            "attested postcondition_invalid",
        ),
        (
            "### Postconditions\n\n- `size(truth.a > 0`",
            "attested postcondition_invalid",
        ),
        (
            "### Postconditions\n\n- `truth.a > limit`",
            "attested postcondition_invalid",
        ),
        (
            "### Postconditions\n\n- `len(truth.a) > 0`",
            "attested postcondition_invalid",
        ),
    ];
    table(&rows, under("Maintains"), |intent| {
        intent
            .postconditions
            .iter()
            .map(|it| it.cel.clone().unwrap_or("attested".into()))
            .collect()
    });
}

fn timing(intent: &Intent) -> Vec<String> {
    let schedules = intent
        .timing
        .schedules
        .iter()
        .map(|it| format!("{} {}", it.cron, it.zone));
    let events = intent.fed_by_events.then(|| "events".to_owned());
    intent
        .timing
        .cadence_seconds
        .iter()
        .map(u64::to_string)
        .chain(schedules)
        .chain(events)
        .collect()
}

#[test]
fn cadences() {
    let rows = [
        ("- self-driven: every 6h", "21600"),
        ("- self-driven: every `1h30m`", "5400"),
        ("- self-driven: every 15 minutes", "900 record_suggested"),
        (
            "- self-driven: at least weekly\n- self-driven: daily",
            "86400",
        ),
        ("Hourly.", "3600"),
        ("- input-driven: the feed moves hourly", ""),
        ("It is not external-driven.", ""),
        ("### CONTINUITY: external-driven", "events"),
        (
            "- self-driven: when the weekly report is old",
            "timing_unreadable",
        ),
        ("- self-driven: twice daily", "43200"),
    ];
    table(&rows, under("Continuity"), timing);
}

#[test]
fn schedules() {
    let rows = [
        (
            "- `0 9 * * 1-5` in `America/New_York`",
            "0 9 * * 1-5 America/New_York",
        ),
        (
            "- cron: 0 9 * * *\n- timezone: Europe/Paris",
            "0 9 * * * Europe/Paris",
        ),
        ("- Every weekday at 09:00.", "0 9 * * 1-5 UTC"),
        (
            "- Mondays and Thursdays at 5:30 pm Europe/Oslo",
            "30 17 * * 1,4 Europe/Oslo",
        ),
        (
            "- daily at noon local time",
            "0 12 * * * Asia/Tokyo schedule_local",
        ),
        ("- every 2 hours", "7200"),
        ("- the first Monday at 09:00", "timing_unreadable"),
        ("- every day at 09:00 PST", "timing_unreadable"),
        ("- `0 9 * * *` in `Europe/Pariss`", "timing_unreadable"),
        ("- `61 9 * * *`", "timing_unreadable"),
        ("- `0 0 30 2 *`", "schedule_never"),
    ];
    table(&rows, under("Schedule"), timing);
}

#[test]
fn daylight_saving_neither_skips_nor_repeats_a_firing() {
    let at = |text: &str| format!("2026-{text}:00Z").parse::<Instant>().unwrap();
    for (cron, now, latest, next) in [
        ("30 2 * * *", "03-08T06:59", "03-07T07:30", "03-08T07:00"),
        ("30 2 * * *", "03-08T07:00", "03-08T07:00", "03-09T06:30"),
        ("30 1 * * *", "11-01T05:10", "10-31T05:30", "11-01T05:30"),
        ("30 1 * * *", "11-01T06:10", "11-01T05:30", "11-02T06:30"),
        ("30 1 * * *", "11-01T06:40", "11-01T05:30", "11-02T06:30"),
    ] {
        let schedule = Schedule {
            cron: cron.into(),
            zone: "America/New_York".into(),
            local: false,
        };
        assert_eq!(
            (schedule.latest(at(now)), schedule.next(at(now))),
            (Some(at(latest)), Some(at(next))),
            "{now}"
        );
    }
}

#[test]
fn runtime_keys() {
    let rows = [
        (
            "- `command`: `sh a.sh` does it\n- timeout: 2 minutes",
            "sh a.sh 120",
        ),
        ("- command: ls *.a  *.b", "ls *.a  *.b"),
        ("- **command**:\n  ```sh\n  a\n  b\n  ```", "a\nb"),
        (
            "- model: `small` is enough\n- record: changes\n- persist: project",
            "small changes",
        ),
        ("- timeout: soon", "runtime_invalid"),
        ("- record: never", "runtime_invalid"),
        ("- command:", "runtime_invalid"),
        ("- comand: `a`", "runtime_unknown"),
    ];
    table(&rows, under("Runtime"), |Intent { runtime, .. }| {
        let (timeout, record) = (
            runtime.timeout_seconds.map(|it| it.to_string()),
            runtime.record_changes,
        );
        [
            runtime.command.clone(),
            timeout,
            runtime.model.clone(),
            record.then(|| "changes".into()),
        ]
        .into_iter()
        .flatten()
        .collect()
    });
}

#[test]
fn requirements_are_optional_when_they_say_so() {
    let rows = [(
        "- `A`, `B`: keys\n- C: (optional) more\n- D\n- `E`: not optional",
        "A:false B:false C:true D:false E:false",
    )];
    table(&rows, under("Environment"), |it| {
        it.environment
            .iter()
            .map(|it| format!("{}:{}", it.name, it.optional))
            .collect()
    });
}

#[test]
fn every_word_that_could_be_a_file_is_named() {
    let found = shell::named_files(
        r#"./x.sh "my file" -f a//y.awk <in.txt --config=a.toml;b|c; sh -c 'cat "d e"' $V/f ../g /h"#,
    );
    for file in [
        "x.sh", "my file", "a/y.awk", "in.txt", "a.toml", "b", "c", "d e",
    ] {
        assert!(
            found.iter().any(|it| it == file),
            "{file} is not in {found:?}"
        );
    }
    assert!(
        !found.iter().any(|it| it.starts_with(['-', '$', '/', '.'])),
        "{found:?}"
    );
}

#[test]
fn durations() {
    for (text, seconds) in [
        ("90s", 90),
        ("25h", 90_000),
        ("15 Minutes", 900),
        ("1h30m", 5_400),
        ("1.5 days", 129_600),
    ] {
        assert_eq!(parse_duration(text), Some(seconds));
    }
    for text in ["", "5", "0s", "-1h", "1 month", "99999999999999999999w"] {
        assert_eq!(parse_duration(text), None, "{text}");
    }
}
