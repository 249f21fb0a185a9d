//! Decodes a document by its byte-order mark, its header or what it declares, and otherwise as UTF-8.

use encoding_rs::{Encoding, UTF_8};

const HEAD_BYTES: usize = 4096;

/// `content_type` is in lower case.
pub fn decode(bytes: &[u8], content_type: &str) -> String {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    let tags = |name: &'static str| {
        head.split(name)
            .skip(1)
            .filter_map(|rest| rest.split('>').next())
    };
    let of_xml = tags("<?xml").find_map(|tag| named(tag, "encoding"));
    let of_html = tags("<meta").find_map(|tag| named(tag, "charset"));
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let declared = of_xml
        .or(of_html)
        .filter(|_| head.trim_start().starts_with('<'))
        .map(Encoding::output_encoding);

    let encoding = named(content_type, "charset").or(declared).unwrap_or(UTF_8);
    encoding.decode(bytes).0.into_owned()
}

/// The character set that `key=…` names in the text.
fn named(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text
        .split_once(key)?
        .1
        .trim_start()
        .strip_prefix('=')?
        .trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(
        value
            .split([' ', '"', '\'', ';', '/', '?'])
            .next()?
            .as_bytes(),
    )
}
