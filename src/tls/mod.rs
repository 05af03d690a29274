//! Where the serving certificate comes from: a folder, our own CAs in a Secret, or this process alone.

mod certificate;
mod folder;
mod issue;
mod local;
pub mod managed;
mod validity;

use std::io;
use std::path::PathBuf;

pub use certificate::Certificate;
pub use folder::from_folder;
pub use local::LocalCertificate;
pub use validity::Validity;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("tls.crt and tls.key in {} are not a PEM certificate and its key", .0.display())]
    Decode(PathBuf, #[source] io::Error),
    #[error("could not make a certificate")]
    Generate(#[from] rcgen::Error),
    #[error("could not use the certificate just made")]
    Load(#[source] io::Error),
}
