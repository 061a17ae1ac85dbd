//! Reads and replaces a model's file.

use crate::numeric::memory;
use crate::{Error, Result};
use atomic_write_file::AtomicWriteFile;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| failed(path, "read", &error);
    // The bytes, and the weights that are read from them.
    let numbers = 2.0 * path.metadata().map_err(unreadable)?.len() as f64 / 8.0;
    memory::check("loading", numbers, memory::DEFAULT_LIMIT, "free some memory first")?;
    std::fs::read(path).map_err(unreadable)
}

/// Writes beside the file, syncs, and renames, so that no interruption leaves a part of one.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    open(path)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| file.commit()))
        .map_err(|error| failed(path, "written", &error))
}

pub(super) fn ensure_writable(path: &Path) -> Result<()> {
    open(path).and_then(AtomicWriteFile::discard).map_err(|error| failed(path, "written", &error))
}

fn open(path: &Path) -> io::Result<AtomicWriteFile> {
    match path.metadata() {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        // Renaming would replace a pipe or a device.
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => AtomicWriteFile::open(target(path)),
    }
}

/// Where symbolic links lead, even if nothing is there yet. `metadata` has refused a loop of them.
fn target(path: &Path) -> PathBuf {
    path.read_link().map_or_else(|_| path.into(), |link| target(&path.with_file_name(link)))
}

pub(super) fn failed(path: &Path, verb: &str, error: &io::Error) -> Error {
    Error::File {
        path: path.into(),
        kind: error.kind(),
        reason: format!("cannot be {verb}: {error}"),
    }
}
