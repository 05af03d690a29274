//! Reads files as text, or whole into documents.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::diagnostic::FileDiagnostic;
use super::documents;
use super::folders::{ExcludedPaths, files_in};
use super::object::ManifestFile;

/// The most bytes in one file, or in the output of a renderer.
pub const LARGEST_FILE: u64 = 256 << 20;

/// Reads files, folders and `-` whole, in the order given. Folders are read in the order of their names, and nothing in
/// them is rendered.
pub fn read_manifests(paths: &[PathBuf]) -> Vec<Result<ManifestFile, FileDiagnostic>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let found = files_in(path, &ExcludedPaths::default()).into_iter();
            files.extend(found.map(|path| read(&path?).map(ManifestFile::found_in_folder)));
        } else {
            files.push(read(path));
        }
    }
    files
}

/// Reads one file whole.
pub fn read(path: &Path) -> Result<ManifestFile, FileDiagnostic> {
    parse(&path.to_string_lossy(), &read_text(path)?)
}

/// Parses the bytes of one file.
pub fn decode_manifest(name: &str, bytes: &[u8]) -> Result<ManifestFile, FileDiagnostic> {
    parse(name, &decode(bytes.to_vec()))
}

fn parse(name: &str, text: &str) -> Result<ManifestFile, FileDiagnostic> {
    let documents = documents::parse(text).map_err(|error| FileDiagnostic::new(name, Some(error.line), error.cause))?;
    Ok(ManifestFile::new(name.to_owned(), documents))
}

/// Reads the text of a file, or of standard input for `-`.
pub fn read_text(path: &Path) -> Result<String, FileDiagnostic> {
    read_bytes(path).map(decode).map_err(|error| FileDiagnostic::new(&path.to_string_lossy(), None, error))
}

/// Turns bytes into text, which is UTF-8 unless a byte-order mark says otherwise, as in kubectl.
pub fn decode(bytes: Vec<u8>) -> String {
    match encoding_rs::UTF_8.decode(&bytes).0 {
        Cow::Owned(text) => text,
        // The bytes are valid, and are reused so that a large file is not held twice.
        Cow::Borrowed(_) => String::from_utf8(bytes).unwrap_or_default(),
    }
}

/// Reads the bytes of a file, or of standard input for `-`.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let reader: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        bytes.reserve_exact(file.metadata()?.len().min(LARGEST_FILE) as usize + 1);
        Box::new(file)
    };
    if reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("larger than {} MiB; split it", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}
