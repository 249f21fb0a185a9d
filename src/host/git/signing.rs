//! SSH signatures, made and checked by `ssh-keygen` with the settings that git itself uses for commits.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::NamedTempFile;

use super::{Error, Repo, Result};
use crate::pure::id::Digest;

const NAMESPACE: &str = "git-prose";

#[derive(Clone)]
pub struct Keygen(PathBuf);

impl Repo {
    pub fn keygen(&self) -> Keygen {
        Keygen(
            self.config_path("gpg.ssh.program")
                .unwrap_or("ssh-keygen".into()),
        )
    }

    /// A setting that names a file, which may start with `~/`.
    pub fn config_path(&self, key: &str) -> Option<PathBuf> {
        let text = self.config(key).filter(|text| !text.is_empty())?;
        Some(
            text.strip_prefix("~/")
                .zip(std::env::home_dir())
                .map_or_else(|| text.clone().into(), |(rest, home)| home.join(rest)),
        )
    }

    /// An armoured signature by `user.signingkey`: a key's file, or a public key whose other half ssh-agent has.
    pub fn sign(&self, message: &str) -> Result<String> {
        let key = self
            .config_path("user.signingkey")
            .ok_or_else(|| Error::Signing("`user.signingkey` is not set".to_owned()))?;
        let literal = key
            .to_str()
            .and_then(|text| {
                text.strip_prefix("key::")
                    .or(text.starts_with("ssh-").then_some(text))
            })
            .filter(|_| !key.exists());
        let public = literal.map(temporary).transpose()?;
        let key = self.top().join(&key);
        let file = public.as_ref().map_or(&*key, NamedTempFile::path);
        let args = ["-Y", "sign", "-n", NAMESPACE]
            .into_iter()
            .chain(public.as_ref().map(|_| "-U"))
            .map(OsStr::new)
            .chain(["-f".as_ref(), file.as_os_str()]);
        match self.keygen().run(args, message)? {
            output if output.status.success() && !output.stdout.is_empty() => {
                Ok(String::from_utf8_lossy(&output.stdout).replace('\r', ""))
            }
            output => Err(Error::Signing(crate::pure::text::one_line(
                &String::from_utf8_lossy(&output.stderr),
            ))),
        }
    }
}

impl Keygen {
    /// Whether a key that the allowed-signers file lists for this time made the signature.
    pub fn verifies(
        &self,
        allowed: &Path,
        message: &str,
        signature: &str,
        time: jiff::Timestamp,
    ) -> Result<bool> {
        let file = temporary(signature)?;
        // Before OpenSSH 9.1 the time can only be local.
        let time = jiff::tz::TimeZone::system()
            .to_datetime(time)
            .strftime("-Overify-time=%Y%m%d%H%M%S")
            .to_string();
        let run = |words: &[&str]| {
            self.run(
                words.iter().map(OsStr::new).chain([
                    "-f".as_ref(),
                    allowed.as_os_str(),
                    "-s".as_ref(),
                    file.path().as_os_str(),
                    time.as_ref(),
                ]),
                message,
            )
        };
        for principal in String::from_utf8_lossy(&run(&["-Y", "find-principals"])?.stdout).lines() {
            if run(&["-Y", "verify", "-n", NAMESPACE, "-I", principal])?
                .status
                .success()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The fingerprint of whatever key made the signature, if it is good.
    pub fn signer(&self, message: &str, signature: &str) -> Result<Option<String>> {
        let file = temporary(signature)?;
        let output = self.run(
            ["-Y", "check-novalidate", "-n", NAMESPACE, "-s"]
                .map(OsStr::new)
                .into_iter()
                .chain([file.path().as_os_str()]),
            message,
        )?;
        Ok(String::from_utf8_lossy(&output.stdout)
            .split_whitespace()
            .next_back()
            .filter(|_| output.status.success())
            .map(str::to_owned))
    }

    fn run<'a>(&self, args: impl Iterator<Item = &'a OsStr>, input: &str) -> Result<Output> {
        let run = || {
            let mut child = Command::new(&self.0)
                .args(args)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            // If it stops reading, its exit status says why.
            let _ = child
                .stdin
                .take()
                .map(|mut stdin| stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        };
        run()
            .map_err(|error| Error::Signing(format!("{} cannot be run: {error}", self.0.display())))
    }
}

fn temporary(text: &str) -> Result<NamedTempFile> {
    NamedTempFile::new()
        .and_then(|mut file| writeln!(file, "{}", text.trim()).map(|()| file))
        .map_err(Error::io(std::env::temp_dir()))
}

/// A file in git's allowed-signers format.
#[derive(Clone)]
pub struct Signers {
    pub path: PathBuf,
    /// Of its content.
    pub digest: Digest,
    pub keygen: Keygen,
}

impl Signers {
    pub fn read(repo: &Repo, path: PathBuf) -> std::io::Result<Self> {
        Ok(Self {
            digest: Digest::of(std::fs::read(&path)?),
            keygen: repo.keygen(),
            path,
        })
    }
}
