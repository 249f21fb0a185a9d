//! Runs a canonicalizer: from a truth to its material part, and from that to fingerprints.

use std::collections::BTreeMap;

use serde_json::Number;

use super::packed::{Mark, Writer};
use super::{Canonicalizer, Effect, FacetRules, Kind, Packed, Part, Rule, freshness, json};
use crate::pure::id::{Digest, Facet, Instant};

/// A token for `@atomic`, for each facet, and for each member of a family.
pub type Fingerprints = BTreeMap<Facet, Digest>;

/// What is left of a truth once everything that does not count is gone.
pub struct Material {
    pub whole: Packed,
    pub fingerprints: Fingerprints,
    /// The first facet that holds data, none of which a `Material:` list names.
    pub(super) blind: Option<Facet>,
}

impl Canonicalizer {
    pub fn apply(&self, truth: &Packed, now: Instant) -> Material {
        let mut out = Writer::default();
        let mut fingerprints = Fingerprints::new();
        let mut blind = None;
        let facets: BTreeMap<_, _> = self
            .facets
            .iter()
            .map(|facet| (facet.key(), facet))
            .collect();
        let mut outside = Walk::new(self, None, now);
        let whole = out.open_object();
        for (key, value) in truth.part().fields() {
            let Some(facet) = facets.get(key) else {
                outside.field(&mut out, key, value, outside.start());
                continue;
            };
            let mut walk = Walk::new(self, Some(facet), now);
            walk.keys.push(key);
            let mode = walk.enter(walk.start());
            let field = out.mark();
            out.text(key);
            let start = out.mark();
            // A facet that `Immaterial:` names leaves `@atomic`, and still wakes its own subscribers.
            walk.value_or_null(
                &mut out,
                value,
                Mode {
                    dropped: false,
                    ..mode
                },
            );
            if walk.is_blind() && !mode.dropped {
                blind.get_or_insert(facet.name.clone());
            }
            outside.named_seen |= walk.named_seen;
            let value = out.since(start);
            fingerprints.insert(facet.name.clone(), json::digest_of(value));
            if let Some(family) = facet.name.family() {
                fingerprints.extend(value.fields().map(|(key, member)| {
                    (format!("{family}:{key}").into(), json::digest_of(member))
                }));
            }
            if mode.dropped {
                out.take_back(field);
            }
        }
        if outside.is_blind() {
            blind.get_or_insert(Facet::ATOMIC.into());
        }
        out.close(whole);
        let whole = out.finish();
        fingerprints.insert(Facet::ATOMIC.into(), json::digest_of(whole.part()));
        Material {
            whole,
            fingerprints,
            blind,
        }
    }
}

/// What the rules above a value have decided for it.
#[derive(Clone, Copy, Default)]
struct Mode<'a> {
    dropped: bool,
    counts: bool,
    /// These three hold for the field itself, and not for what is under it.
    listed: bool,
    unordered: bool,
    keyed_by: Option<&'a str>,
    ignore_case: bool,
    ignore_space: bool,
    step: Option<f64>,
}

struct Walk<'a> {
    node: &'a [Rule],
    facet: &'a [Rule],
    family: bool,
    facet_lists: bool,
    now: Instant,
    keys: Vec<&'a str>,
    named_seen: bool,
    data_left_out: bool,
}

impl<'a> Walk<'a> {
    fn new(canonicalizer: &'a Canonicalizer, facet: Option<&'a FacetRules>, now: Instant) -> Self {
        let rules = facet.map_or(&[][..], |facet| &facet.rules);
        Self {
            node: &canonicalizer.rules,
            facet: rules,
            family: facet.is_some_and(|facet| facet.name.family().is_some()),
            facet_lists: lists(rules),
            now,
            keys: Vec::new(),
            named_seen: false,
            data_left_out: false,
        }
    }

    fn start(&self) -> Mode<'a> {
        Mode {
            counts: !self.facet_lists && !lists(self.node),
            ..Mode::default()
        }
    }

    fn is_blind(&self) -> bool {
        self.data_left_out && !self.named_seen
    }

    /// A family's keys are data: no rule is about them.
    fn at_member(&self) -> bool {
        self.family && self.keys.len() == 2
    }

    fn enter(&mut self, above: Mode<'a>) -> Mode<'a> {
        let mut mode = Mode {
            listed: false,
            unordered: false,
            keyed_by: None,
            ..above
        };
        if self.at_member() {
            return Mode {
                unordered: above.unordered,
                keyed_by: above.keyed_by,
                ..mode
            };
        }
        let keys = &self.keys[..];
        let inner = keys
            .get(if self.family { 2 } else { 1 }..)
            .unwrap_or_default();
        let overruled = |rule: &Rule| self.facet_lists && rule.effect == Effect::Material;
        let of_node = self
            .node
            .iter()
            .filter(|rule| !overruled(rule) && rule.field.matches(keys));
        let of_facet = self
            .facet
            .iter()
            .filter(|rule| rule.field.matches(keys) || rule.field.matches(inner));
        for rule in of_node.chain(of_facet) {
            match &rule.effect {
                Effect::Immaterial => mode.dropped = true,
                Effect::Material => {
                    (mode.counts, mode.listed, self.named_seen) = (true, true, true)
                }
                Effect::Unordered => mode.unordered = true,
                Effect::IgnoreCase => mode.ignore_case = true,
                Effect::IgnoreWhiteSpace => mode.ignore_space = true,
                Effect::RoundTo(step) => mode.step = Some(*step),
                Effect::KeyedBy(key) => mode.keyed_by = Some(key),
            }
        }
        mode
    }

    /// Writes a field, unless nothing of it counts.
    fn field(&mut self, out: &mut Writer, key: &'a str, value: Part<'a>, above: Mode<'a>) {
        self.keys.push(key);
        let mode = self.enter(above);
        let start = out.mark();
        out.text(key);
        let is_kept = if self.at_member() {
            self.value_or_null(out, value, mode);
            true
        } else if key == freshness::KEY {
            let lapsed = freshness::expiry(value).is_some_and(|at| at <= self.now);
            if mode.listed {
                let pair = out.open_list();
                out.part(value);
                out.bool(lapsed);
                out.close(pair);
            } else {
                out.text("lapsed");
            }
            mode.listed || lapsed
        } else {
            !mode.dropped && self.value(out, value, mode)
        };
        if !is_kept {
            out.take_back(start);
        }
        self.keys.pop();
    }

    fn value_or_null(&mut self, out: &mut Writer, value: Part<'a>, mode: Mode<'a>) {
        if !self.value(out, value, mode) {
            out.part(Part::default());
        }
    }

    /// Writes what counts of a value, and says whether anything does.
    fn value(&mut self, out: &mut Writer, value: Part<'a>, mode: Mode<'a>) -> bool {
        match value.kind() {
            Kind::Object => {
                let object = out.open_object();
                value
                    .fields()
                    .for_each(|(key, value)| self.field(out, key, value, mode));
                return close(out, object, mode);
            }
            Kind::List => return self.list(out, value, mode),
            _ if !mode.counts => {
                self.data_left_out |= !value.is_null();
                return false;
            }
            Kind::Text(text) if mode.ignore_case || mode.ignore_space => {
                let text = if mode.ignore_case {
                    text.to_lowercase()
                } else {
                    text.to_owned()
                };
                out.text(&if mode.ignore_space {
                    text.split_whitespace().collect()
                } else {
                    text
                });
            }
            Kind::Number(number) => out.number(&json::normal(
                &mode
                    .step
                    .map_or_else(|| number.clone(), |step| round(&number, step)),
            )),
            _ => out.part(value),
        }
        true
    }

    fn list(&mut self, out: &mut Writer, items: Part<'a>, mode: Mode<'a>) -> bool {
        let inner = Mode {
            unordered: false,
            keyed_by: None,
            ..mode
        };
        let is_family = self.family && self.keys.len() == 1;
        if !is_family && let Some(keyed) = mode.keyed_by.and_then(|key| by_key(items, key)) {
            let object = out.open_object();
            for (label, item) in keyed {
                let start = out.mark();
                out.text(&label);
                if !self.value(out, item, inner) {
                    out.take_back(start);
                }
            }
            return close(out, object, mode);
        }
        let list = out.open_list();
        for item in items.items() {
            self.value(out, item, inner);
        }
        let is_kept = close(out, list, mode);
        if is_kept && (mode.unordered || mode.keyed_by.is_some()) {
            out.sort_items(list, super::json::write_canonical);
        }
        is_kept
    }
}

/// Ends a list or an object, and says whether it is kept. An empty one is kept only where it counts.
fn close(out: &mut Writer, start: Mark, mode: Mode) -> bool {
    let is_kept = out.close(start) || mode.counts;
    if !is_kept {
        out.take_back(start);
    }
    is_kept
}

/// Each item under a label such as `[id=7]`, in their order. None if an item lacks the key, or two share one.
fn by_key<'a>(items: Part<'a>, key: &str) -> Option<Vec<(String, Part<'a>)>> {
    let mut keyed = Vec::new();
    for item in items.items() {
        let label = match key.split('.').try_fold(item, Part::get)?.kind() {
            Kind::Text(text) => format!("[{key}={text}]"),
            Kind::Number(number) => format!("[{key}={}]", json::normal(&number)),
            _ => return None,
        };
        keyed.push((label, item));
    }
    keyed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    keyed.is_sorted_by(|a, b| a.0 < b.0).then_some(keyed)
}

fn lists(rules: &[Rule]) -> bool {
    rules.iter().any(|rule| rule.effect == Effect::Material)
}

/// The nearest multiple of `step`, halves away from zero.
fn round(number: &Number, step: f64) -> Number {
    const EXACT: f64 = (1u64 << 53) as f64;
    let steps = number
        .as_f64()
        .map(|float| (float / step).round())
        .filter(|steps| steps.abs() < EXACT);
    // Dividing by 100 gives 0.35 where multiplying by 0.01 gives 0.35000000000000003.
    let rounded = steps.map(|steps| {
        if step < 1.0 {
            steps / step.recip()
        } else {
            steps * step
        }
    });
    rounded
        .and_then(Number::from_f64)
        .unwrap_or_else(|| number.clone())
}
