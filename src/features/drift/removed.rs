//! The standard modules that Python has removed, and what its release notes offer in their place.

pub struct Removal {
    pub module: &'static str,
    /// The first Python 3 without it.
    pub minor: u32,
    /// The proposal that decided it, if there was one.
    pub pep: Option<u32>,
    pub replacement: &'static str,
}

const fn dead_battery(module: &'static str, minor: u32, replacement: &'static str) -> Removal {
    Removal { module, minor, pep: Some(594), replacement }
}

const fn retired(module: &'static str, minor: u32, replacement: &'static str) -> Removal {
    Removal { module, minor, pep: None, replacement }
}

const NOTHING: &str = "The standard library has no replacement.";
const FILE_TYPES: &str = "Use filetype, puremagic or python-magic from PyPI.";
const OWN_REGEX_PARTS: &str = "It was a private part of re. Use re itself.";

#[rustfmt::skip]
const REMOVALS: &[Removal] = &[
    retired("dummy_threading", 9, "Use threading."),
    retired("_dummy_thread", 9, "Use _thread."),
    retired("formatter", 10, NOTHING),
    Removal { module: "parser", minor: 10, pep: Some(617), replacement: "Use ast." },
    Removal { module: "symbol", minor: 10, pep: Some(617), replacement: "Use ast." },
    retired("binhex", 11, NOTHING),
    dead_battery("asynchat", 12, "Use asyncio."),
    dead_battery("asyncore", 12, "Use asyncio."),
    dead_battery("smtpd", 12, "Use aiosmtpd from PyPI."),
    Removal { module: "distutils", minor: 12, pep: Some(632), replacement: "Use setuptools or packaging from PyPI, or sysconfig." },
    retired("imp", 12, "Use importlib."),
    dead_battery("aifc", 13, "Use standard-aifc from PyPI."),
    dead_battery("audioop", 13, "Use audioop-lts from PyPI."),
    dead_battery("cgi", 13, "Use urllib.parse for query strings and email.message for headers, or multipart or standard-cgi from PyPI."),
    dead_battery("cgitb", 13, "Use standard-cgitb from PyPI."),
    dead_battery("chunk", 13, "Use standard-chunk from PyPI."),
    dead_battery("crypt", 13, "Use hashlib, or argon2-cffi or legacycrypt from PyPI."),
    dead_battery("imghdr", 13, FILE_TYPES),
    dead_battery("mailcap", 13, "Use mimetypes."),
    dead_battery("msilib", 13, NOTHING),
    dead_battery("nis", 13, NOTHING),
    dead_battery("nntplib", 13, "Use pynntp from PyPI."),
    dead_battery("ossaudiodev", 13, "For playback, use pygame from PyPI."),
    dead_battery("pipes", 13, "Use subprocess, and shlex.quote for pipes.quote."),
    dead_battery("sndhdr", 13, FILE_TYPES),
    dead_battery("spwd", 13, "Use python-pam from PyPI."),
    dead_battery("sunau", 13, "Use standard-sunau from PyPI."),
    dead_battery("telnetlib", 13, "Use telnetlib3 or Exscript from PyPI."),
    dead_battery("uu", 13, "Use base64."),
    dead_battery("xdrlib", 13, "Use standard-xdrlib from PyPI."),
    retired("lib2to3", 13, "Use LibCST or parso from PyPI."),
    retired("sre_compile", 15, OWN_REGEX_PARTS),
    retired("sre_constants", 15, OWN_REGEX_PARTS),
    retired("sre_parse", 15, OWN_REGEX_PARTS),
];

/// The removal that explains why Python 3.`minor` lacks `module`.
pub fn removal(module: &str, minor: u32) -> Option<&'static Removal> {
    REMOVALS.iter().find(|removal| removal.module == module && removal.minor <= minor)
}
