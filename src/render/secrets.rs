//! Finds the secrets of a render's environment in what it wrote.

use std::collections::BTreeMap;
use std::ffi::OsString;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem;

use crate::host::settings::Settings;
use crate::pure::compile::{Intent, Requirement};

/// A word of a secret's name ends in one of these.
const SECRET_WORDS: [&str; 13] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "CREDENTIAL",
    "WEBHOOK",
    "PASS",
    "PASSWD",
    "PWD",
    "PAT",
    "PASSPHRASE",
    "AUTHORIZATION",
    "COOKIE",
];
/// Ordinary words that end so too.
const ORDINARY_WORDS: [&str; 5] = ["BYPASS", "COMPASS", "COMPAT", "LOWPASS", "HIGHPASS"];
/// The shell's own directories.
const ORDINARY_NAMES: [&str; 2] = ["PWD", "OLDPWD"];
/// A shorter value would be found by chance.
const MIN_BYTES: usize = 12;
/// For a value that is known to be a secret.
const MIN_KNOWN_BYTES: usize = 6;

/// Each variable's name, with each spelling of its value. Longest first.
pub(super) struct Secrets(Vec<(String, Vec<u8>)>);

impl Secrets {
    pub fn of(variables: &BTreeMap<String, OsString>) -> Self {
        let mut all = Vec::new();
        for (name, value) in variables {
            let value = value.to_string_lossy();
            let is_secret = value.len() >= MIN_BYTES && names_a_secret(name);
            for secret in is_secret
                .then(|| value.trim().to_owned())
                .into_iter()
                .chain(url_passwords(&value))
            {
                all.extend(
                    spellings(&secret)
                        .into_iter()
                        .filter(|spelling| !spelling.is_empty())
                        .map(|spelling| (name.clone(), spelling.into_bytes())),
                );
            }
        }
        all.sort_by_key(|(_, spelling)| std::cmp::Reverse(spelling.len()));
        all.dedup();
        Self(all)
    }

    /// Adds a variable that is sent in a header. It counts if it is long, or if the header or its name speaks of a secret.
    pub fn add_sent(&mut self, header: &str, name: &str, value: &str) {
        let is_login = ["authorization", "cookie"]
            .iter()
            .any(|it| header.eq_ignore_ascii_case(it));
        let shortest = if is_login || names_a_secret(header) || names_a_secret(name) {
            MIN_KNOWN_BYTES
        } else {
            MIN_BYTES
        };
        self.add(name, value, shortest);
    }

    /// Adds a variable that its contract calls a secret, whatever its name.
    pub fn add_declared(&mut self, name: &str, value: &str) {
        self.add(name, value, MIN_KNOWN_BYTES);
    }

    fn add(&mut self, name: &str, value: &str, shortest: usize) {
        if value.trim().len() >= shortest {
            let spelled = spellings(value.trim())
                .into_iter()
                .filter(|spelling| !spelling.is_empty());
            self.0
                .extend(spelled.map(|spelling| (name.to_owned(), spelling.into_bytes())));
            self.0
                .sort_by_key(|(_, spelling)| std::cmp::Reverse(spelling.len()));
            self.0.dedup();
        }
    }

    /// The name of a variable whose value is in these bytes.
    pub fn find(&self, bytes: &[u8]) -> Option<&str> {
        self.0
            .iter()
            .find(|(_, spelling)| memmem::find(bytes, spelling).is_some())
            .map(|(name, _)| name.as_str())
    }

    pub fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        self.0
            .iter()
            .fold(bytes.to_vec(), |bytes, (name, spelling)| {
                let mut clean = Vec::new();
                let mut from = 0;
                for at in memmem::find_iter(&bytes, spelling) {
                    clean.extend([&bytes[from..at], b"[", name.as_bytes(), b"]"].concat());
                    from = at + spelling.len();
                }
                if from == 0 {
                    bytes
                } else {
                    [&clean, &bytes[from..]].concat()
                }
            })
    }
}

/// Whether a listed variable is called a secret, is named like one, or holds one.
pub(super) fn is_secret(variable: &Requirement, value: &str, settings: &Settings) -> bool {
    variable.secret
        || names_a_secret(&variable.name)
        || !url_passwords(value).is_empty()
        || Secrets::of(&settings.env).find(value.as_bytes()).is_some()
}

/// The name of a secret of this process or this contract that is in these bytes.
pub fn secret_in(bytes: &[u8], intent: &Intent, settings: &Settings) -> Option<String> {
    let mut secrets = Secrets::of(&settings.env);
    for wanted in intent.environment.iter().filter(|wanted| wanted.secret) {
        let value = settings.listed_text(intent, &wanted.name);
        secrets.add_declared(&wanted.name, &value.unwrap_or_default());
    }
    secrets.find(bytes).map(str::to_owned)
}

/// Whether a word of the name ends in one of the terms, or in its plural. In `apiKeyValue`, a capital starts a word.
fn names_a_secret(name: &str) -> bool {
    let letters: Vec<_> = name.chars().collect();
    let mut words = letters.chunk_by(|a, b| {
        a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase())
    });
    let is_secret = words.any(|word| {
        let word = String::from_iter(word).to_uppercase();
        let forms = [&word, word.strip_suffix('S').unwrap_or(&word)];
        !ORDINARY_WORDS.contains(&&*word)
            && SECRET_WORDS
                .iter()
                .any(|term| forms.iter().any(|it| it.ends_with(term)))
    });
    is_secret && !ORDINARY_NAMES.contains(&name)
}

/// Whether a tool's settings file has a login in it: a key that names a secret, or an address with a user.
pub(super) fn holds_a_credential(settings: &str) -> bool {
    let has_one = |line: &str| {
        let key = line
            .rsplit_once('=')
            .map_or("", |(key, _)| key)
            .to_lowercase();
        let mut hosts = line
            .split("://")
            .skip(1)
            .filter_map(|rest| rest.split('/').next());
        let is_login =
            names_a_secret(&key) || ["_auth", "header"].iter().any(|word| key.contains(word));
        // These name a program and a public key.
        let is_harmless = ["credential-provider", "signingkey"]
            .iter()
            .any(|word| key.contains(word));
        (is_login && !is_harmless) || hosts.any(|host| host.contains('@'))
    };
    settings.lines().any(has_one)
}

/// The password of `scheme://user:password@host`, as written and decoded. One that is short or is the
/// user's name, like `postgres`, is an ordinary word, and counts only between its `:` and `@`.
fn url_passwords(value: &str) -> Vec<String> {
    let login = || {
        value
            .split_once("://")?
            .1
            .split('/')
            .next()?
            .rsplit_once('@')?
            .0
            .split_once(':')
    };
    match login() {
        None | Some((_, "")) => Vec::new(),
        Some((user, password)) if password.len() < 6 || password == user => {
            vec![format!("{user}:{password}@")]
        }
        Some((_, password)) => {
            vec![
                password.to_owned(),
                percent_encoding::percent_decode_str(password)
                    .decode_utf8_lossy()
                    .into_owned(),
            ]
        }
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let mut all = vec![secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()];
    // In base64 it may start at any of three places in a group, and its ends mix with its neighbours.
    for offset in 0..3 {
        for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            let encoded = engine.encode([&[0; 2][..offset], secret.as_bytes()].concat());
            let pure = encoded
                .get((offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6)
                .unwrap_or_default();
            // `base64` wraps its lines at 76, so a long value is also known by its start.
            all.extend([pure, pure.get(..48).unwrap_or_default()].map(str::to_owned));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_has_a_word_that_ends_in_a_term() {
        for name in
            "PGPASSWORD APIKEY AWS_CREDENTIALS SECRET_KEY_BASE API_KEY2 X-Api-Key apiKeyValue npm_token".split(' ')
        {
            assert!(super::names_a_secret(name), "{name}");
        }
        for name in
            "DB_PASS PGPASS MYSQL_PWD GITHUB_PAT GPG_PASSPHRASE AUTHORIZATION smtpPass".split(' ')
        {
            assert!(super::names_a_secret(name), "{name}");
        }
        for name in "PWD OLDPWD PATH PATTERN PASSAGE PROXY_BYPASS COMPAT_LEVEL KEYCLOAK_HOST TOKENIZER_PATH KEYBOARD SECRETARY_EMAIL keycloakUrl".split(' ') {
            assert!(!super::names_a_secret(name), "{name}");
        }
    }
}
