//! The wiring rules: from one need to its edges or file slots. The first rule that fits decides.

use super::Intent;
use super::diagnostic::{Code, listed};
use super::index::Index;
use super::need::{Mention, Need};
use super::requires::{INSIDE, has_known_extension, is_path, normal_glob, outside};
use crate::pure::glob::Glob;
use crate::pure::id::Facet;

const HOW: &str = "write \"`FACET` from `NODE`\", \"the whole truth of `NODE`\", or a path such as `docs/**/*.md` or `./Makefile`";

pub enum Wiring {
    Edges {
        rule: &'static str,
        to: Vec<(usize, Facet)>,
    },
    Files(Vec<String>),
}

/// Why a need stays unwired.
pub struct Doubt {
    pub code: Code,
    pub message: String,
    pub help: String,
}

/// The rule for a need that may wake more often than its author meant.
pub const PRODUCER_ONLY: &str = "producer";

pub fn wire(need: &Need, subscriber: usize, index: &Index) -> Result<Wiring, Doubt> {
    let rules = Rules {
        need,
        subscriber,
        index,
    };
    let dotted: Vec<_> = need
        .mentions
        .iter()
        .filter(|it| it.code)
        .filter_map(|it| rules.dotted(&it.text))
        .collect();
    if need.keys.first().is_some_and(|key| rules.is_file(key)) && dotted.is_empty() {
        let glob = |key: &String| normal_glob(key).ok_or_else(|| unresolved(outside(key), INSIDE));
        return need
            .keys
            .iter()
            .map(glob)
            .collect::<Result<_, _>>()
            .map(Wiring::Files);
    }
    if let Some(hedge) = &need.hedge {
        return Err(unresolved(
            format!("\"{hedge}\" leaves it open what this need subscribes to"),
            HOW,
        ));
    }
    let (rule, to) = rules.edges(dotted)?;
    rules.all_explained(&to)?;
    Ok(Wiring::Edges { rule, to })
}

/// The rule for a key that no contract declares, in a node that one gateway emits to.
pub const EMITTED: &str = "emitted";

/// The rule for a need on "each thread", where one node has `thread:…` facets.
pub const EACH_MEMBER: &str = "each member";

/// Looser rules. They get only a need that would otherwise hold its node, so they rewire nothing that has rendered.
pub fn wire_loosely(need: &Need, subscriber: usize, index: &Index) -> Option<Wiring> {
    if need.hedge.is_some() {
        return None;
    }
    if need.mentions.iter().any(|it| it.named_after_aside) {
        let mut need = need.clone();
        for it in &mut need.mentions {
            it.credited |= it.named_after_aside;
            it.insists |= it.named_after_aside;
        }
        return wire(&need, subscriber, index).ok();
    }
    let rules = Rules {
        need,
        subscriber,
        index,
    };
    if need.talks_of_facets || need.mentions.iter().any(|it| rules.node(it).is_some()) {
        return None;
    }
    rules
        .files_in_sentence()
        .or_else(|| rules.instance())
        .or_else(|| rules.emitted())
        .or_else(|| rules.each_member())
        .or_else(|| rules.same_words())
}

/// The files and nodes that a need has in backticks, and that nothing in its contract subscribes to.
pub fn left_over<'n>(
    need: &'n Need,
    wiring: &Wiring,
    subscriber: usize,
    intent: &Intent,
    index: &Index,
) -> Vec<&'n str> {
    let rules = Rules {
        need,
        subscriber,
        index,
    };
    let is_known = |path: String| {
        let globs = intent
            .files
            .iter()
            .map(|slot| &slot.glob)
            .chain(&intent.runtime.publish)
            .chain(&intent.named_files);
        { globs }.any(|glob| *glob == path || Glob(glob).covers(&path))
    };
    let is_file = |it: &Mention| {
        let is_facet = !index.owners(&it.text).is_empty() || rules.dotted(&it.text).is_some();
        rules.is_plainly_file(it) && !is_facet && !normal_glob(&it.text).is_none_or(is_known)
    };
    let is_node = |it: &Mention| {
        let has_edge = |node| {
            node == subscriber
                || intent
                    .edges
                    .iter()
                    .any(|to| to.producer.as_str() == index.name(node))
        };
        it.code && it.credited && !rules.node(it).is_none_or(has_edge)
    };
    let is_left = |it: &&Mention| match wiring {
        Wiring::Edges { to, .. } => {
            is_file(it) && (it.joined || to.iter().all(|to| to.1.as_str() != Facet::FILES))
        }
        // What describes files often names some of them, or others like them.
        Wiring::Files(_) => it.joined && (is_file(it) || is_node(it)),
    };
    need.mentions
        .iter()
        .filter(is_left)
        .map(|it| it.text.as_str())
        .collect()
}

type Edges = (&'static str, Vec<(usize, Facet)>);

struct Rules<'a, 'b> {
    need: &'a Need,
    subscriber: usize,
    index: &'a Index<'b>,
}

impl Rules<'_, '_> {
    fn dotted(&self, text: &str) -> Option<(usize, Facet)> {
        self.splits(text)
            .find_map(|(node, facet)| Some((node, self.index.facet(node, facet)?)))
    }

    /// The ways to read `text` as a node's name, a dot and more.
    fn splits<'t>(&self, text: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
        text.match_indices('.')
            .take(8)
            .filter_map(move |(dot, _)| Some((self.index.node(&text[..dot])?, &text[dot + 1..])))
    }

    fn is_file(&self, key: &str) -> bool {
        let ending = key.rsplit_once('.').map_or("", |(_, ending)| ending);
        let plain = !key.contains(['/', '*']);
        // `market.json` is a file even where `market` is a node; `market.hirng` is a slip.
        let slip = || self.splits(key).next().is_some() && !has_known_extension(key);
        is_path(key)
            && self.index.node(key).is_none()
            && !(plain && (!self.index.owners(ending).is_empty() || slip()))
    }

    /// The other node that a mention names, if any. A node may credit itself only in backticks.
    fn node(&self, mention: &Mention) -> Option<usize> {
        let by_name = || {
            self.index
                .node(&mention.text)
                .or_else(|| self.index.node(&mention.text.to_lowercase()))
        };
        let node = match (mention.title, self.index.titled(&mention.text)) {
            (true, [node]) => Some(*node),
            (true, _) => None,
            _ if mention.code => self.index.node(&mention.text),
            _ => by_name(),
        };
        node.filter(|node| *node != self.subscriber || mention.code && mention.credited)
    }

    fn producers(&self) -> Vec<usize> {
        let credited = self
            .need
            .mentions
            .iter()
            .filter(|it| it.credited || it.title);
        let mut producers: Vec<_> = credited.filter_map(|it| self.node(it)).collect();
        producers.sort_unstable();
        producers.dedup();
        producers
    }

    /// The facets of `producer` that the need names.
    fn facets(&self, producer: usize) -> Vec<(usize, Facet)> {
        let names_producer =
            |it: &Mention| !it.marked && !it.taken && it.text == self.index.name(producer);
        let named = self
            .need
            .mentions
            .iter()
            .filter(|it| (it.code || it.key || it.marked) && !names_producer(it));
        named
            .filter_map(|it| Some((producer, self.index.facet(producer, &it.text)?)))
            .collect()
    }

    fn edges(&self, dotted: Vec<(usize, Facet)>) -> Result<Edges, Doubt> {
        let need = self.need;
        let index = self.index;
        let mut producers = self.producers();
        producers.extend(dotted.iter().map(|(node, _)| *node));
        producers.dedup();
        self.all_known(&producers)?;
        let facets: Vec<_> = producers
            .iter()
            .flat_map(|producer| self.facets(*producer))
            .collect();
        let each = |facet: &str| {
            producers
                .iter()
                .map(|producer| (*producer, facet.into()))
                .collect()
        };
        if need.atomic && !(facets.is_empty() && dotted.is_empty()) {
            return Err(ambiguous(
                "this need asks for both the whole truth and a facet",
                "keep one of the two",
            ));
        }
        if !dotted.is_empty()
            && producers
                .iter()
                .all(|producer| dotted.iter().any(|(node, _)| node == producer))
        {
            return Ok(("producer.facet", dotted.into_iter().chain(facets).collect()));
        }
        let of_files = |producer: &usize| {
            need.mentions
                .iter()
                .any(|it| it.files && self.node(it) == Some(*producer))
        };
        match producers[..] {
            [] => self.by_key(),
            _ if producers.iter().all(of_files) => Ok(("files of", each(Facet::FILES))),
            [_, _, ..]
                if !facets.is_empty() || !dotted.is_empty() || producers.iter().any(of_files) =>
            {
                Err(ambiguous(
                    format!(
                        "this need names parts of several producers: {}",
                        listed(producers.iter().map(|it| index.name(*it)))
                    ),
                    "write one bullet for each producer",
                ))
            }
            _ if need.atomic => Ok(("whole truth", each(Facet::ATOMIC))),
            _ if !facets.is_empty() => Ok(("facet of producer", facets)),
            [producer, ..] if need.talks_of_facets => {
                let named = need
                    .mentions
                    .iter()
                    .find(|it| it.key)
                    .or(need.mentions.iter().find(|it| it.marked));
                Err(self.no_facet(producer, named.map_or("", |it| &it.text)))
            }
            _ => Ok((PRODUCER_ONLY, each(Facet::ATOMIC))),
        }
    }

    /// Refuses a need that names a producer or a facet that is not there.
    fn all_known(&self, producers: &[usize]) -> Result<(), Doubt> {
        let index = self.index;
        for it in self
            .need
            .mentions
            .iter()
            .filter(|it| self.dotted(&it.text).is_none())
        {
            let declared = || {
                producers
                    .iter()
                    .any(|producer| index.facet(*producer, &it.text).is_some())
            };
            let field = || {
                producers
                    .iter()
                    .any(|producer| index.holders(&it.text).binary_search(producer).is_ok())
            };
            if let Some((node, facet)) = self
                .splits(&it.text)
                .next()
                .filter(|_| it.code && (it.key || it.credited))
                && index.node(&it.text).is_none()
            {
                return Err(self.no_facet(node, facet));
            }
            if it.insists
                && index.node(&it.text).or(self.node(it)).is_none()
                && !declared()
                && !field()
            {
                let how = if self.is_plainly_file(it) {
                    "begin a bullet of its own with the path"
                } else {
                    HOW
                };
                let help = index
                    .near_name(&it.text)
                    .map_or(how.to_owned(), |near| format!("did you mean `{near}`?"));
                return Err(unresolved(format!("no node is named `{}`", it.text), help));
            }
            if let [producer, ..] = *producers {
                let has_facets = index.nodes[producer].facets().next().is_some();
                let meant =
                    it.marked && it.code || it.taken && has_facets && !self.need.atomic && !field();
                if meant && !declared() {
                    return Err(self.no_facet(producer, &it.text));
                }
            }
        }
        Ok(())
    }

    fn is_plainly_file(&self, it: &Mention) -> bool {
        let is_plain =
            it.text.contains('*') || it.text.ends_with('/') || has_known_extension(&it.text);
        it.code
            && is_plain
            && self.is_file(&it.text)
            && !it.text.starts_with('!')
            && !it.text.contains(' ')
    }

    /// For a sentence whose code spans are plainly files, but for a label or the name of a part of them.
    fn files_in_sentence(&self) -> Option<Wiring> {
        let named = self
            .need
            .mentions
            .iter()
            .filter(|it| it.code || it.insists || it.key);
        let is_labelled = self.need.mentions.iter().any(|it| it.labelled);
        // After a label, any ending will do in a path that has a folder.
        let is_a_path = |it: &Mention| {
            let name = it.text.rsplit_once('/').map(|(_, name)| name);
            let is_one = it.text.starts_with("./") || name.is_some_and(is_path);
            is_labelled && it.code && is_one && !it.text.contains(' ') && self.is_file(&it.text)
        };
        let (files, others): (Vec<_>, Vec<_>) =
            named.partition(|it| self.is_plainly_file(it) || is_a_path(it));
        // In "`stock`: as described in `a.md`", the file is not what is needed.
        let first = files.first()?;
        let is_source = first.credited || first.labelled || others.iter().any(|it| it.part);
        let is_label = |it: &Mention| {
            let mut owners = self.index.owners(&it.text).iter();
            it.label && owners.all(|owner| *owner == self.subscriber) && !is_path(&it.text)
        };
        if !others
            .iter()
            .all(|it| it.part || (is_label(it) && is_source))
        {
            return None;
        }
        files
            .iter()
            .map(|it| normal_glob(&it.text))
            .collect::<Option<_>>()
            .map(Wiring::Files)
    }

    /// For a need that names a pattern instance which a script calls. That runs in the render of the node that declares it.
    fn instance(&self) -> Option<Wiring> {
        let is_named = |name: &str| {
            self.need
                .mentions
                .iter()
                .any(|it| (it.code || it.key) && it.text == name)
        };
        let mut hosts = self.index.nodes.iter().enumerate().flat_map(|(at, node)| {
            let instances = node.routine.iter().flat_map(|routine| routine.instances());
            instances
                .filter(|(it, _)| is_named(&it.name) && self.index.node(&it.name).is_none())
                .map(move |(it, _)| (at, it.name))
        });
        let to = match (hosts.next()?, hosts.next()) {
            ((host, _), None) if host == self.subscriber => Vec::new(),
            ((host, name), None) => vec![(
                host,
                self.index
                    .facet(host, &name)
                    .unwrap_or(Facet::ATOMIC.into()),
            )],
            _ => return None,
        };
        Some(Wiring::Edges {
            rule: "instance",
            to,
        })
    }

    /// Whether the need has one key, which is neither declared nor a slip, and names no producer.
    fn has_stray_key(&self) -> bool {
        let need = self.need;
        let index = self.index;
        let [key] = &need.keys[..] else { return false };
        let is_declared = !index.owners(key).is_empty() || !index.holders(key).is_empty();
        let is_slip = index.near_facet(key).is_some() || index.near_name(key).is_some();
        !(is_declared
            || is_slip
            || is_path(key)
            || !need.denied.is_empty()
            || need.mentions.iter().any(|it| it.insists))
    }

    /// For a stray key that is about each member of a facet family. If a node reads such a facet, that may be meant.
    fn each_member(&self) -> Option<Wiring> {
        let index = self.index;
        let stem = format!(
            "{}:",
            self.need.each.as_ref().filter(|_| self.has_stray_key())?
        );
        let &[owner] = index.owners(&stem) else {
            return None;
        };
        let mut mentions = index
            .nodes
            .iter()
            .flat_map(|node| &node.needs)
            .flat_map(|need| &need.mentions);
        if owner == self.subscriber || mentions.any(|it| it.text.starts_with(&stem)) {
            return None;
        }
        let members = index.nodes[owner]
            .facets()
            .filter(|facet| facet.as_str().starts_with(&stem));
        // An edge to `thread:<id>` would give the subscriber an instance for each.
        let edge = |facet: &Facet| {
            (
                owner,
                if facet.family().is_some() {
                    Facet::ATOMIC.into()
                } else {
                    facet.clone()
                },
            )
        };
        Some(Wiring::Edges {
            rule: EACH_MEMBER,
            to: members.map(edge).collect(),
        })
    }

    /// For a stray key, where one gateway without facets emits to this node.
    fn emitted(&self) -> Option<Wiring> {
        let index = self.index;
        self.has_stray_key().then_some(())?;
        let emits = |node: &usize| {
            index.nodes[*node]
                .emits
                .iter()
                .any(|(name, _)| name == index.name(self.subscriber))
        };
        let gateways: Vec<_> = (0..index.nodes.len()).filter(emits).collect();
        match gateways[..] {
            [gateway] if index.nodes[gateway].facets().next().is_none() => Some(Wiring::Edges {
                rule: EMITTED,
                to: vec![(gateway, Facet::ATOMIC.into())],
            }),
            _ => None,
        }
    }

    /// For a need that repeats what exactly one other node says that it maintains.
    fn same_words(&self) -> Option<Wiring> {
        let mut sayers = self.index.saying(self.need.gist.as_ref()?).to_vec();
        sayers.retain(|(node, _)| *node != self.subscriber);
        let &(producer, facet) = sayers.first()?;
        let mut keys = self.need.keys.iter();
        let has_other_key = keys.any(|key| {
            is_path(key)
                || !self
                    .index
                    .owners(key)
                    .iter()
                    .all(|it| *it == self.subscriber)
        });
        if has_other_key || sayers.iter().any(|(node, _)| *node != producer) {
            return None;
        }
        // An edge to `thread:<id>` would give the subscriber an instance for each.
        let facet = facet.filter(|it| it.family().is_none() && !self.need.atomic);
        let facet = facet.filter(|it| sayers.iter().all(|(_, other)| *other == Some(*it)));
        Some(Wiring::Edges {
            rule: "same words",
            to: vec![(producer, facet.cloned().unwrap_or(Facet::ATOMIC.into()))],
        })
    }

    /// For a need that credits no producer.
    fn by_key(&self) -> Result<Edges, Doubt> {
        let need = self.need;
        let index = self.index;
        let keys = || need.mentions.iter().filter(|it| it.key);
        let named: Vec<_> = keys().map_while(|it| self.node(it)).collect();
        let is_marked =
            |it: &&Mention| it.marked && (it.code || !index.owners(&it.text).is_empty());
        let marked: Vec<_> = need.mentions.iter().filter(is_marked).collect();
        if !named.is_empty() && named.len() == need.keys.len() {
            if !need.talks_of_facets || need.atomic && marked.is_empty() {
                return Ok((
                    "key is producer",
                    named
                        .into_iter()
                        .map(|node| (node, Facet::ATOMIC.into()))
                        .collect(),
                ));
            }
            let facets = marked
                .iter()
                .map(|it| Some((named[0], index.facet(named[0], &it.text)?)));
            if let Some(facets) = facets
                .collect::<Option<Vec<_>>>()
                .filter(|it| !it.is_empty() && !need.atomic)
            {
                return Ok(("facet of producer", facets));
            }
        }
        let mut rule = "unique facet";
        let mut edges = Vec::new();
        for it in if marked.is_empty() {
            keys().collect()
        } else {
            marked
        } {
            let others = |nodes: &[usize]| -> Vec<_> {
                nodes
                    .iter()
                    .copied()
                    .filter(|node| *node != self.subscriber)
                    .take(9)
                    .collect()
            };
            let owners = others(index.owners(&it.text));
            let holders = || others(index.holders(&it.text));
            let by_field = owners.is_empty() && !it.marked;
            match (if by_field { holders() } else { owners }).as_slice() {
                [] => return Err(self.nobody(&it.text)),
                [node] if by_field && index.nodes[*node].facets().next().is_some() => {
                    return Err(self.no_facet(*node, &it.text));
                }
                [node] if by_field => {
                    rule = "unique field";
                    edges.push((*node, Facet::ATOMIC.into()));
                }
                [_] if need.atomic => {
                    return Err(ambiguous(
                        "this need asks for both the whole truth and a facet",
                        HOW,
                    ));
                }
                [node] => edges.extend(index.facet(*node, &it.text).map(|facet| (*node, facet))),
                several => {
                    let names = listed(several.iter().map(|node| index.name(*node)));
                    let help =
                        format!("say which: `{}` from `{}`", it.text, index.name(several[0]));
                    return Err(ambiguous(
                        format!("`{}` is declared by {names}", it.text),
                        help,
                    ));
                }
            }
        }
        let denied =
            |(node, _): &(usize, Facet)| need.denied.iter().any(|name| name == index.name(*node));
        match edges.is_empty() || edges.iter().any(denied) {
            true => Err(unresolved(
                "this need names no producer, facet or file",
                HOW,
            )),
            false => Ok((rule, edges)),
        }
    }

    /// A node in backticks that got no edge may be what the author meant.
    fn all_explained(&self, edges: &[(usize, Facet)]) -> Result<(), Doubt> {
        for it in self.need.mentions.iter().filter(|it| it.code) {
            let Some(node) = self.node(it) else { continue };
            if !edges
                .iter()
                .any(|(producer, facet)| *producer == node || facet.as_str() == it.text)
            {
                let help = format!(
                    "give it a bullet of its own (the whole truth of `{}`), or drop the backticks",
                    it.text
                );
                return Err(ambiguous(
                    format!("it is not clear what this need takes from `{}`", it.text),
                    help,
                ));
            }
        }
        Ok(())
    }

    fn no_facet(&self, producer: usize, facet: &str) -> Doubt {
        let name = self.index.name(producer);
        let node = self.index.nodes[producer];
        let whole = format!("\"the whole truth of `{name}`\"");
        let help = match self
            .index
            .near_facet(facet)
            .filter(|near| self.index.facet(producer, near).is_some())
        {
            Some(near) => format!("did you mean `{near}` from `{name}`?"),
            None if node.facets().next().is_none() => {
                format!("write {whole}, or give it a `####` facet")
            }
            None => format!("name one of {}, or write {whole}", listed(node.facets())),
        };
        match facet {
            "" => unresolved(
                format!("this need does not say which facet of `{name}` it takes"),
                help,
            ),
            _ => unresolved(format!("`{name}` declares no facet `{facet}`"), help),
        }
    }

    fn nobody(&self, key: &str) -> Doubt {
        let stem = key.rsplit_once('.').map_or(key, |(stem, _)| stem);
        let near = self
            .index
            .near_facet(key)
            .or_else(|| self.index.near_name(stem))
            .filter(|near| *near != key);
        let or_by_events =
            format!("{HOW}; if events bring it, write \"`{key}`: supplied by the caller\"");
        let help = near.map_or(or_by_events, |near| {
            format!("did you mean `{near}`? Otherwise {HOW}")
        });
        unresolved(
            format!("no other node is named `{key}` or declares it"),
            help,
        )
    }
}

fn unresolved(message: impl Into<String>, help: impl Into<String>) -> Doubt {
    Doubt {
        code: Code::NEED_UNRESOLVED,
        message: message.into(),
        help: help.into(),
    }
}

fn ambiguous(message: impl Into<String>, help: impl Into<String>) -> Doubt {
    Doubt {
        code: Code::NEED_AMBIGUOUS,
        ..unresolved(message, help)
    }
}
