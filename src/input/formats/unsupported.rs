//! Recognizes formats that joinsh does not read, so that their bytes are not taken for delimited text.

use crate::input::decoded_file::trim_bom_and_whitespace;
use crate::runtime::{Error, ErrorKind, Result};

/// The first bytes of a file, and the name of its format.
const SIGNATURES: [(&[u8], &str); 11] = [
    (b"%PDF-", "a PDF document"),
    (br"{\rtf", "an RTF document"),
    (b"MIME-Version:", "a web archive (MHTML)"),
    (b"Obj\x01", "an Avro file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"$FL2@(#)", "an SPSS file"),
    (b"<stata_dta>", "a Stata file"),
    (b"7z\xbc\xaf", "a 7-Zip archive"),
    (b"Rar!\x1a", "a RAR archive"),
    (b"\x89PNG", "a PNG image"),
    (b"version https://git-lfs", "a Git LFS pointer"),
];

/// Fails if `head`, the start of the file `name`, is in a known format other than delimited text.
pub fn reject_unsupported_format(name: &str, head: &[u8]) -> Result<()> {
    let text = trim_bom_and_whitespace(head);
    let signature_format =
        SIGNATURES.iter().find(|(signature, _)| text.starts_with(signature)).map(|&(_, format)| format);
    let Some(format) = signature_format.or_else(|| detect_markup(text)) else { return Ok(()) };
    Err(Error::new(ErrorKind::Unsupported, format!("{name} is {format}, which joinsh does not read"))
        .with_help("export its table as CSV; if it really is delimited text, set its --delimiter"))
}

/// Returns the name of the markup language that `text` starts in. A header such as `<DATE>,<OPEN>` has no end tags.
fn detect_markup(text: &[u8]) -> Option<&'static str> {
    let text = text.starts_with(b"<").then(|| String::from_utf8_lossy(text).to_ascii_lowercase())?;
    let starts_with_element =
        text.split_once('>').is_some_and(|(_, rest)| rest.trim_start().starts_with('<')) && text.contains("</");
    let is_markup =
        starts_with_element || ["<?xml", "<!doctype", "<html"].iter().any(|prefix| text.starts_with(prefix));
    let is_html = ["<html", "<!doctype html", "<td"].iter().any(|tag| text.contains(tag));
    is_markup.then_some(if is_html { "an HTML page" } else { "an XML document" })
}
