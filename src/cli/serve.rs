//! `serve`.

use std::net::{TcpListener, ToSocketAddrs};
use std::time::Duration;

use super::Global;
use super::error::{Error, Exit, Result};
use super::progress::Progress;
use super::reconcile::PassArgs;
use super::ui::Ui;
use crate::local::{Branch, Context};
use crate::ops::serve::{self, Keeper, Secret};
use crate::pass::Request;

const SECRET: &str = "OPENPROSE_WEBHOOK_SECRET";

/// Stay up: take webhooks, and run a pass whenever something is due or HEAD moves
///
/// Gateways give the routes. With OPENPROSE_WEBHOOK_SECRET set, a delivery must be signed; without
/// it, only programs on this machine can deliver. TLS is left to a proxy.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose serve
  git prose serve --listen 0.0.0.0:8080 --sync")]
pub struct Args {
    /// The address and port, or only a port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// Fetch the branch's upstream before each pass, and push the state afterwards
    #[arg(long)]
    sync: bool,
    /// How often to fetch, and to try deferred work again
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = |text: &str| crate::pure::compile::parse_duration(text).ok_or("expected a length of time, such as 30s or 5m"))]
    interval: u64,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = PassArgs::default().open(global)?;
    context
        .snapshot()?
        .base
        .ok_or(crate::store::Error::Unborn)?;
    // On another branch it would scatter events, and act on a ledger that does not know what was sent.
    let pass = PassArgs::serving(args.sync, &Branch::current(&context)?);
    let context = pass.open(global)?;
    pass.remote(&context)?;
    let secret = context.settings.var(SECRET).as_deref().map(Secret::new);
    let now = context.settings.fixed_now();
    let listener = bind(&args.listen, secret.is_some())?;
    let address = listener.local_addr().map_err(Error::usage)?;
    crate::render::watch_for_interrupts();
    let ready = |routes: Vec<String>| {
        if ui.json {
            ui.raw(&crate::pure::truth::json::line(
                &serde_json::json!({ "listen": address.to_string(), "routes": routes }),
            ));
        }
        ui.done(&format!(
            "listening on http://{address}{}",
            routes
                .iter()
                .map(|route| format!("\n  {route}"))
                .collect::<String>()
        ));
    };
    let open = || {
        pass.open_beside_intake(global)
            .map_err(|error| error.message.into())
    };
    let alert = |why: &str| Ui::new(global).alert(why);
    let first = pass.open_beside_intake(global)?;
    let (served, ()) = serve::run(
        context,
        &open,
        &alert,
        |handle| serve::http::listen(listener, handle, secret, now, ready),
        |keeper| keep_up(keeper, first, args, &pass, global),
    );
    served
        .map(|()| Exit::Ok)
        .map_err(|error| Error::fault(format!("cannot serve: {error}")))
}

fn bind(given: &str, has_secret: bool) -> Result<TcpListener> {
    let text = given
        .trim_start_matches(':')
        .parse::<u16>()
        .map_or(given.to_owned(), |port| format!("127.0.0.1:{port}"));
    let addresses: Vec<_> = text
        .to_socket_addrs()
        .map_err(|error| {
            Error::usage(format!("`{given}` is no address: {error}"))
                .hint("write one such as 127.0.0.1:7878")
        })?
        .collect();
    if !has_secret && addresses.iter().any(|address| !address.ip().is_loopback()) {
        return Err(
            Error::usage(format!("anyone who can reach {given} could start renders"))
                .hint(format!("set {SECRET}, or listen on 127.0.0.1")),
        );
    }
    TcpListener::bind(&addresses[..]).map_err(|error| {
        Error::fault(format!("cannot listen on {text}: {error}"))
            .hint("name another address with `--listen`")
    })
}

fn keep_up(
    mut keeper: Keeper,
    mut context: Context,
    args: &Args,
    pass: &PassArgs,
    global: &Global,
) {
    let ui = if global.json {
        Ui::new(global).muted()
    } else {
        Ui::new(global)
    };
    while let Some(request) = keeper.next(&context) {
        let mut once = |request: &Request| {
            context = pass.open_beside_intake(global)?;
            let mut progress = Progress::new(&ui, &context.root);
            let report = pass.pass(&context, request, &mut progress)?;
            if report.commit.is_some() || (Exit::of(&report) != Exit::Ok && !report.interrupted) {
                progress.conclude(&report);
            }
            Ok(report)
        };
        let report = once(&request).map_err(|error: Error| ui.error(&error)).ok();
        keeper.passed(
            &context,
            report.as_ref(),
            args.sync,
            Duration::from_secs(args.interval),
        );
    }
}
