//! git's names are bytes, and ours are text. A byte that is not UTF-8 is carried as a character of Unicode's last
//! private plane, so that two names never become one and a tree is written back with the bytes that it had.

use std::borrow::Cow;

/// The byte `b` is carried as the character `FIRST + b`.
const FIRST: u32 = 0x10_FE00;
/// In UTF-8, each of those characters starts with this byte.
const LEAD: u8 = 0xF4;

fn carried(c: char) -> Option<u8> {
    u32::from(c).checked_sub(FIRST)?.try_into().ok()
}

pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && is_text(text)
    {
        return text.into();
    }
    let carry = |byte: u8| char::from_u32(FIRST + u32::from(byte));
    let mut name = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match carried(c) {
                Some(_) => name.extend(c.to_string().bytes().filter_map(carry)),
                None => name.push(c),
            }
        }
        name.extend(chunk.invalid().iter().copied().filter_map(carry));
    }
    name.into()
}

pub fn to_bytes(name: &str) -> Cow<'_, [u8]> {
    if is_text(name) {
        return name.as_bytes().into();
    }
    name.chars()
        .flat_map(|c| carried(c).map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte]))
        .collect()
}

/// Whether git has the name just as it reads here.
pub fn is_text(name: &str) -> bool {
    !name.as_bytes().contains(&LEAD) || name.chars().all(|c| carried(c).is_none())
}

/// For a message, with bytes as git quotes them: `caf\351.md`.
pub fn shown(name: &str) -> String {
    name.chars()
        .map(|c| carried(c).map_or_else(|| c.to_string(), |byte| format!("\\{byte:03o}")))
        .collect()
}

/// `dir/name`, where either may be empty.
pub fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() || name.is_empty() {
        [dir, name].concat()
    } else {
        [dir, "/", name].concat()
    }
}

/// Whether git would check out a file or directory of this name on Linux, macOS and Windows alike.
pub fn is_portable_name(name: &str) -> bool {
    name.len() <= 255
        && gix::validate::path::component(name.into(), None, Default::default()).is_ok()
}

/// Whether every checkout can hold a file at this path, and git gives it no meaning.
pub fn is_publishable_name(path: &str) -> bool {
    // With the directories above it, a longer path is more than a checkout on Windows can hold.
    const MAX_BYTES: usize = 200;
    let is_portable = |name: &str| {
        is_portable_name(name)
            && !name.to_lowercase().starts_with(".git")
            && !name.contains(char::is_control)
    };
    path.len() <= MAX_BYTES && path.split('/').all(is_portable)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_bytes_come_back_as_they_were() {
        let pieces: [&[u8]; 6] = [
            b"a",
            b"\xe9",
            b"\xf4",
            "é".as_bytes(),
            "\u{fffd}".as_bytes(),
            "\u{10fee9}".as_bytes(),
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..4)
                .flat_map(|_| pieces[random.usize(..pieces.len())])
                .copied()
                .collect();
            assert_eq!(*super::to_bytes(&super::from_bytes(&bytes)), *bytes);
        }
    }
}
