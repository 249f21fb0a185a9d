//! The variables that a render gets, and what a clone must have before it can run one.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::secrets::Secrets;
use super::{Order, Workspace};
use crate::compile::Intent;
use crate::settings::Settings;

pub(super) const NO_AGENT: &str =
    "it has no `command`, and no agent is set; set `prose.agent` or `prose.agentCommand` with `git config`";

const ALWAYS: [&str; 13] = [
    "PATH",
    "HOME",
    "USER",
    "TMPDIR",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TZDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

pub(super) struct Environment {
    pub variables: BTreeMap<String, OsString>,
    pub secrets: Secrets,
}

impl Environment {
    pub fn new(workspace: &Workspace, order: &Order) -> Self {
        let Order { intent, settings, .. } = order;
        let passes = |name: &String| {
            let standard = ALWAYS.contains(&&**name)
                || name.starts_with("LC_")
                || PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name));
            let asked =
                settings.pass_env.contains(name) || intent.environment.iter().any(|wanted| wanted.name == *name);
            // A hook's `GIT_DIR` would aim the render's own git commands at the user's repository.
            (standard || asked) && !name.starts_with("GIT_")
        };
        let mut variables: BTreeMap<_, _> = settings
            .env
            .iter()
            .filter(|(name, _)| passes(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let secrets = Secrets::of(&variables);
        let model = intent.runtime.model.as_ref().or(settings.model.as_ref());
        variables.extend(model.map(|model| ("PROSE_MODEL".to_owned(), model.into())));
        variables.insert("PROSE_NODE".to_owned(), order.node.as_str().into());
        variables.insert("PROSE_NOW".to_owned(), order.now.to_string().into());
        variables.extend(workspace.variables().map(|(name, path)| (name.to_owned(), path.into())));
        Self { variables, secrets }
    }
}

/// What this clone lacks to render the node, by name only.
pub fn lacking(intent: &Intent, settings: &Settings) -> Vec<String> {
    let no_agent = intent.runtime.command.is_none() && settings.agent.is_none();
    let unset = intent.environment.iter().filter(|wanted| !wanted.optional && settings.var(&wanted.name).is_none());
    let unset = unset
        .map(|wanted| format!("the variable {} is not set; export it, or put it in the root's `.env`", wanted.name));
    no_agent.then(|| NO_AGENT.to_owned()).into_iter().chain(unset).collect()
}
