//! The variables that a render gets.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::secrets::Secrets;
use super::{Grants, Order, Workspace, agent};
use crate::pure::{text, web};

const ALWAYS: [&str; 15] = [
    "PATH",
    "HOME",
    "USER",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "PYENV_ROOT",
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
    /// For the agent's tool, and not for the commands that it runs.
    pub agents_own: BTreeMap<String, OsString>,
    pub secrets: Secrets,
}

impl Environment {
    pub fn new(workspace: &Workspace, order: &Order, grants: &Grants) -> Self {
        let Order {
            intent, settings, ..
        } = order;
        let passes = |name: &String| {
            let standard = ALWAYS.contains(&&**name)
                || name.starts_with("LC_")
                || PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name));
            let asked = settings.pass_env.contains(name)
                || intent.environment.iter().any(|wanted| wanted.name == *name);
            // A hook's `GIT_DIR` would aim the render's own git commands at the user's repository.
            (standard || asked) && !name.starts_with("GIT_")
        };
        let mut variables = settings.env.clone();
        variables.retain(|name, _| passes(name));
        for wanted in intent
            .environment
            .iter()
            .filter(|wanted| passes(&wanted.name))
        {
            variables.extend(
                settings
                    .listed(intent, &wanted.name)
                    .map(|value| (wanted.name.clone(), value.clone())),
            );
        }
        let own = settings
            .agent
            .as_ref()
            .filter(|_| intent.runtime.command.is_none())
            .map_or(&[][..], agent::variables);
        let is_own = |name: &String| {
            own.iter().any(|start| name.starts_with(start)) && !variables.contains_key(name)
        };
        let mut agents_own = settings.env.clone();
        agents_own.retain(|name, _| is_own(name));
        let of_servers = grants
            .servers
            .values()
            .flat_map(|server| [&server["env"], &server["headers"]])
            .filter_map(serde_json::Value::as_object)
            .flatten();
        let of_servers = of_servers.filter_map(|(name, value)| {
            Some((
                name.replace("Authorization", "TOKEN"),
                value.as_str()?.trim_start_matches("Bearer ").into(),
            ))
        });
        let mut secrets = Secrets::of(
            &variables
                .clone()
                .into_iter()
                .chain(agents_own.clone())
                .chain(of_servers)
                .collect(),
        );
        for wanted in intent.environment.iter().filter(|wanted| wanted.secret) {
            secrets.add_declared(
                &wanted.name,
                &settings
                    .listed_text(intent, &wanted.name)
                    .unwrap_or_default(),
            );
        }
        for (header, value) in intent.runtime.fetch.iter().flat_map(|fetch| &fetch.headers) {
            for name in web::variables(value) {
                secrets.add_sent(
                    header,
                    name,
                    &settings.listed_text(intent, name).unwrap_or_default(),
                );
            }
        }
        let mut set = |name: &str, value: OsString| variables.insert(name.to_owned(), value);
        if let Some(model) = intent.runtime.model.as_ref().or(settings.model.as_ref()) {
            set("PROSE_MODEL", model.into());
        }
        // A key may be any text, and a variable cannot hold a NUL.
        let node = order.node.as_str().replace('\0', "\u{fffd}");
        if let (_, Some(key)) = crate::pure::id::NodeName::split(&node) {
            set("PROSE_KEY", key.into());
        }
        set("PROSE_NODE", node.into());
        set(
            crate::host::settings::WITHIN,
            settings.within.clone().into(),
        );
        set("PROSE_NOW", order.now.to_string().into());
        for (name, path) in workspace.variables() {
            set(name, path.into());
        }
        if order.is_call {
            set("PROSE_ARGS", workspace.args().into());
        }
        if intent.runtime.by_block {
            set("PROSE_BLOCKS", workspace.blocks().into());
        }
        Self {
            variables,
            agents_own,
            secrets,
        }
    }

    /// The names to keep from the commands that an agent runs.
    pub fn withheld(&self) -> Vec<&str> {
        let names = self
            .agents_own
            .keys()
            .map(String::as_str)
            .chain(["CODEX_API_KEY"]);
        names
            .filter(|name| !self.variables.contains_key(*name) && text::is_plain(name, "_"))
            .collect()
    }
}
