//! Which file a node with `by: block` reads, and which it writes.

use super::{FileSlot, Intent};
use crate::pure::blocks::Syntax;
use crate::pure::glob::Glob;
use crate::pure::name::join;
use crate::pure::view::View;

/// The need that names the source: one with `each`, or else the first file in the format that is published,
/// or else the first file.
fn source_slot<'i>(intent: &'i Intent, key: Option<&str>) -> Option<&'i FileSlot> {
    let each = || intent.files.iter().filter(|slot| slot.each);
    let of_key = key.and_then(|key| each().find(|slot| Glob(&slot.glob).matches(key)));
    let files = || {
        intent
            .files
            .iter()
            .filter(|slot| Glob(&slot.glob).is_literal() && !Glob(&slot.glob).has_braces())
    };
    let syntax = intent
        .runtime
        .publish
        .first()
        .and_then(|glob| Syntax::of(glob));
    let is_page = |slot: &&FileSlot| {
        if syntax.is_some() {
            return Syntax::of(&slot.glob) == syntax;
        }
        [".md", ".mdx", ".markdown"]
            .iter()
            .any(|end| slot.glob.to_lowercase().ends_with(end))
    };
    of_key
        .or_else(|| each().next())
        .or_else(|| files().find(is_page))
        .or_else(|| files().next())
}

/// The view that selects a part of the source. Only that part wakes the node, so only that is its page.
pub fn section(intent: &Intent, key: Option<&str>) -> Option<View> {
    source_slot(intent, key)?
        .view
        .clone()
        .filter(|view| matches!(view, View::Section(_)))
}

/// The source and the target of a node, or of its instance with this key. The error says why there are none.
pub fn paths(intent: &Intent, key: Option<&str>) -> Result<(String, String), String> {
    let slot = source_slot(intent, key)
        .ok_or("`by: block` needs a page to read; require `each` of a glob, or name one file")?;
    let source = key.filter(|_| slot.each).unwrap_or(&slot.glob);
    let publish = Glob(
        intent
            .runtime
            .publish
            .first()
            .ok_or("it has no `publish`")?,
    );
    let name = source.rsplit('/').next().unwrap_or(source);
    let below = source
        .strip_prefix(Glob(&slot.glob).stem())
        .unwrap_or(source)
        .trim_start_matches('/');
    let below = if below.is_empty() { name } else { below };
    let mut target = if publish.is_literal() && !slot.each {
        publish.0.to_owned()
    } else {
        join(publish.stem(), below)
    };
    // `content/**/*.fr.md` asks for another ending, as Hugo names its translations.
    let extension = source.rfind('.').map_or("", |at| &source[at..]);
    let globs = publish.alternatives();
    let glob = globs
        .iter()
        .find(|glob| glob.ends_with(extension))
        .or(globs.first());
    if let Some((_, ending)) = glob
        .and_then(|glob| glob.rsplit_once('*'))
        .filter(|_| !publish.matches(&target))
    {
        let old = slot.glob.rsplit_once('*').map_or("", |(_, old)| old);
        let bare = target
            .strip_suffix(old)
            .filter(|_| !old.is_empty())
            .or(target.rsplit_once('.').map(|it| it.0));
        let bare = bare.unwrap_or(&target);
        target = [bare.strip_suffix(".en").unwrap_or(bare), ending].concat();
    }
    if target == source || !publish.matches(&target) {
        let next = "write `publish` as another directory, such as `docs/fr/**`";
        return Err(format!(
            "`{source}` would be published as `{target}`, which `{}` does not allow; {next}",
            publish.0
        ));
    }
    Ok((source.to_owned(), target))
}
