use super::*;

/// Closes `v1.1.0`, which has the commit `old` and lacks `new`. An entry is from the commit that its text starts with.
fn released(text: &str) -> String {
    let mut changelog = Document::new(text);
    let mut traced = trace(&[], &changelog, &changelog, &[], &[]);
    for entry in &mut traced {
        entry.commits = vec![entry.text[..3].to_owned()];
    }
    let release = Release {
        tag: "v1.1.0",
        version: "1.1.0",
        date: jiff::civil::date(2026, 3, 2),
        lacks: &|commit| commit == "new",
        changelog: Document::new(""),
        is_latest: false,
    };
    close(&mut changelog, &mut traced, &release);
    changelog.to_string()
}

#[test]
fn a_release_is_headed_in_the_style_of_the_file() {
    for (before, after) in [
        (
            "# Log\n\n## Unreleased\n\n- old\n- new\n",
            "# Log\n\n## Unreleased\n\n- new\n\n## 1.1.0 - 2026-03-02\n\n- old\n",
        ),
        (
            "## [Unreleased]\n\n### Added\n\n- new\n- old a\n  more\n\n### Fixed\n\n- old b\n\n## [1.0.0] - 2025-01-01\n\n- x\n\n\
             [Unreleased]: https://x.example/compare/v1.0.0...HEAD\n",
            "## [Unreleased]\n\n### Added\n\n- new\n\n## [1.1.0] - 2026-03-02\n\n### Added\n\n- old a\n  more\n\n### Fixed\n\n- old b\n\n\
             ## [1.0.0] - 2025-01-01\n\n- x\n\n[Unreleased]: https://x.example/compare/v1.1.0...HEAD\n\
             [1.1.0]: https://x.example/compare/v1.0.0...v1.1.0\n",
        ),
        (
            "Version 1.1.0\n-------------\n\nUnreleased\n\n-   old\n-   new\n\nVersion 1.0\n-----------\n\nReleased 2025-01-01\n",
            "Unreleased\n----------\n\n-   new\n\nVersion 1.1.0\n-------------\n\nReleased 2026-03-02\n\n-   old\n\n\
             Version 1.0\n-----------\n\nReleased 2025-01-01\n",
        ),
        (
            "\u{feff}# Upcoming release\r\n\r\n* old\r\n\r\n# v1.0.0 (6th December, 2024) Otter\r\n",
            "\u{feff}# Upcoming release\r\n\r\n# v1.1.0 (2nd March, 2026)\r\n\r\n* old\r\n\r\n# v1.0.0 (6th December, 2024) Otter\r\n",
        ),
        (
            "## Unreleased\n\n- old\n\n## [1.0.0](https://x.example/compare/v0.9.0...v1.0.0) (Jan 05, 2025)\n",
            "## Unreleased\n\n## [1.1.0](https://x.example/compare/v1.0.0...v1.1.0) (Mar 02, 2026)\n\n- old\n\n\
             ## [1.0.0](https://x.example/compare/v0.9.0...v1.0.0) (Jan 05, 2025)\n",
        ),
        (
            "## 1.1.0 (unreleased)\n\n- old\n\n```\n## 0.1\n```\n\n## 1.0.0\n",
            "## 1.1.0\n\n- old\n\n```\n## 0.1\n```\n\n## 1.0.0\n",
        ),
        (
            "# tea (development version)\n\n* old\n\n# tea 1.0.0\n",
            "# tea (development version)\n\n# tea 1.1.0\n\n* old\n\n# tea 1.0.0\n",
        ),
        (
            "## 1.1.0-wip\n\n- old\n\n## 1.0.0 \"Otter\" - 31.01.2025\n",
            "## 1.1.0 - 02.03.2026\n\n- old\n\n## 1.0.0 \"Otter\" - 31.01.2025\n",
        ),
        (
            "## 1.1.0 (TBD)\n\n- old\n\n## 1.0.0 - Sea Otter (2025-01-31)\n",
            "## 1.1.0 (2026-03-02)\n\n- old\n\n## 1.0.0 - Sea Otter (2025-01-31)\n",
        ),
        (
            "## [Unreleased](https://x.example/v1.0.0...HEAD)\n\n- old\n\n## 1.0.0\n",
            "## [Unreleased](https://x.example/v1.1.0...HEAD)\n\n## 1.1.0\n\n- old\n\n## 1.0.0\n",
        ),
        (
            "## vNext\n\n<!-- Add to\n- these\n-->\n\n- old\n\n## 1.0.0\n",
            "## vNext\n\n<!-- Add to\n- these\n-->\n\n## 1.1.0\n\n- old\n\n## 1.0.0\n",
        ),
    ] {
        assert_eq!(released(before), after);
    }
}

#[test]
fn the_unreleased_section_opens_above_the_first_release_that_readers_see() {
    for (above, heading, release) in [
        ("", "#", "# tea 1.0.0\n\n* First\n"),
        ("", "#", "# tea 1.0.0\n\n## Fixes\n\n# tea 0.9.0\n"),
        ("# Changes in tea 1.0\n\n", "##", "## 1.0.1\n"),
        ("---\ntitle: Log\nversion: 1.0\n---\n\n", "##", "## 1.0.0\n"),
        (
            "<!--\n## Unreleased\n\n## 0.0.0\n-->\n\n",
            "##",
            "## 1.0.0\n",
        ),
    ] {
        let mut changelog = Document::new(&format!("{above}{release}"));
        changelog.open();
        let opened = format!("{above}{heading} Unreleased\n\n{release}");
        assert_eq!(changelog.to_string(), opened);
    }
}

#[test]
fn only_the_releases_of_this_changelog_count() {
    let tags = ["v1.0.0", "cli-v2.0.0", "v1.1.0-rc.1", "nightly", "v2"];
    let versions = |text: &str, dir: &str| {
        let releases = Releases::of(&Document::new(text), dir, &tags);
        tags.map(|tag| releases.version(tag).unwrap_or("-"))
            .join(" ")
    };
    assert_eq!(versions("", ""), "1.0.0 - - - -");
    assert_eq!(versions("## 2.0\n", ""), "- 2.0.0 - - -");
    assert_eq!(versions("", "crates/cli"), "- 2.0.0 - - -");
    assert_eq!(versions("## 0.9.0-rc.1\n", ""), "1.0.0 - 1.1.0-rc.1 - -");
}

#[test]
fn an_entry_keeps_its_commits_when_it_is_reworded() {
    let given = Document::new("## Unreleased\n\n- Quite other words.\n");
    let written =
        Document::new("## Unreleased\n\n- Quite other words.\n- Boils tea.\n- Whistles.\n");
    let entry = |text: &str, commits: &[&str]| Traced {
        text: text.to_owned(),
        commits: commits.iter().map(ToString::to_string).collect(),
    };
    let commits = ["bbbbbbbb".to_owned(), "aaaaaaaa".to_owned()];
    let said = [entry("- Boils tea", &["aaaaaaa"])];
    assert_eq!(
        trace(
            &[entry("Warms.", &["c"])],
            &given,
            &written,
            &commits,
            &said
        ),
        [
            entry("Quite other words.", &["c"]),
            entry("Boils tea.", &["aaaaaaaa"]),
            entry("Whistles.", &["bbbbbbbb", "aaaaaaaa"])
        ]
    );
}

#[test]
fn a_waiting_entry_does_not_follow_a_heading_that_is_renamed() {
    let base = "## Unreleased\n\n- a\n\n## 1.0\n";
    let waiting = "## Unreleased\n\n- a\n- b\n\n## 1.0\n";
    let closed = "## Unreleased\n\n## 1.1\n\n- a\n- b\n\n## 1.0\n";
    for by_person in [
        "## 1.1 (Otter)\n\n- a\n\n## 1.0\n",
        "## Unreleased\n\n## 1.1 (Otter)\n\n- a\n\n## 1.0\n",
    ] {
        assert_eq!(
            carry(base, by_person, waiting).unwrap(),
            "## Unreleased\n\n- b\n\n## 1.1 (Otter)\n\n- a\n\n## 1.0\n"
        );
        let merged = carry(base, by_person, closed).unwrap();
        assert!(
            merged.ends_with("## 1.1 (Otter)\n\n- a\n- b\n\n## 1.0\n"),
            "{merged}"
        );
    }
}

#[test]
fn no_text_loses_a_word_when_a_release_is_closed() {
    let pieces = [
        "## Unreleased\n",
        "## 1.0\n",
        "### Fixed\n",
        "- old one\n",
        "- new two\n",
        "  more\n",
        "\n",
        "\n",
        "```\n",
        "---\n",
        "~~~\n",
        "Version 2.0\n",
        "Unreleased\n",
        "old words\n",
        "[a]: b\n",
        "**Label**\n",
        "é\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let text: String = (0..random.usize(..12))
            .filter_map(|_| random.choice(pieces))
            .collect();
        let mut changelog = Document::new(&text);
        assert_eq!(changelog.to_string(), text);
        let release = Release {
            tag: "v3.0",
            version: "3.0",
            date: jiff::civil::date(2026, 3, 2),
            lacks: &|_| false,
            changelog: Document::new(""),
            is_latest: true,
        };
        changelog.open();
        close(&mut changelog, &mut Vec::new(), &release);
        let closed = changelog.to_string();
        let unchanged = carry(&text, &text, &text);
        assert_eq!(unchanged.as_ref(), Some(&text));
        carry(&text, &format!("## 4.0\n{text}"), &closed);
        // An underlined paragraph is a group's title, which both sections may have.
        let paragraphs = |text: &str| text.matches("old words").count();
        assert!(paragraphs(&closed) >= paragraphs(&text), "{text:?}");
        for words in ["old one", "new two", "more"] {
            assert_eq!(
                closed.matches(words).count(),
                text.matches(words).count(),
                "{text:?}\n{closed:?}"
            );
        }
    }
}
