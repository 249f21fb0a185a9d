//! What was really paid, sent and acknowledged, and the checks of the product against that.

use std::collections::{BTreeMap, BTreeSet};

use super::world::World;
use crate::room::Room;

#[derive(Default)]
pub struct Accounts {
    /// By the model that each command was given.
    bills: BTreeMap<String, Bill>,
    /// The clone, inputs and start of each paid render, with the model of the command that bought it.
    keys: BTreeMap<(usize, String), String>,
    /// The clone and key of each action, unless a crash may have hidden it.
    actions: BTreeSet<(usize, String)>,
    pub events: Vec<Event>,
}

struct Bill {
    tokens: u64,
    /// The clone that must know of every token. A command that was killed has none.
    payer: Option<usize>,
}

/// An event that a clone acknowledged.
pub struct Event {
    pub note: String,
    pub has_id: bool,
    pub clone: usize,
    /// The branch that it was first committed to. An event that has to wait goes to that of the next pass.
    pub branch: Option<&'static str>,
}

fn take_lines(room: &Room, name: &str) -> Vec<String> {
    let text = room.read_home(name);
    room.write_home(name, "");
    text.lines().map(str::to_owned).collect()
}

impl Accounts {
    pub fn new(first: &Room) -> Self {
        let setup = Bill {
            tokens: take_lines(first, "paid").len() as u64,
            payer: None,
        };
        Self {
            bills: [("setup".to_owned(), setup)].into(),
            ..Self::default()
        }
    }

    /// A render that was reverted is never restored, so it may be bought again once a person asks for that.
    pub fn forget_renders(&mut self, node: &str) {
        self.keys
            .retain(|(_, key), _| key.split([' ', '@']).next() != Some(node));
    }
}

impl World {
    /// Enters what a command paid for and sent. No clone does either twice, except after a crash.
    pub fn book(&mut self, model: &str, was_killed: bool) {
        self.place_events();
        let paid = take_lines(self.room(), "paid");
        let sent = take_lines(self.room(), "sent");
        self.count("paid renders", paid.len());
        self.count("actions sent", sent.len());
        let bill = Bill {
            tokens: paid.len() as u64,
            payer: if was_killed { None } else { Some(self.at) },
        };
        self.accounts.bills.insert(model.to_owned(), bill);
        for key in paid {
            let key = (self.at, key);
            if let Some(earlier) = self.accounts.keys.get(&key) {
                panic!("{model} paid for `{}`, as {earlier} had", key.1);
            }
            // A render may build on its last truth, so one that starts from another is other work.
            let inputs = key.1.split(" from ").next().unwrap();
            let has_inputs =
                |(at, other): &(usize, String)| *at == self.at && other.starts_with(inputs);
            let is_repeat = self.accounts.keys.keys().any(has_inputs);
            self.count(
                "inputs bought again from another truth",
                usize::from(is_repeat),
            );
            if !was_killed {
                self.accounts.keys.insert(key, model.to_owned());
            }
        }
        // Each outcome is noted before the next action starts, so a crash can hide only the last.
        let noted = sent.len().saturating_sub(usize::from(was_killed));
        for (place, key) in sent.into_iter().enumerate() {
            let action = (self.at, key);
            assert!(
                !self.accounts.actions.contains(&action),
                "the action `{}` was sent twice",
                action.1
            );
            if place < noted {
                self.accounts.actions.insert(action);
            }
        }
    }

    /// `cost` shows exactly what this clone's commands spent, and never more than any other did.
    pub fn check_cost(&self) {
        let cost = self.room().prose("cost --by model --json").ok().json();
        let rows = cost["rows"].as_array().unwrap();
        let mut total = 0;
        for (model, bill) in &self.accounts.bills {
            let row = rows.iter().find(|row| row["key"] == **model);
            let shown = row.map_or(0, |row| row["fresh"].as_u64().unwrap());
            let is_right = if bill.payer == Some(self.at) {
                shown == bill.tokens
            } else {
                shown <= bill.tokens
            };
            assert!(
                is_right,
                "`cost` shows {shown} tokens for {model}, which spent {}",
                bill.tokens
            );
            total += shown;
        }
        assert_eq!(cost["total"]["fresh"], total, "{cost}");
    }

    fn logged_events(&self, branch: &str) -> Vec<String> {
        self.ask(&format!(
            "git grep -h -o 'note-[0-9]*' {branch} -- 'state/world-model/inbox/events*'"
        ))
    }

    /// Notes the branch of each event that has just been committed.
    pub fn place_events(&mut self) {
        let at = self.at;
        let is_waiting = |event: &Event| event.clone == at && event.branch.is_none();
        for branch in [self.desk().branch, "main", "side"] {
            if self.accounts.events.iter().any(is_waiting) {
                let logged = self.logged_events(branch);
                for event in &mut self.accounts.events {
                    if is_waiting(event) && logged.contains(&event.note) {
                        event.branch = Some(branch);
                    }
                }
            }
        }
    }

    /// After a pass that could commit, no event waits, and the branch has all that the clone ever committed to it.
    pub fn check_events(&self) {
        let here = self.desk().branch;
        let logged = self.logged_events(here);
        for event in &self.accounts.events {
            if event.clone == self.at && event.branch.is_none_or(|branch| branch == here) {
                assert!(
                    logged.contains(&event.note),
                    "the event {} is lost",
                    event.note
                );
            }
        }
    }
}
