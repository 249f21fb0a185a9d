//! Reads `fetch`, and the keys that go with it, under `### Runtime`.
//!
//! These keys were once passed over, so a node that has another way to render keeps that way, with a warning.

use super::diagnostic::{Code, Report};
use super::runtime::entries;
use super::{Fetch, Intent, Timing, words};
use crate::pure::contract::Contract;
use crate::pure::text;
use crate::pure::text::Objection;
use crate::pure::truth::Canonicalizer;
use crate::pure::web::{self, Reading};

const EXAMPLE: &str = "write \"- `fetch`: `https://example.com/page`\"";

pub fn read(
    contract: &Contract,
    intent: &mut Intent,
    canonicalizer: &Canonicalizer,
    report: &mut Report,
) {
    let fetches = entries(contract, "fetch");
    let Some(&(block, url)) = fetches.first() else {
        for key in ["select", "header", "ignore_text"] {
            for (block, _) in entries(contract, key) {
                report.say(
                    block,
                    Code::RUNTIME_UNKNOWN,
                    format!("`{key}` has no effect without `fetch`"),
                    EXAMPLE,
                );
            }
        }
        return;
    };
    let url = url.trim_start_matches('<').trim_end_matches('>');
    if let Some((why, help)) = obstacle(contract, intent, canonicalizer, url) {
        return report.say(
            block,
            Code::RUNTIME_UNKNOWN,
            format!("`fetch` has no effect, since {why}"),
            help,
        );
    }
    let selects = entries(contract, "select");
    for (block, _) in fetches.iter().skip(1).chain(selects.iter().skip(1)) {
        report.say(
            block,
            Code::RUNTIME_INVALID,
            "this key is given twice",
            "give each address a node of its own",
        );
    }
    if let Some((block, select)) = selects.first()
        && let Err(Objection(why)) = web::check_select(select)
    {
        let help = "write a CSS selector such as `main .plans`, or a JSONPath such as `$.items`";
        report.say(block, Code::RUNTIME_INVALID, why, help);
    }
    let select = selects.first().map(|(_, select)| (*select).to_owned());
    let headers = headers(contract, intent, report);
    intent.runtime.fetch = Some(Fetch {
        url: url.to_owned(),
        select,
        headers,
        ignore: ignored(contract, "ignore", Reading::ignore, report),
        ignore_text: ignored(contract, "ignore_text", Reading::ignore_text, report),
        links: counts_links(contract, report),
    });
    intent.runtime.record_changes |= entries(contract, "record").is_empty();
}

/// The values of a key that may be repeated, each of which `check` must take.
fn ignored(
    contract: &Contract,
    key: &str,
    check: fn(&mut Reading, &str) -> Result<(), Objection>,
    report: &mut Report,
) -> Vec<String> {
    let mut values = Vec::new();
    for (block, value) in entries(contract, key) {
        if let Err(Objection(why)) = check(&mut Reading::default(), value) {
            let help = "write \"- `ignore`: `.ads`\" for a part, or \"- `ignore_text`: `Updated .*`\" for a pattern";
            report.say(block, Code::RUNTIME_INVALID, why, help);
        }
        values.push(value.to_owned());
    }
    values
}

fn counts_links(contract: &Contract, report: &mut Report) -> bool {
    let Some(&(block, value)) = entries(contract, "links").first() else {
        return false;
    };
    let value = value.to_lowercase();
    if !["true", "yes", "false", "no"].contains(&&*value) {
        let help = "write \"- `links`: `true`\"";
        report.say(
            block,
            Code::RUNTIME_INVALID,
            "`links` is neither true nor false",
            help,
        );
    }
    ["true", "yes"].contains(&&*value)
}

/// Why the built-in render cannot be this node's, and what to do about it.
fn obstacle(
    contract: &Contract,
    intent: &Intent,
    canonicalizer: &Canonicalizer,
    url: &str,
) -> Option<(String, &'static str)> {
    let split = "fetch in one node, and read its truth in another";
    let foreign = canonicalizer
        .facets
        .iter()
        .find(|facet| !["url", "text", "item", "data"].contains(&facet.key()));
    if url.contains(char::is_whitespace) || web::address(url).is_none() {
        Some((
            "it is not an http or https address with a host in ASCII".to_owned(),
            EXAMPLE,
        ))
    } else if intent.runtime.command.is_some() {
        Some(("the node has a `command`".to_owned(), split))
    } else if contract.blocks("execution").next().is_some() {
        Some(("the node has `### Execution`".to_owned(), split))
    } else if intent.runtime.writes().next().is_some() {
        Some(("the node writes files".to_owned(), split))
    } else {
        foreign.map(|facet| {
            (
                format!(
                    "it gives `text`, `item:<id>` or `data`, and no facet `{}`",
                    facet.name
                ),
                split,
            )
        })
    }
}

fn headers(contract: &Contract, intent: &Intent, report: &mut Report) -> Vec<(String, String)> {
    let is_name = |name: &str| !name.is_empty() && text::is_plain(name, "-_");
    let mut headers = Vec::new();
    for (block, line) in entries(contract, "header") {
        let Some((name, value)) = line.split_once(':').filter(|(name, _)| is_name(name)) else {
            let help = "write \"- `header`: `Authorization: Bearer $TOKEN`\"";
            report.say(
                block,
                Code::RUNTIME_INVALID,
                "`header` is not a name, a colon and a value",
                help,
            );
            continue;
        };
        for variable in web::variables(value) {
            if !intent
                .environment
                .iter()
                .any(|listed| listed.name == variable)
            {
                let help = format!("add \"- `{variable}`\" under `### Environment`");
                report.say(
                    block,
                    Code::RUNTIME_INVALID,
                    format!("the contract does not list `{variable}`"),
                    help,
                );
            }
        }
        headers.push((name.to_owned(), value.trim().to_owned()));
    }
    headers
}

/// A `fetch` or a `follow` that names no period looks once a day, since nothing else would wake it again.
pub fn poll_by_default(intent: &mut Intent) {
    if intent.runtime.is_built_in() && intent.timing == Timing::default() {
        intent.timing.cadence_seconds = Some(24 * 3_600);
    }
}

/// Tells of `fetch` where a contract's English names an address that its agent has no way to read. If the node has no
/// other source, it is held, since the agent could only make its truth up.
pub fn check_addresses(contract: &Contract, intent: &Intent, has_needs: bool, report: &mut Report) {
    const SECTIONS: [&str; 5] = [
        "goal",
        "maintains",
        "continuity",
        "strategies",
        "description",
    ];
    const VERBS: &str = "fetch|fetches|download|downloads|visit|visits|poll|polls|scrape|scrapes|watch|watches|monitor|monitors";
    let has_means = !intent.needs_agent()
        || !intent.tools.is_empty()
        || !intent.skills.is_empty()
        || ["execution", "receives"]
            .iter()
            .any(|it| contract.blocks(it).next().is_some());
    if has_means {
        return;
    }
    let has_source = has_needs
        || !intent.files.is_empty()
        || !intent.logs.is_empty()
        || !intent.routes.is_empty()
        || (intent.gateway && intent.timing == Timing::default())
        || super::timing::is_external(contract);
    let blocks = SECTIONS.iter().flat_map(|name| contract.blocks(name));
    for block in blocks.filter(|block| block.is_prose()) {
        let Some(url) = address_in(&block.text) else {
            continue;
        };
        let code = match has_source {
            false => Code::ADDRESS_UNREAD.holding(),
            true if words::says(&words::tokens(&block.text), VERBS) => Code::ADDRESS_UNREAD,
            true => continue,
        };
        let help = format!(
            "to watch it for nothing, write \"- `fetch`: `{url}`\" under `### Runtime` of a node of its own, and require that node; \
             or let the agent browse, with \"- `web`\" under `### Tools`"
        );
        return report.say(
            block,
            code,
            format!("nothing fetches {url} for this job"),
            help,
        );
    }
}

fn address_in(words: &str) -> Option<&str> {
    let start = words.find("https://").or_else(|| words.find("http://"))?;
    let url = words[start..].split([' ', '\n', '`', '>', ')']).next()?;
    Some(url.trim_end_matches(['.', ',', ':', ';']))
}

/// For a need that no rule could read: the contract to write, if the need holds an address.
pub fn help_for_need(words: &str) -> Option<String> {
    let url = address_in(words)?;
    Some(format!(
        "an address needs a node of its own. Write this as `site.prose.md`, and require \"the whole truth of `site`\":\n\n\
         ---\nname: site\nkind: gateway\n---\n\n### Maintains\n\nWhat the page says.\n\n\
         ### Continuity\n\n- self-driven: every 6h\n\n### Runtime\n\n- `fetch`: `{url}`"
    ))
}
