//! The cluster's TLS keys: one self-signed certificate and its private key, in one PEM file.
//!
//! Every machine presents that certificate and trusts no other. Possession of the file is therefore the only
//! credential, and the certificate is not bound to a host name.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::runtime::{Error, ErrorKind, Result};

const KEY_FILE_NAME: &str = "cluster.pem";

/// The subject name in the certificate, which clients verify instead of the host name.
const CERTIFICATE_NAME: &str = "joinsh";

#[derive(Clone)]
pub struct TlsKeys {
    directory: PathBuf,
    pem: Arc<[u8]>,
}

impl TlsKeys {
    /// Reads the keys from `directory`, or from the default directory. Fails if other users can read them.
    pub fn read(directory: Option<&Path>) -> Result<Self> {
        let directory = resolve_directory(directory)?;
        let path = directory.join(KEY_FILE_NAME);
        let make_read_error = |cause| {
            Error::io(format_args!("cannot read the cluster's keys, {}", path.display()), &cause)
                .with_help("copy the scheduler's keys directory there, or name one with --keys")
        };
        let pem = std::fs::read(&path).map_err(make_read_error)?.into();
        let read_mode =
            |path: &Path| path.metadata().map(|metadata| metadata.permissions().mode()).map_err(make_read_error);
        // Group or others can read the file if they have execute permission on the directory and read on the file.
        if read_mode(&directory)? & (read_mode(&path)? >> 2) & 0o011 != 0 {
            return Err(make_permanent_error(format!("other users can read the cluster's keys, {}", path.display()))
                .with_help("restrict the file to its owner with chmod 600"));
        }
        Ok(Self { directory, pem })
    }

    /// Generates keys that only their owner can read, unless keys exist. Returns the directory if it wrote them.
    pub fn create_if_missing(directory: Option<&Path>) -> Result<Option<PathBuf>> {
        let directory = resolve_directory(directory)?;
        if directory.join(KEY_FILE_NAME).exists() {
            return Ok(None);
        }
        let write_keys = || {
            let pem = generate_pem().map_err(io::Error::other)?;
            DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            file.write_all(pem.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(directory.join(KEY_FILE_NAME)).map_err(|persist_error| persist_error.error)
        };
        match write_keys() {
            Ok(_) => Ok(Some(directory)),
            Err(cause) if directory.join(KEY_FILE_NAME).exists() && cause.kind() == io::ErrorKind::AlreadyExists => {
                Ok(None)
            }
            Err(cause) => Err(Error::io(format_args!("cannot write keys to {}", directory.display()), &cause)),
        }
    }

    pub(super) fn to_server_config(&self) -> ServerTlsConfig {
        ServerTlsConfig::new().identity(self.to_identity()).client_ca_root(Certificate::from_pem(&self.pem))
    }

    pub(super) fn to_client_config(&self) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .identity(self.to_identity())
            .ca_certificate(Certificate::from_pem(&self.pem))
            .domain_name(CERTIFICATE_NAME)
    }

    fn to_identity(&self) -> Identity {
        Identity::from_pem(&self.pem, &self.pem)
    }

    pub(super) fn make_invalid_error(&self, cause: &str) -> Error {
        make_permanent_error(format!("the keys in {} are damaged: {cause}", self.directory.display()))
            .with_help("copy the scheduler's keys directory again")
    }

    pub(super) fn make_mismatch_error(&self, peer: &str) -> Error {
        make_permanent_error(format!("{peer} has other keys than those in {}", self.directory.display()))
            .with_help("copy the scheduler's keys directory there, or name one with --keys")
    }
}

/// Generates a certificate and its key. P-256 is the fastest to verify, and each statement connects all worker pairs.
fn generate_pem() -> Result<String, rcgen::Error> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    Ok(rcgen::CertificateParams::new([CERTIFICATE_NAME.to_owned()])?.self_signed(&key)?.pem() + &key.serialize_pem())
}

/// Creates an error that is not retried, unlike one of kind [`ErrorKind::Cluster`].
pub(super) fn make_permanent_error(message: String) -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::PermissionDenied), message)
}

fn resolve_directory(directory: Option<&Path>) -> Result<PathBuf> {
    let xdg_config_home = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let default_directory = xdg_config_home
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .map(|config| config.join("joinsh/keys"));
    let make_no_home_error = || {
        make_permanent_error("there is no home directory for the cluster's keys".into())
            .with_help("name one with --keys")
    };
    directory.map(Path::to_path_buf).or(default_directory).ok_or_else(make_no_home_error)
}
