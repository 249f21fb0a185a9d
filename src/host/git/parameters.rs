//! The settings of `git -c NAME=VALUE`, which git hands on in `GIT_CONFIG_PARAMETERS`. gix does not read that variable.

use gix::bstr::{BString, ByteSlice};

/// Adds those settings. As in git, they outrank `GIT_CONFIG_COUNT` and every file.
pub fn apply(options: gix::open::Options, _: gix::sec::Trust) -> gix::open::Options {
    options.cli_overrides(parse(
        std::env::var_os("GIT_CONFIG_PARAMETERS")
            .unwrap_or_default()
            .as_encoded_bytes(),
    ))
}

/// Each setting as `NAME=VALUE`, or as `NAME` for a bare flag. git writes `'NAME'='VALUE'` and `'NAME'=`; before 2.31,
/// `'NAME=VALUE'` and `'NAME'`.
fn parse(mut rest: &[u8]) -> Vec<BString> {
    let mut settings = Vec::new();
    while let Some(mut setting) = quoted(&mut rest) {
        let mut is_usable = true;
        if let Some(after) = rest.strip_prefix(b"=") {
            rest = after;
            // gix would cut such a name in two. Only a subsection, such as a URL, can hold `=`, and we read none.
            is_usable = !setting.contains(&b'=');
            if let Some(value) = quoted(&mut rest) {
                setting.push(b'=');
                setting.extend(value);
            }
        }
        settings.extend(is_usable.then(|| setting.into()));
        rest = rest.trim_ascii_start();
    }
    settings
}

/// Takes a word in single quotes, in which `'\''` and `'\!'` stand for one character.
fn quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut word = Vec::new();
    loop {
        let (part, after) = rest.strip_prefix(b"'")?.split_once_str("'")?;
        word.extend(part);
        let [b'\\', escaped, more @ ..] = after else {
            *rest = after;
            return Some(word);
        };
        word.push(*escaped);
        *rest = more;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_both_of_gits_formats() {
        let given = br"'a.b'='it'\''s=1'\!'' 'a.flag'= 'a.empty'='' 'url.x?y=z.insteadof'='w' 'old.a=1' 'old.flag'";
        assert_eq!(
            super::parse(given),
            ["a.b=it's=1!", "a.flag", "a.empty=", "old.a=1", "old.flag"]
        );
    }
}
