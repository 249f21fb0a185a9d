//! Reads text in git's config syntax that is not part of the repository's configuration.

use gix::config::File;
use gix::config::file::Metadata;
use gix::config::parse::{EventRef, Events};

#[derive(Clone)]
pub struct ConfigLine {
    /// As git spells it, such as `prose.to`, in the letter case of the file.
    pub key: String,
    pub value: String,
}

/// The number of the line that is not in that syntax.
pub struct BadConfigLine(pub usize);

/// Every setting, in order. An `include.path` is a setting like any other, and is not followed.
pub fn config_lines(bytes: &[u8]) -> Result<Vec<ConfigLine>, BadConfigLine> {
    let events =
        Events::from_bytes(bytes, None).map_err(|error| BadConfigLine(error.line_number()))?;
    // gix passes over a setting that is above the first section, where git refuses it.
    let mut number = 1;
    for event in events.frontmatter() {
        match event {
            EventRef::Newline(ends) => number += ends.iter().filter(|byte| **byte == b'\n').count(),
            EventRef::SectionValueName(_) => return Err(BadConfigLine(number)),
            _ => {}
        }
    }
    let file = File::from_parse_events_no_includes(events, Metadata::api());
    let mut lines = Vec::new();
    for section in file.sections() {
        let header = section.header();
        let prefix = match header.subsection_name() {
            Some(subsection) => format!("{}.{subsection}", header.name()),
            None => header.name().to_string(),
        };
        for (name, value) in section.body() {
            lines.push(ConfigLine {
                key: format!("{prefix}.{name}"),
                value: value.to_string(),
            });
        }
    }
    Ok(lines)
}
