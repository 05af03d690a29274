//! The format `-o yaml`, which is the input with the changes applied.

use std::collections::HashMap;
use std::io::{self, Write};

use crate::manifest::{CheckReport, ManifestFile, to_yaml};

/// Prints every input document, with its patches applied.
pub fn write<'a>(
    out: &mut impl Write,
    report: &CheckReport,
    files: impl Iterator<Item = &'a ManifestFile>,
) -> io::Result<()> {
    // Changes are grouped by the address of their document, because a file may be named twice.
    let mut changes: HashMap<_, Vec<_>> = HashMap::new();
    for result in &report.results {
        changes.entry(std::ptr::from_ref(result.object.document)).or_default().push(result);
    }
    for (index, original) in files.filter(|file| !file.is_foreign()).flat_map(ManifestFile::documents).enumerate() {
        let mut document = original.clone();
        for result in changes.get(&std::ptr::from_ref(original)).into_iter().flatten() {
            let object =
                document.pointer_mut(&result.object.pointer).ok_or_else(|| io::Error::other("a List lost an item"))?;
            json_patch::patch_unsafe(object, &result.patch).map_err(io::Error::other)?;
        }
        let separator = if index == 0 { "" } else { "---\n" };
        write!(out, "{separator}{}", to_yaml(&document).map_err(io::Error::other)?)?;
    }
    Ok(())
}
