//! Who has which name, title, facet and field, for look-ups in constant time.

use std::cell::OnceCell;

use foldhash::{HashMap, HashMapExt};

use super::draft::Node;
use crate::pure::id::Facet;

/// Nodes go by their place in `nodes`.
pub struct Index<'a> {
    pub nodes: &'a [&'a Node],
    names: HashMap<&'a str, usize>,
    titles: HashMap<&'a str, Vec<usize>>,
    /// A family and its members are also under their stem, `email:`.
    owners: HashMap<&'a str, Vec<usize>>,
    facets: HashMap<(usize, &'a str), &'a Facet>,
    fields: OnceCell<HashMap<&'a str, Vec<usize>>>,
    statements: OnceCell<HashMap<&'a str, Vec<Sayer<'a>>>>,
    near_names: OnceCell<Near<'a>>,
    near_facets: OnceCell<Near<'a>>,
}

/// A node that says something under `### Maintains`, and the facet in which it does.
type Sayer<'a> = (usize, Option<&'a Facet>);

impl<'a> Index<'a> {
    pub fn new(nodes: &'a [&'a Node]) -> Self {
        let mut titles = HashMap::new();
        let mut owners = HashMap::new();
        let mut facets = HashMap::new();
        for (index, node) in nodes.iter().enumerate() {
            if let Some(title) = &node.title {
                add(&mut titles, title, index);
            }
            for facet in node.facets() {
                let name = facet.as_str();
                let stem = name.rfind(':').map(|colon| &name[..=colon]);
                for key in std::iter::once(lookup_key(name)).chain(stem) {
                    add(&mut owners, key, index);
                    let known = facets.entry((index, key)).or_insert(facet);
                    if facet.family().is_some() {
                        *known = facet;
                    }
                }
            }
        }
        let names = nodes
            .iter()
            .enumerate()
            .map(|(index, node)| (node.intent.name.as_str(), index))
            .collect();
        let (fields, near_names, near_facets) = Default::default();
        Self {
            nodes,
            names,
            titles,
            owners,
            facets,
            fields,
            statements: OnceCell::new(),
            near_names,
            near_facets,
        }
    }

    pub fn node(&self, name: &str) -> Option<usize> {
        let family = name
            .split_once("@<")
            .filter(|_| name.ends_with('>'))
            .map_or(name, |(family, _)| family);
        self.names.get(family).copied()
    }

    pub fn name(&self, node: usize) -> &'a str {
        self.nodes[node].intent.name.as_str()
    }

    pub fn titled(&self, title: &str) -> &[usize] {
        self.titles.get(title).map_or(&[], Vec::as_slice)
    }

    /// The nodes that declare a facet.
    pub fn owners(&self, facet: &str) -> &[usize] {
        self.owners
            .get(lookup_key(facet))
            .map_or(&[], Vec::as_slice)
    }

    /// The facet that an edge to `node` gets for these words.
    pub fn facet(&self, node: usize, text: &str) -> Option<Facet> {
        let key = lookup_key(text);
        let declared = *self.facets.get(&(node, key))?;
        match declared.as_str() == text || declared.family().is_some() {
            true => Some(declared.clone()),
            false => (key != text).then(|| text.into()),
        }
    }

    /// The nodes that declare a field.
    pub fn holders(&self, field: &str) -> &[usize] {
        let fields = self.fields.get_or_init(|| {
            let mut fields = HashMap::new();
            for (index, node) in self.nodes.iter().enumerate() {
                node.fields
                    .iter()
                    .for_each(|field| add(&mut fields, field, index));
            }
            fields
        });
        fields.get(field).map_or(&[], Vec::as_slice)
    }

    /// Where `### Maintains` has a statement with this gist.
    pub fn saying(&self, gist: &str) -> &[Sayer<'a>] {
        let statements = self.statements.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for (index, node) in self.nodes.iter().enumerate() {
                for (gist, facet) in &node.statements {
                    all.entry(gist.as_str())
                        .or_default()
                        .push((index, facet.as_ref()));
                }
            }
            all
        });
        statements.get(gist).map_or(&[], Vec::as_slice)
    }

    pub fn near_name(&self, name: &str) -> Option<&'a str> {
        self.near_names
            .get_or_init(|| Near::new((0..self.nodes.len()).map(|node| self.name(node))))
            .find(name)
    }

    pub fn near_facet(&self, facet: &str) -> Option<&'a str> {
        let all = || {
            self.nodes
                .iter()
                .flat_map(|node| node.facets())
                .map(Facet::as_str)
        };
        self.near_facets
            .get_or_init(|| Near::new(all()))
            .find(facet)
    }
}

fn add<'a>(map: &mut HashMap<&'a str, Vec<usize>>, key: &'a str, node: usize) {
    let nodes = map.entry(key).or_default();
    if nodes.last() != Some(&node) {
        nodes.push(node);
    }
}

/// `email:` for `email:<id>`, whatever the placeholder is called.
fn lookup_key(facet: &str) -> &str {
    facet
        .rfind(":<")
        .filter(|_| facet.ends_with('>'))
        .map_or(facet, |colon| &facet[..=colon])
}

/// Names under each spelling that lacks one letter: two that are a typo apart share one.
struct Near<'a>(HashMap<String, &'a str>);

impl<'a> Near<'a> {
    fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let mut near = HashMap::new();
        for name in names {
            for spelling in spellings(name) {
                near.entry(spelling).or_insert(name);
            }
        }
        Self(near)
    }

    fn find(&self, name: &str) -> Option<&'a str> {
        spellings(name)
            .iter()
            .find_map(|spelling| self.0.get(spelling).copied())
    }
}

fn spellings(name: &str) -> Vec<String> {
    let whole: String = name
        .to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .take(48)
        .collect();
    let without = |(at, c): (usize, char)| [&whole[..at], &whole[at + c.len_utf8()..]].concat();
    std::iter::once(whole.clone())
        .chain(
            whole
                .char_indices()
                .filter(|_| whole.len() > 3)
                .map(without),
        )
        .collect()
}
