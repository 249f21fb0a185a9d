//! `--dry-run` foretells a pass, and `status` agrees with it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::passes::rows;
use super::world::World;
use crate::room::Output;

pub struct Forecast {
    dry_run: Output,
    edges: Vec<Value>,
}

fn contract(row: &Value) -> &str {
    row["node"].as_str().unwrap().split('@').next().unwrap()
}

impl World {
    /// Asks both, which must agree on every contract.
    pub fn forecast(&mut self) -> Forecast {
        let dry_run = self.room().prose("reconcile --dry-run --json");
        let status = self.room().prose("status --json").ok();
        let foretold = rows(&dry_run);
        for node in rows(&status) {
            let own = || foretold.iter().filter(|row| contract(row) == node["node"]);
            let has = |outcome: &str| own().any(|row| row["outcome"] == outcome);
            let expected: &[&str] = match () {
                _ if has("held") => &["held"],
                _ if has("failed") || own().any(|row| row["stands_failed"] == true) => &["failed"],
                _ if has("due") || has("deferred") => &["due"],
                _ => &["current", "waiting"],
            };
            assert!(
                expected.contains(&node["state"].as_str().unwrap()),
                "{}:\n{dry_run}\n{status}",
                node["node"]
            );
        }
        self.count("forecasts", 1);
        Forecast {
            dry_run,
            edges: status.json()["edges"].as_array().cloned().unwrap(),
        }
    }
}

impl Forecast {
    /// Nothing ran that was not foretold, and all that was due was seen to, unless a producer's turn changed that.
    pub fn check(&self, pass: &Output) {
        let (foretold, done) = (rows(&self.dry_run), rows(pass));
        let is_stirring = |row: &&Value| row["outcome"] == "due" || row["outcome"] == "maybe";
        let stirring: BTreeSet<_> = foretold.iter().filter(is_stirring).map(contract).collect();
        let follows_another = |row: &Value| {
            let mut producers = self
                .edges
                .iter()
                .filter(|edge| edge["subscriber"] == contract(row));
            producers.any(|edge| stirring.contains(edge["producer"].as_str().unwrap()))
        };
        let find =
            |rows: &[Value], node: &Value| rows.iter().find(|row| row["node"] == *node).cloned();
        for node in pass.renders.iter().filter(|name| *name != "notify") {
            let row = find(&foretold, &node.as_str().into());
            let was_foretold = row.is_some_and(|row| is_stirring(&&row) || follows_another(&row));
            assert!(
                was_foretold,
                "the render of {node} was not foretold:\n{}\n{pass}",
                self.dry_run
            );
        }
        for row in foretold
            .iter()
            .filter(|row| row["outcome"] != "maybe" && !follows_another(row))
        {
            let mut outcomes = done
                .iter()
                .filter(|it| it["node"] == row["node"])
                .map(|it| &it["outcome"]);
            let is_met = match row["outcome"].as_str().unwrap() {
                "due" => outcomes.any(|it| {
                    ["rendered", "restored", "failed", "deferred"].contains(&it.as_str().unwrap())
                }),
                same => outcomes.any(|it| it == same),
            };
            assert!(
                is_met,
                "{} went otherwise than foretold:\n{}\n{pass}",
                row["node"], self.dry_run
            );
        }
    }
}
