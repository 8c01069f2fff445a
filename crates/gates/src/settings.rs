//! The variables as NCCL sees them: the environment, then the conf files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ringgauge_findings::{Finding, Place};

use crate::data::ValueKind;
use crate::generated::rules::*;
use crate::{Release, Setup};

const LARGEST_CONF_BYTES: u64 = 1 << 20;
const SYSTEM_CONF: &str = "/etc/nccl.conf";

pub(crate) struct Setting {
    pub(crate) value: String,
    /// The conf line, or `None` for the environment.
    pub(crate) place: Option<Place>,
}

pub(crate) struct Settings {
    release: Release,
    pub(crate) values: BTreeMap<String, Setting>,
    pub(crate) conf_files: Vec<String>,
}

impl Settings {
    pub(crate) fn read(setup: &Setup, release: Release, findings: &mut Vec<Finding>) -> Self {
        let values = setup
            .variables
            .iter()
            .map(|(name, value)| (name.clone(), Setting { value: value.clone(), place: None }));
        let mut settings = Self { release, values: values.collect(), conf_files: Vec::new() };
        let named = settings.text("NCCL_CONF_FILE").filter(|_| release.has(&CONF_FILE_VARIABLE));
        match named.filter(|path| !path.is_empty()).map(PathBuf::from) {
            Some(path) if !path.is_file() => findings.push(Finding::warning(
                "conf.missing",
                format!("NCCL_CONF_FILE names {}, which is not a file", path.display()),
                "Correct the path. NCCL says nothing, and does not read ~/.nccl.conf instead.",
            )),
            Some(path) => settings.apply_conf(&path, findings),
            None if setup.conf_files => settings.apply_user_conf(setup, findings),
            None => {}
        }
        if setup.conf_files {
            settings.apply_conf(Path::new(SYSTEM_CONF), findings);
        }
        settings
    }

    /// The value, if it is set and this release reads it.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.release.reads(name)?;
        self.values.get(name).map(|setting| setting.value.as_str())
    }

    /// The value as NCCL parses it, or the default.
    pub(crate) fn integer(&self, name: &str) -> Option<i64> {
        let default = match self.release.reads(name)? {
            ValueKind::Integer(default) => default,
            _ => None,
        };
        self.text(name).and_then(c_integer).map(|(value, _)| value).or(default)
    }

    /// The setting that turns off peer-to-peer transfers between GPUs, if one does.
    pub(crate) fn p2p_switched_off(&self) -> Option<(&'static str, &str)> {
        let off = |name| Some((name, self.text(name).filter(|value| turns_p2p_off(name, value))?));
        off("NCCL_P2P_DISABLE").or_else(|| off("NCCL_P2P_LEVEL"))
    }

    /// Adds the conf line that set `name`, if one did.
    pub(crate) fn located(&self, name: &str, finding: Finding) -> Finding {
        match self.values.get(name).and_then(|setting| setting.place.clone()) {
            Some(place) => finding.at(place),
            None => finding,
        }
    }

    fn apply_user_conf(&mut self, setup: &Setup, findings: &mut Vec<Finding>) {
        let conf_in = |home: &str| Path::new(home).join(".nccl.conf");
        let by_variable = setup.variables.get("HOME").map(|home| conf_in(home));
        let by_account = if self.release.has(&CONF_HOME_ENV) { None } else { account_home() };
        // An account that only a directory service knows has HOME as its best witness.
        let Some(read) = by_account.map(|home| conf_in(&home)).or(by_variable.clone()) else {
            return;
        };
        let is_other = |path: &PathBuf| path.canonicalize().ok() != read.canonicalize().ok();
        if let Some(unread) = by_variable.filter(|path| path.is_file() && is_other(path)) {
            findings.push(Finding::warning(
                CONF_HOME_PASSWD.id,
                format!(
                    "{} is not read: before 2.30 NCCL takes the home directory from the password \
                     database, not from HOME",
                    unread.display()
                ),
                format!("Move it to {}, or from 2.23 name it in NCCL_CONF_FILE.", read.display()),
            ));
        }
        self.apply_conf(&read, findings);
    }

    /// Reads the file as NCCL does, faults included, so nothing is decoded or trimmed.
    fn apply_conf(&mut self, path: &Path, findings: &mut Vec<Finding>) {
        if !path.is_file() {
            return;
        }
        let file = Place::in_file(path.display().to_string());
        let mut bytes = Vec::new();
        let fits = File::open(path).and_then(|opened| {
            ringgauge_files::read_within(opened, &mut bytes, LARGEST_CONF_BYTES)
        });
        let fault = match fits {
            Err(error) => Some(format!("cannot be read: {error}")),
            Ok(false) => Some("is larger than 1 MiB".into()),
            Ok(_) if bytes.contains(&0) => Some("is UTF-16 or binary, which NCCL ignores".into()),
            Ok(_) => (bytes.trim_ascii_end().contains(&b'\r') && !bytes.contains(&b'\n'))
                .then(|| "has only carriage returns, so NCCL takes it for one line".into()),
        };
        if let Some(fault) = fault {
            let (message, remedy) =
                (format!("the file {fault}"), "Save it as plain ASCII text with Unix line ends.");
            findings.push(Finding::warning("conf.unreadable", message, remedy).at(file));
            return;
        }
        self.conf_files.push(file.file().to_owned());
        for (number, mut line) in (1..).zip(String::from_utf8_lossy(&bytes).split('\n')) {
            if self.release.has(&CONF_CRLF) {
                line = line.strip_suffix('\r').unwrap_or(line);
            }
            if line.trim_start().starts_with('#') || line.trim().is_empty() {
                // Before `CONF_COMMENTS` such a line set a variable that nothing reads.
                continue;
            }
            let place = file.clone().on_line(number);
            findings.extend(self.apply_conf_line(line, &place).map(|finding| finding.at(place)));
        }
    }

    fn apply_conf_line(&mut self, line: &str, place: &Place) -> Option<Finding> {
        let plain = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        let Some((name, value)) = line.split_once('=').filter(|(name, _)| plain(name)) else {
            let comments =
                if self.release.has(&CONF_COMMENTS) { "; # starts a comment" } else { "" };
            return Some(Finding::warning(
                "conf.syntax",
                format!("{line:?} sets nothing that NCCL reads"),
                format!("Write NAME=value with no `export`, spaces or byte-order mark{comments}."),
            ));
        };
        let Some(earlier) = self.values.get(name) else {
            let setting = Setting { value: value.to_owned(), place: Some(place.clone()) };
            self.values.insert(name.to_owned(), setting);
            return None;
        };
        let source = earlier.place.as_ref().map_or("the environment".into(), Place::to_string);
        let message = format!("{name}={value} loses to {:?} from {source}", earlier.value);
        let remedy = "The first value wins: environment, user file, then /etc/nccl.conf.";
        (earlier.value != value).then(|| Finding::info(CONF_ORDER.id, message, remedy))
    }
}

pub(crate) fn turns_p2p_off(name: &str, value: &str) -> bool {
    let is = |number| c_integer(value).is_some_and(|(parsed, _)| parsed == number);
    match name {
        "NCCL_P2P_DISABLE" => is(1),
        "NCCL_P2P_LEVEL" => value == "LOC" || (value.starts_with('0') && is(0)),
        _ => false,
    }
}

fn account_home() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let uid =
        status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().next()?;
    fs::read_to_string("/etc/passwd").ok()?.lines().find_map(|line| {
        let fields: Vec<_> = line.split(':').collect();
        (fields.len() > 5 && fields[2] == uid).then(|| fields[5].to_owned())
    })
}

/// C's `strtoll` with base 0: the value and the text left over. `None` where NCCL falls back to
/// the default, which is for empty text and on overflow.
pub(crate) fn c_integer(text: &str) -> Option<(i64, &str)> {
    if text.is_empty() {
        return None;
    }
    let signed = text.trim_start_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c']);
    let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let (digits, rest) = digits.split_at(digits.chars().take_while(|c| c.is_digit(radix)).count());
    if digits.is_empty() {
        return Some((0, text));
    }
    let size = i128::from_str_radix(digits, radix).ok()?;
    Some((i64::try_from(if signed.starts_with('-') { -size } else { size }).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_parse_as_in_c() {
        for (text, expected) in [
            ("0x10", Some((16, ""))),
            ("010", Some((8, ""))),
            ("08", Some((0, "8"))),
            (" -4M", Some((-4, "M"))),
            ("0x", Some((0, "x"))),
            ("true", Some((0, "true"))),
            ("-9223372036854775808", Some((i64::MIN, ""))),
            ("9223372036854775808", None),
            ("", None),
        ] {
            assert_eq!(c_integer(text), expected, "{text}");
        }
    }
}
