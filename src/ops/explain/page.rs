//! The HTML report. All of it is in the markup, and its script only filters and opens.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::cost::day;
use super::draw::FILLS;
use super::{By, Diff, Overview, Spend, Sum, Summary, svg};
use crate::host::git::Oid;
use crate::local::{self, Context};
use crate::pass::Result;
use crate::pure::compile::Intent;
use crate::pure::id::NodeDir;
use crate::pure::text::{self, markup};
use crate::store::{NodeFiles, Snapshot};

/// These keep the page of a thousand nodes to a few megabytes.
const MAX_TRUTH_CHARS: usize = 10_000;
const MAX_RECEIPTS: usize = 10;
const MAX_INSTANCES: usize = 50;
const MAX_DIFFS: usize = 3;
const MAX_COMMITS: usize = 200;
const MAX_BARS: i64 = 60;

const CAUSES: [(&str, &str); 3] = [
    ("external", "files and events"),
    ("input", "producers and contracts"),
    ("self", "the clock"),
];

/// For each node, newest first: a commit, and the node's directory before and after it.
type Changes = HashMap<NodeDir, Vec<(Oid, Option<Oid>, Option<Oid>)>>;

pub fn page(context: &Context) -> Result<String> {
    let overview = Overview::of(context)?;
    let store = context.snapshot()?;
    local::load_standings(&store)?;
    let spend = Spend::read(context, &store, None)?;
    let changes = recent_changes(&store)?;
    let total = spend.total();
    let sums = spend.by(By::Node).into_iter().collect::<HashMap<_, _>>();
    let top = context.repo.top();
    let title = markup(&top.file_name().unwrap_or_default().to_string_lossy());

    let mut tiles = String::new();
    for (state, _) in FILLS {
        let count = overview
            .nodes
            .iter()
            .filter(|node| node.state == state)
            .count();
        tiles += &format!(
            "<li class=\"{}\"><b>{count}</b> {state}</li>",
            if count > 0 { state } else { "" }
        );
    }
    let figures = [
        (total.tokens.fresh, "fresh tokens"),
        (total.tokens.reused, "reused"),
        (total.renders, "renders"),
        (total.moved_nothing, "moved nothing"),
    ];
    tiles.extend(
        figures.map(|(number, what)| format!("<li><b>{}</b> {what}</li>", grouped(number))),
    );
    tiles += &format!("<li><b>{}</b> spent</li>", markup(&total.usd.to_string()));
    let mut notes: String = overview
        .problems
        .iter()
        .map(|problem| format!("<p class=\"note failed\">{}</p>", markup(problem)))
        .collect();
    for it in spend.noisy(&overview.graph) {
        let node = markup(it.node.as_str());
        let wakes = markup(&text::list(&it.wakes, 3));
        let line = markup(&it.suggestion);
        notes += &format!(
            "<p class=\"note due\">{node} woke {wakes} {} times through one field. If it does not matter, add <code>{line}</code></p>",
            it.renders
        );
    }
    let mut nodes = String::new();
    for (number, (summary, intent)) in overview
        .nodes
        .iter()
        .zip(overview.graph.nodes())
        .enumerate()
    {
        let sum = sums.get(summary.node.as_str()).copied().unwrap_or_default();
        nodes += &format!(
            "<details id=\"n{number}\">{}</details>\n",
            node(&store, summary, intent, sum, &changes)?
        );
    }
    Ok(format!(
        include_str!("page.html"),
        title = title,
        about = format!(
            "commit {:.7}, as of {}",
            store
                .base
                .map(|commit| commit.to_string())
                .unwrap_or_default(),
            context.settings.now()
        ),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        tiles = tiles,
        notes = notes,
        graph = svg::svg(&overview, true),
        spend = chart(&spend),
        nodes = nodes,
    ))
}

fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

fn node(
    store: &Snapshot,
    summary: &Summary,
    intent: &Intent,
    sum: Sum,
    changes: &Changes,
) -> Result<String> {
    let mut html = format!(
        "<summary><span class=\"state {}\">{}</span> <b>{}</b> <span class=\"why\">{}</span> <span class=\"sum\">{}, {} tokens, {}</span></summary>\
         <p>Reads: {}</p>",
        summary.state,
        summary.label(),
        markup(summary.node.as_str()),
        markup(summary.why.as_deref().unwrap_or_default()),
        text::count(sum.renders as usize, "render"),
        grouped(sum.tokens.fresh),
        markup(&sum.usd.to_string()),
        if intent.inputs().is_empty() {
            "nothing".to_owned()
        } else {
            markup(&text::list(&intent.inputs(), 20))
        },
    );
    html += &state(store, &summary.node.dir(), intent, changes)?;
    let mut instances = Vec::new();
    for dir in intent
        .family
        .then(|| store.instance_dirs(&summary.node.dir()))
        .transpose()?
        .unwrap_or_default()
    {
        let standing = store.standing(&dir)?;
        instances.push((
            std::cmp::Reverse((
                standing.failure.is_some(),
                standing.tip.map(|(_, as_of)| as_of),
            )),
            dir,
        ));
    }
    instances.sort();
    for (_, dir) in instances.iter().take(MAX_INSTANCES) {
        let name = store
            .lineage(dir)?
            .find(|_| true)?
            .map_or(dir.to_string(), |receipt| receipt.node.to_string());
        html += &format!(
            "<details><summary>{}</summary>{}</details>",
            markup(&name),
            state(store, dir, intent, changes)?
        );
    }
    html.extend((instances.len() > MAX_INSTANCES).then(|| {
        format!(
            "<p>These are the failed and the latest of {}.</p>",
            instances.len()
        )
    }));
    Ok(html)
}

fn state(store: &Snapshot, dir: &NodeDir, intent: &Intent, changes: &Changes) -> Result<String> {
    let objects = store.objects();
    let mut html = String::new();
    if let Some(id) = store.node(dir)?.truth_id()? {
        let truth = objects.read(id)?;
        html += &format!(
            "<h3>Truth</h3><pre>{}</pre>",
            markup(&text::cut(
                &String::from_utf8_lossy(&truth),
                MAX_TRUTH_CHARS
            ))
        );
    }
    for &(commit, old, new) in changes.get(dir).into_iter().flatten() {
        let diff = Diff::of(
            NodeFiles::at(objects, old),
            NodeFiles::at(objects, new),
            &intent.canonicalizer,
        )?;
        let line = |line: &String| match line.get(..3) {
            Some("  -") => format!("<del>{}</del>\n", markup(line)),
            Some("  +") => format!("<ins>{}</ins>\n", markup(line)),
            _ => markup(line) + "\n",
        };
        html += &format!(
            "<h3>Changed in {:.7}</h3><pre>{}</pre>",
            commit,
            diff.lines(200, 20).iter().map(line).collect::<String>()
        );
    }
    let mut lineage = store.lineage(dir)?;
    let mut rows = Vec::new();
    while let Some(receipt) = lineage
        .find(|_| true)?
        .filter(|_| rows.len() < MAX_RECEIPTS)
    {
        let what = markup(receipt.what_happened());
        let at = receipt.as_of;
        let verb = receipt.verb();
        let wake = receipt.wake.source.as_str();
        let fresh = grouped(receipt.cost.tokens.fresh);
        rows.push(format!(
            "<tr><td>{at}<td>{verb}<td>{wake}<td>{fresh}<td>{what}"
        ));
    }
    if !rows.is_empty() {
        html += &format!(
            "<h3>Latest receipts</h3><table><tr><th>When<th>Status<th>Wake<th>Tokens<th>What{}</table>",
            rows.concat()
        );
    }
    Ok(html)
}

/// One walk back serves all nodes, and ends where a shallow clone does.
fn recent_changes(store: &Snapshot) -> Result<Changes> {
    let objects = store.objects();
    let world = store.root.world();
    let mut changes = Changes::default();
    let mut at = store
        .base
        .map(|id| objects.commit(id).map(|commit| (id, commit)))
        .transpose()?;
    for _ in 0..MAX_COMMITS {
        let Some((id, commit)) = at.take() else { break };
        let Some(&parent_id) = commit.parents.first() else {
            break;
        };
        let Some(parent) = objects.commit_if_here(parent_id)? else {
            break;
        };
        let old = objects.dir(parent.tree, &world)?;
        let new = objects.dir(commit.tree, &world)?;
        let mut dirs = Vec::new();
        let enter = |path: &str| {
            !path.starts_with('@')
                && path
                    .split('/')
                    .nth(1)
                    .is_none_or(|inner| inner == "published")
        };
        objects.compare("", old, new, &enter, &mut |path, before, _| {
            dirs.extend(
                path.strip_suffix("/published/truth.json")
                    .filter(|dir| before.is_some() && !dir.contains('/'))
                    .map(NodeDir::from),
            );
        })?;
        for dir in dirs {
            let side = |world| objects.dir(world, dir.as_str());
            let change = (id, side(old)?, side(new)?);
            let known = changes.entry(dir).or_default();
            known.extend((known.len() < MAX_DIFFS).then_some(change));
        }
        at = Some((parent_id, parent));
    }
    Ok(changes)
}

/// Stacked bars of fresh tokens, or of renders where none cost any, and the same as a table.
fn chart(spend: &Spend) -> String {
    let sums = spend.over_time();
    let (Some(((first, _), _)), Some(((last, _), _))) =
        (sums.first_key_value(), sums.last_key_value())
    else {
        return "<p>Nothing has rendered yet.</p>".to_owned();
    };
    let days = (last - first) / MAX_BARS + 1;
    let is_paid = spend.total().tokens.fresh > 0;
    let mut bars: BTreeMap<i64, [u64; 3]> = (0..=(last - first) / days)
        .map(|bar| (first + bar * days, [0; 3]))
        .collect();
    for ((day, cause), sum) in &sums {
        let part = CAUSES
            .iter()
            .position(|(known, _)| known == cause)
            .unwrap_or(0);
        bars.entry(day - (day - first) % days).or_default()[part] += if is_paid {
            sum.tokens.fresh
        } else {
            sum.renders + sum.failed
        };
    }
    let most = bars
        .values()
        .map(|parts| parts.iter().sum::<u64>())
        .max()
        .unwrap_or(0)
        .max(1);
    let mut drawn = String::new();
    let mut table = String::new();
    for (start, parts) in &bars {
        let part = |(value, (cause, words)): (&u64, (&str, &str))| {
            format!(
                "<i class=\"{cause}\" style=\"height:{:.1}%\" title=\"{}: {} from {words}\"></i>",
                *value as f64 * 100.0 / most as f64,
                day(*start),
                grouped(*value)
            )
        };
        drawn += &format!(
            "<div>{}</div>",
            parts.iter().zip(CAUSES).map(part).collect::<String>()
        );
        table += &format!(
            "<tr><td>{}{}",
            day(*start),
            parts
                .map(|value| format!("<td>{}", grouped(value)))
                .concat()
        );
    }
    let unit = format!(
        "{} per {}",
        if is_paid { "Fresh tokens" } else { "Renders" },
        if days == 1 {
            "day".to_owned()
        } else {
            format!("{days} days")
        }
    );
    format!(
        "<p class=\"legend\">{unit}, woken by {}</p><p class=\"axis\">{}</p><div class=\"bars\" role=\"img\" aria-label=\"{unit}; a table follows\">{drawn}</div>\
         <p class=\"axis\"><span>{}</span><span>{}</span></p><details><summary>As a table</summary><table><tr><th>From{}{table}</table></details>",
        CAUSES
            .map(|(cause, words)| format!("<span><i class=\"{cause}\"></i>{words}</span>"))
            .concat(),
        grouped(most),
        day(*first),
        if last > first {
            day(*last)
        } else {
            String::new()
        },
        CAUSES.map(|(_, words)| format!("<th>{words}")).concat(),
    )
}
