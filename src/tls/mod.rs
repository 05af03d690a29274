//! Where the serving certificate comes from: a folder, our own CAs in a Secret, or this process alone.

mod certificate;
mod error;
mod folder;
mod issue;
mod local;
pub mod managed;
mod serving;
mod validity;

pub use certificate::Certificate;
pub use folder::tls_from_folder;
pub use local::LocalCertificate;
pub use serving::ServingCertificate;
pub use validity::Validity;
