//! `quote`.

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::local::Context;
use crate::ops::explain::{Quote, Start};
use crate::pure::id::Instant;
use crate::pure::price::Dollars;
use crate::pure::text::{count, one_line};

/// Say what the contracts in the work tree would cost, by laying them over past commits
///
/// Renders nothing, and needs no agent.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose quote
  git prose quote translate-fr --since v1.0")]
pub struct Args {
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// A commit, a date in UTC, or a length of time [default: 90d]
    #[arg(long, value_name = "REV|DATE")]
    since: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let quote = Quote::of(
        &context,
        &args.nodes,
        start(&context, args.since.as_deref())?,
    )?;
    if ui.json {
        ui.value(&quote)
    } else {
        lines(&quote).iter().for_each(|line| ui.line(line))
    }
    Ok(Exit::Ok)
}

pub fn start(context: &Context, since: Option<&str>) -> Result<Start> {
    let now = context.settings.now();
    let Some(since) = since else {
        return Ok(Start::Time(now.plus(-90 * Instant::DAY)));
    };
    // A short length of time, such as `90d`, is no commit unless git knows it.
    match super::cost::instant(since, now) {
        Ok(time) if context.repo.rev_parse(since)?.is_none() => Ok(Start::Time(time)),
        _ => Ok(Start::Commit(super::show::commit(context, since)?)),
    }
}

pub fn lines(quote: &Quote) -> Vec<String> {
    let mut lines = vec![String::new()];
    for it in &quote.nodes {
        let node = one_line(it.node.as_str());
        if it.first > 0 {
            let renders = count(it.first, "render");
            lines.push(format!(
                "{node}: the first pass is {renders}{}.",
                price(it.first_usd, "")
            ));
        }
        if quote.commits > 0 {
            lines.push(format!(
                "{node}: the last {}, in {}, would have caused {}{} and sent {} KB{}.",
                count(quote.commits, "commit"),
                count(quote.days, "day"),
                if it.is_exact { "" } else { "at most " },
                count(it.renders, "render"),
                it.bytes.div_ceil(1000),
                price(it.usd_per_month, " a month"),
            ));
        }
    }
    if quote.commits == 0 {
        lines.push("There is no history yet to show what later passes will cost.".to_owned());
    }
    lines.extend(quote.held.iter().map(|it| {
        one_line(&format!("{} is held, and not quoted: {}", it.node, it.why)).to_string()
    }));
    if quote
        .nodes
        .iter()
        .any(|it| it.first_usd.is_partial || it.usd.is_partial)
    {
        lines.push(
            "For dollars, set `prose.model`, and `prose.price` if that model has no price."
                .to_owned(),
        );
    }
    lines.extend(
        quote.is_cut_off.then(|| {
            "This clone's history ends sooner; `git fetch --unshallow` has more.".to_owned()
        }),
    );
    lines
}

fn price(usd: Dollars, period: &str) -> String {
    match usd {
        _ if usd.is_partial => String::new(),
        _ if usd == Dollars::default() => ", for nothing".to_owned(),
        _ => format!(", for about {usd}{period}"),
    }
}
