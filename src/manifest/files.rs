//! Reads paths into files of documents.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::diagnostic::FileDiagnostic;
use super::documents;
use super::object::ManifestFile;

const LARGEST_FILE: u64 = 256 << 20;

/// Reads files, folders and `-`, in the order given. Folders are read in the order of their names.
pub fn read_manifests(paths: &[PathBuf]) -> Vec<Result<ManifestFile, FileDiagnostic>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(read(path));
            continue;
        }
        let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_hidden(entry))
        {
            match entry {
                Ok(entry) if is_manifest(&entry) => files.push(read(entry.path()).map(ManifestFile::found_in_folder)),
                Ok(_) => {}
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    files.push(Err(FileDiagnostic::new(&error.path().unwrap_or(path).to_string_lossy(), None, &error)))
                }
            }
        }
    }
    files
}

fn is_manifest(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    entry.file_type().is_file() && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads one file.
pub fn read(path: &Path) -> Result<ManifestFile, FileDiagnostic> {
    let name = path.to_string_lossy();
    decode_manifest(&name, &read_bytes(path).map_err(|error| FileDiagnostic::new(&name, None, error))?)
}

/// Parses the bytes of one file.
pub fn decode_manifest(name: &str, bytes: &[u8]) -> Result<ManifestFile, FileDiagnostic> {
    // The text is UTF-8 unless a byte-order mark says otherwise, as in kubectl.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let documents =
        documents::parse(&text).map_err(|error| FileDiagnostic::new(name, Some(error.line), error.cause))?;
    Ok(ManifestFile::new(name.to_owned(), documents))
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    if reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("larger than {} MiB; split it", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}
