//! Verifies the ZIP archive of a workbook, whose checksums `calamine` never reaches because it stops reading early.

use std::io::{self, Cursor, Read};

use memchr::memmem::Finder;
use zip::ZipArchive;

use crate::runtime::Cancel;

/// Features whose handling costs another pass over a sheet, and that the markup of some part mentions.
#[derive(Debug, Clone, Copy, Default)]
pub struct PackageFeatures {
    pub may_have_merged_cells: bool,
    /// Whether the writer asks for every formula to be calculated on load, as those that cannot calculate do.
    pub requests_calculation: bool,
}

/// Decompresses every part of the archive `bytes`, and fails if one does not match its checksum.
pub fn verify_package(bytes: &[u8]) -> io::Result<PackageFeatures> {
    const BUFFER_BYTES: u64 = 256 << 10;
    /// More than the length of any search string, so that a match may straddle two reads.
    const OVERLAP_BYTES: usize = 32;
    let merge_finder = Finder::new("mergeCell ");
    let calculation_finders = [r#"fullCalcOnLoad="1""#, r#"fullCalcOnLoad="true""#].map(Finder::new);
    let (mut archive, mut features) = (ZipArchive::new(Cursor::new(bytes))?, PackageFeatures::default());
    for index in 0..archive.len() {
        let (mut part, mut buffer) = (archive.by_index(index)?, Vec::new());
        while part.by_ref().take(BUFFER_BYTES).read_to_end(&mut buffer)? > 0 {
            Cancel::check_current_thread().map_err(io::Error::other)?;
            features.may_have_merged_cells |= merge_finder.find(&buffer).is_some();
            features.requests_calculation |= calculation_finders.iter().any(|finder| finder.find(&buffer).is_some());
            buffer.drain(..buffer.len().saturating_sub(OVERLAP_BYTES));
        }
    }
    Ok(features)
}
