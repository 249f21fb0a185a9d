//! Small things done to files on disk.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The paths in a directory. One that cannot be read has none.
pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = dir.read_dir().into_iter().flatten();
    listing.flatten().map(|entry| entry.path())
}

/// The plain files at or under a path, by name. No link is followed.
pub fn files_under(path: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    walkdir::WalkDir::new(path)
        .follow_root_links(false)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
}

/// Makes the directory that a file is to be in.
pub fn make_parent(file: &Path) -> io::Result<()> {
    std::fs::create_dir_all(file.with_file_name(""))
}

/// Makes the file and its directory if they are missing.
pub fn open_to_append(file: &Path) -> io::Result<File> {
    make_parent(file)?;
    File::options().append(true).create(true).open(file)
}

/// By its owner, which is what git records.
pub fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0)
}

/// The first `max` bytes of a file, or none if it is missing.
/// Only a plain file is opened, since a pipe would wait for ever.
pub fn read_plain(file: &Path, max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match file.symlink_metadata() {
        Ok(meta) if meta.is_file() => _ = File::open(file)?.take(max).read_to_end(&mut bytes)?,
        Ok(_) => return Err(io::Error::other("is not a plain file")),
        Err(_) => {}
    }
    Ok(bytes)
}
