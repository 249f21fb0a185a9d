//! `cost`.

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::graph;
use crate::ops::explain::{By, Spend, Sum};
use crate::pure::compile::parse_duration;
use crate::pure::id::{Instant, NodeName};
use crate::pure::text::{self, one_line};

/// Add up the tokens, dollars and renders in the ledgers, and point out fields that keep waking other nodes
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose cost
  git prose cost --since 7d --by day")]
pub struct Args {
    /// Only from then on: a length of time such as 7d, a date in UTC, or an RFC 3339 instant
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// What each row stands for
    #[arg(long, default_value = "node", ignore_case = true)]
    by: By,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_to_read()?;
    let since = args
        .since
        .as_deref()
        .map(|text| instant(text, context.settings.now()))
        .transpose()?;
    let mut store = context.overlay()?;
    let spend = Spend::read(&context, &store, since)?;
    let rows = spend.by(args.by);
    let total = spend.total();
    let noisy = spend.noisy(&*graph::current(&context, &mut store)?);
    if ui.json {
        let row = |(key, sum): &(String, Sum)| {
            let mut row = json!(sum);
            row["key"] = json!(key);
            row
        };
        ui.value(&json!({ "by": args.by, "since": since, "rows": rows.iter().map(row).collect::<Vec<_>>(), "total": total, "noisy": noisy }));
        return Ok(Exit::Ok);
    }
    ui.line("       fresh       reused          usd  renders  no change  failed");
    for (
        key,
        Sum {
            renders,
            moved_nothing,
            failed,
            tokens,
            usd,
            ..
        },
    ) in rows.iter().chain([&("total".to_owned(), total)])
    {
        ui.line(&format!(
            "{:>12} {:>12} {usd:>12} {renders:>8} {moved_nothing:>10} {failed:>7}  {}",
            tokens.fresh,
            tokens.reused,
            one_line(key)
        ));
    }
    if total.unknown > 0 {
        ui.line(&format!(
            "\nAn agent reported no tokens for {} of these.",
            total.unknown
        ));
    }
    let unpriced = spend
        .by(By::Model)
        .into_iter()
        .filter(|(_, sum)| sum.usd.is_partial && sum.tokens.fresh > 0);
    if let names @ [_, ..] = &unpriced
        .map(|(model, _)| one_line(&model))
        .collect::<Vec<_>>()[..]
    {
        let how = "`git config --add prose.price 'MODEL INPUT OUTPUT'` sets one, in dollars a million tokens";
        ui.line(&format!(
            "\nThere is no price for {}; {how}.",
            text::list(names, 5)
        ));
    }
    if spend
        .by(By::Node)
        .iter()
        .any(|(node, _)| node.starts_with('@') && node != NodeName::forme().as_str())
    {
        ui.line("\nWhat `run`, `write`, `test` and `compile` spent is this clone's own, and no other clone counts it.");
    }
    for it in &noisy {
        let said = format!(
            "{} woke {} {} times through `{}` alone.",
            it.node,
            text::list(&it.wakes, 3),
            it.renders,
            it.field
        );
        ui.line(&format!(
            "\n{}\nIf that field does not matter, add this under its `### Maintains`:\n  {}",
            one_line(&said),
            one_line(&it.suggestion)
        ));
    }
    Ok(Exit::Ok)
}

pub fn instant(text: &str, now: Instant) -> Result<Instant> {
    let ago = || {
        parse_duration(text.trim_end_matches("ago")).map(|seconds| now.plus(-seconds.cast_signed()))
    };
    let date = || {
        format!("{}T00:00:00Z", text.trim().replace('/', "-"))
            .parse()
            .ok()
    };
    let found = text.parse().ok().or_else(date).or_else(ago);
    found.ok_or_else(|| {
        Error::usage(format!("`--since` is `{text}`"))
            .hint("write 7d, 2026-03-02 or 2026-03-02T09:00:00Z")
    })
}
