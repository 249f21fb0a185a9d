//! How the paths that a family publishes follow its keys. Only a render decides its paths, so these are forecasts.

use foldhash::HashMap;

use crate::graph::Mount;
use crate::host::git::join;
use crate::pass::Result;
use crate::pure::compile::Scope;
use crate::pure::glob::Glob;
use crate::pure::name::is_publishable_name;
use crate::store::{self, Snapshot};

/// What a key and its output may share, likeliest first: the path below the glob's stem, that without its
/// extensions, and the bare name.
pub fn likenesses(path: &str, glob: &str) -> [String; 3] {
    let below = path
        .strip_prefix(Glob(glob).stem())
        .unwrap_or(path)
        .trim_start_matches('/');
    let start = below.rfind('/').map_or(0, |at| at + 1);
    let end = below[start..]
        .find('.')
        .map_or(below.len(), |at| start + at);
    [below, &below[..end], &below[start..end]].map(str::to_owned)
}

/// The likenesses of one of a family's keys, if its keys are paths.
fn likenesses_of_key(family: &Mount, key: &str) -> Option<[String; 3]> {
    let origin = origin(family)?;
    let slot = origin
        .intent()
        .files
        .iter()
        .find(|slot| slot.each && Glob(&slot.glob).matches(key))?;
    Some(likenesses(key, &slot.glob))
}

/// A file that was published for `old_key`, with that key's part of its path replaced by the successor's.
pub fn renamed(path: &str, old_key: &str, successor: &Mount) -> Option<String> {
    let globs = &successor.intent().runtime.publish;
    let stem = Glob(globs.iter().find(|glob| Glob(glob).matches(path))?).stem();
    let old = likenesses_of_key(successor, old_key)?;
    let new = likenesses_of_key(successor, successor.key()?)?;
    let replace = |(old, new): (&String, &String)| {
        let is_whole_name = |at: &usize| {
            let after = &path[at + old.len()..];
            (*at == 0 || path[..*at].ends_with('/'))
                && (after.is_empty() || after.starts_with(['.', '/']))
        };
        let at = path
            .rmatch_indices(old.as_str())
            .map(|(at, _)| at)
            .filter(|at| *at >= stem.len())
            .find(is_whole_name)?;
        Some([&path[..at], new, &path[at + old.len()..]].concat())
    };
    let mut paths = old.iter().zip(&new).filter_map(replace);
    paths
        .find(|path| is_publishable_name(path) && globs.iter().any(|glob| Glob(glob).matches(path)))
}

/// The path that an instance publishes if it names its file after its member.
pub fn expected(instance: &Mount) -> Option<String> {
    let [below, bare, name] = likenesses_of_key(instance, instance.key()?)?;
    let globs = instance
        .intent()
        .runtime
        .publish
        .iter()
        .flat_map(|glob| Glob(glob).alternatives());
    globs
        .filter(|glob| !Glob(glob).is_literal())
        .find_map(|glob| {
            let glob = glob.as_str();
            let ending = glob.rsplit_once('*').map_or("", |(_, ending)| ending);
            let paths = [
                below.clone(),
                format!("{bare}{ending}"),
                format!("{name}{ending}"),
            ];
            paths
                .into_iter()
                .map(|path| join(Glob(glob).stem(), &path))
                .find(|path| Glob(glob).matches(path))
        })
}

/// The fixed part of a `publish` glob, if no checkout could hold that of any of them.
pub fn unpublishable_stem(mount: &Mount) -> Option<&str> {
    let globs = mount.intent().runtime.publish.iter();
    let mut stems = globs.map(|glob| Glob(glob).stem().trim_end_matches('/'));
    let first = stems.clone().next();
    first.filter(|_| stems.all(|stem| !stem.is_empty() && !is_publishable_name(stem)))
}

/// The expected paths of a family that cannot be published, each with what is wrong with it.
pub fn doomed(members: &[Mount], store: &Snapshot) -> Result<HashMap<String, String>> {
    let mut taken = HashMap::default();
    let mut newcomers = Vec::new();
    for member in members {
        let standing = store.standing(&member.dir)?;
        match (&standing.rendered, expected(member)) {
            (None, Some(path)) => newcomers.push(path),
            (Some(_), Some(path)) if standing.files.contains_key(&path) => {
                drop(taken.insert(path.to_lowercase(), path))
            }
            // This family's render chooses names of its own.
            (Some(_), Some(_)) if !standing.files.is_empty() => return Ok(HashMap::default()),
            _ => {}
        }
    }
    let mut doomed = HashMap::default();
    for path in newcomers {
        let twin = taken
            .entry(path.to_lowercase())
            .or_insert_with(|| path.clone());
        if !is_publishable_name(&path) {
            doomed.insert(
                path,
                "is a name that not every checkout can hold".to_owned(),
            );
        } else if *twin != path {
            doomed.insert(path, format!("differs from `{twin}` only in letter case"));
        } else if let Some(what) =
            store::never_published(&path, store.root, members[0].graph.nodes())
        {
            doomed.insert(path, format!("is {what}"));
        }
    }
    Ok(doomed)
}

/// The family whose `each` gives this one its keys: itself, or one that it follows instance by instance.
pub fn origin(family: &Mount) -> Option<Mount> {
    let mut mount = Mount::of(&family.graph, family.index);
    for _ in family.graph.nodes() {
        if mount.intent().files.iter().any(|slot| slot.each) {
            return Some(mount);
        }
        mount = mount.producer(
            &mount
                .intent()
                .edges
                .iter()
                .find(|edge| edge.scope == Scope::Instance)?
                .producer,
        )?;
    }
    None
}
