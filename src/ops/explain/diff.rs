//! What changed between two versions of a node's truth, with what counts set apart from the rest.

use std::sync::Arc;

use foldhash::HashSet;
use serde::ser::{Serialize, SerializeSeq, Serializer};

use crate::host::git::{Entry, Objects};
use crate::pure::edit::FileDiff;
use crate::pure::id::{Digest, Instant, NodeDir};
use crate::pure::text;
use crate::pure::truth::{self, Canonicalizer, Change, Packed};
use crate::store::{NodeFiles, Result, Snapshot};

#[derive(Default)]
pub struct Diff {
    /// With the values as they are compared: sorted, rounded, and without what does not count.
    pub material: Changes,
    pub immaterial: Changes,
    /// The projections that differ.
    pub files: Vec<String>,
    /// The files that it publishes into the project, and that differ.
    pub published: Vec<FileDiff>,
}

/// The changes between two values. They are found when asked for, since a list of them can be far larger than the values.
#[derive(Clone, Default)]
pub struct Changes {
    sides: Arc<[Packed; 2]>,
    /// The fields that are left out with all under them, as `field_id` names them.
    left_out: HashSet<u128>,
}

impl Changes {
    pub fn leave_out(&mut self, path: &str) {
        self.left_out.insert(field_id(&without_indexes(path)));
    }

    pub fn each(&self, report: &mut dyn FnMut(Change)) {
        let is_left_out = |path: &str| {
            let path = without_indexes(path) + ".";
            path.match_indices('.')
                .any(|(at, _)| self.left_out.contains(&field_id(&path[..at])))
        };
        truth::changes(self.sides[0].part(), self.sides[1].part(), &mut |change| {
            if self.left_out.is_empty() || !is_left_out(change.path) {
                report(change);
            }
        });
    }

    pub fn is_empty(&self) -> bool {
        let mut is_empty = true;
        self.each(&mut |_| is_empty = false);
        is_empty
    }
}

fn field_id(path: &str) -> u128 {
    Digest::of(path).prefix()
}

impl Serialize for Changes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(None)?;
        let mut written = Ok(());
        self.each(&mut |change| {
            if written.is_ok() {
                written = list.serialize_element(&change);
            }
        });
        written.and_then(|()| list.end())
    }
}

impl Diff {
    pub fn of(old: NodeFiles, new: NodeFiles, canonicalizer: &Canonicalizer) -> Result<Self> {
        let truths = [
            old.packed_truth()?.unwrap_or_default(),
            new.packed_truth()?.unwrap_or_default(),
        ];
        // Before any `valid_until`, so that the result does not depend on when it is asked for.
        let counted = truths.each_ref().map(|truth| {
            canonicalizer
                .apply(truth, Instant::from_unix(i64::MIN))
                .whole
        });
        let is_all_material = counted == truths;
        let material = Changes {
            sides: counted.into(),
            ..Changes::default()
        };
        let mut immaterial = Changes::default();
        if !is_all_material {
            immaterial.sides = truths.into();
            // Indexes are ignored, since a list that is unordered has others once it is sorted.
            material.each(&mut |change| immaterial.leave_out(change.path));
        }
        let mut files = Vec::new();
        new.objects.compare(
            "",
            old.published_tree()?,
            new.published_tree()?,
            &|_| true,
            &mut |path, _, _| files.push(path),
        )?;
        files.retain(|path| path != "truth.json");
        Ok(Self {
            material,
            immaterial,
            files,
            published: Vec::new(),
        })
    }

    /// Adds how the files that the node has published differ between two states. With no `old`, all are new.
    pub fn add_published(
        &mut self,
        old: Option<&Snapshot>,
        new: &Snapshot,
        dir: &NodeDir,
    ) -> Result<()> {
        let mut sides = std::collections::BTreeMap::<_, [_; 2]>::new();
        for (side, store) in [old, Some(new)].into_iter().enumerate() {
            let Some(store) = store else { continue };
            for file in store.own_files(&store.standing(dir)?.files)? {
                sides.entry(file.path).or_default()[side] = Some(file.entry);
            }
        }
        for (path, sides) in sides.into_iter().filter(|(_, [old, new])| old != new) {
            self.published.push(file_diff(new.objects(), &path, sides)?);
        }
        Ok(())
    }

    /// With values cut to `width` characters, and at most `most` changes of each kind.
    pub fn lines(&self, width: usize, most: usize) -> Vec<String> {
        let mut lines = Vec::new();
        self.each_line(width, most, &mut |line| lines.push(line));
        lines
    }

    pub fn each_line(&self, width: usize, most: usize, show: &mut dyn FnMut(String)) {
        for (title, changes) in [
            ("Material", &self.material),
            ("Immaterial", &self.immaterial),
        ] {
            let mut count = 0;
            changes.each(&mut |change| {
                if count == 0 {
                    show(title.to_owned());
                }
                if count < most {
                    show_change(&change, width, show);
                }
                count += 1;
            });
            if count > most {
                show(format!("  and {} more", count - most));
            }
        }
        if !self.files.is_empty() {
            show(format!(
                "Projections: {}",
                text::one_line(&text::list(&self.files, 20))
            ));
        }
        self.published
            .iter()
            .take(most)
            .flat_map(FileDiff::lines)
            .for_each(show);
    }
}

fn show_change(Change { path, old, new }: &Change, width: usize, show: &mut dyn FnMut(String)) {
    let [old, new] =
        [old, new].map(|side| side.and_then(|value| serde_json::to_string(&value).ok()));
    // Of a long value, the part worth showing is where the two sides part.
    let pairs = old
        .iter()
        .zip(&new)
        .flat_map(|(old, new)| old.chars().zip(new.chars()));
    let same = pairs.take_while(|(a, b)| a == b).count();
    let skipped = if same > width / 2 {
        same - width / 4
    } else {
        0
    };
    for (sign, value) in [('-', old), ('+', new)] {
        let Some(value) = value else { continue };
        let rest = value.chars().skip(skipped).take(width + 1);
        let shown: String = (skipped > 0)
            .then_some('…')
            .into_iter()
            .chain(rest)
            .collect();
        show(format!(
            "  {sign} {}: {}",
            text::one_line(path),
            text::cut(&shown, width)
        ));
    }
}

/// Compares the old and the new version of a file.
pub fn file_diff(
    objects: &Objects,
    path: &str,
    [old, new]: [Option<Entry>; 2],
) -> Result<FileDiff> {
    let old = objects.read_entry(old)?;
    let new = objects.read_entry(new)?;
    Ok(FileDiff::of(
        path,
        old.as_deref().map(Vec::as_slice),
        new.as_deref().map(Vec::as_slice),
    ))
}

/// `a.b` for `a[2].b`.
pub(super) fn without_indexes(path: &str) -> String {
    let mut parts = path.split('[');
    let first = parts.next().unwrap_or_default();
    std::iter::once(first)
        .chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)))
        .collect()
}
