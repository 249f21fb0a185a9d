//! Lets the commands that run side by side in a clone see each other's spend before any of it has a receipt.
//!
//! Each has a file that holds its [`Share`], and holds a lock on that file for as long as it lives.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use foldhash::HashMap;

use super::Context;
use crate::host::disk;
use crate::pure::id::Digest;
use crate::pure::plan::{Amount, Neighbours, Others, Share};

/// Held while the shares are read and one is written.
const TURN: &str = "turn.lock";

pub(super) struct Spenders {
    dir: PathBuf,
    turn: File,
    own: File,
    own_path: PathBuf,
    /// How much of each other command's spend was on record when the ledgers were last read.
    on_record: HashMap<PathBuf, Amount>,
}

struct Spender {
    path: PathBuf,
    share: Share,
    is_alive: bool,
}

impl Spenders {
    pub fn join(context: &Context) -> io::Result<Self> {
        let dir = context
            .repo
            .common_dir
            .join("prose")
            .join(Digest::of(&context.root.dir).short())
            .join("spending");
        std::fs::create_dir_all(&dir)?;
        let turn = File::create(dir.join(TURN))?;
        turn.lock()?;
        let (own, own_path) = tempfile::NamedTempFile::new_in(&dir)?.keep()?;
        own.lock()?;
        let spenders = Self {
            dir,
            turn,
            own,
            own_path,
            on_record: HashMap::default(),
        };
        // A command that still runs needs the files of those that have ended since it read the ledgers.
        let others = spenders.others();
        if others.iter().all(|other| !other.is_alive) {
            for other in others {
                std::fs::remove_file(other.path)?;
            }
        }
        spenders.turn.unlock()?;
        Ok(spenders)
    }

    fn others(&self) -> Vec<Spender> {
        let read = |path: PathBuf| {
            let is_alive = File::open(&path).ok()?.try_lock_shared().is_err();
            let share = postcard::from_bytes(&std::fs::read(&path).ok()?).unwrap_or_default();
            Some(Spender {
                path,
                share,
                is_alive,
            })
        };
        disk::entries(&self.dir)
            .filter(|path| *path != self.own_path && !path.ends_with(TURN))
            .filter_map(read)
            .collect()
    }
}

/// An error here is dropped, as with any cache: the commands then see each other's spend once it has a receipt.
impl Neighbours for Spenders {
    fn begin_count(&mut self) {
        let _ = self.turn.lock();
        let on_record = |other: Spender| {
            let amount = if other.is_alive {
                other.share.recorded
            } else {
                other.share.drawn
            };
            (other.path, amount)
        };
        self.on_record = self.others().into_iter().map(on_record).collect();
        let _ = self.turn.unlock();
    }

    fn take_turn(&mut self) -> Others {
        let _ = self.turn.lock();
        let mut others = Others::default();
        for Spender {
            path,
            share,
            is_alive,
        } in self.others()
        {
            others.drawn =
                others.drawn + share.drawn - self.on_record.get(&path).copied().unwrap_or_default();
            if is_alive {
                others.reserved = others.reserved + share.reserved;
            }
        }
        others
    }

    fn end_turn(&mut self, own: Share) {
        if let Ok(bytes) = postcard::to_stdvec(&own) {
            let _ = self.own.write_all_at(&bytes, 0);
        }
        let _ = self.turn.unlock();
    }
}
