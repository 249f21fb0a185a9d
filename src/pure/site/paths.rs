//! Arithmetic on paths and addresses.

/// The path that `relative` names from a directory. It may lead up, but not out of the project.
pub fn resolve(dir: &str, relative: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in dir.split('/').chain(relative.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop()?,
            step => steps.push(step),
        }
    }
    Some(steps.join("/"))
}

/// The way from a directory to a path.
pub fn relative(dir: &str, path: &str) -> String {
    let from = Vec::from_iter(dir.split('/').filter(|step| !step.is_empty()));
    let to = Vec::from_iter(path.split('/').filter(|step| !step.is_empty()));
    let shared = from.iter().zip(&to).take_while(|it| it.0 == it.1).count();
    let up = vec![".."; from.len() - shared];
    [&up, &to[shared..]].concat().join("/")
}

/// The rest of a path that is this directory, or under it.
pub fn below<'p>(dir: &str, path: &'p str) -> Option<&'p str> {
    match path.strip_prefix(dir)? {
        rest if dir.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

/// The directory of a path.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}
