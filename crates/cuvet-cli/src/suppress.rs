//! The `--suppress` file.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use cuvet_ledger::Kind;
use cuvet_wire::fits;

use crate::explain::Diagnostic;
use crate::failure::{Context, Failure};
use crate::symbols::{Frame, names};

const HEADER: &str = "cuvet-suppressions";
const VERSION: &str = "1";
pub const FIRST_LINE: &str = "cuvet-suppressions 1";
pub const KERNEL: &str = "kernel:";
const LARGEST: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct SuppressFlags {
    /// Leave out the findings that this file lists
    #[arg(long = "suppress", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Leave out the findings that this one line of such a file matches
    #[arg(long = "suppress-rule", value_name = "RULE", value_parser = checked_rule)]
    pub rules: Vec<String>,
}

impl SuppressFlags {
    /// The text of each file, and of one that holds the single rules.
    pub fn texts(&self) -> Result<Vec<String>, Failure> {
        let mut texts = self.files.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
        if !self.rules.is_empty() {
            texts.push(format!("{FIRST_LINE}\n{}\n", self.rules.join("\n")));
        }
        Ok(texts)
    }
}

/// One rule, once it is known to parse.
pub fn checked_rule(line: &str) -> Result<String, String> {
    if line.contains(['\n', '\r']) {
        return Err("a rule is one line".to_owned());
    }
    Rule::parse(without_comment(line)).map(|_| line.to_owned())
}

#[derive(Debug, Default, PartialEq)]
pub struct Suppressions {
    rules: Vec<Rule>,
}

#[derive(Debug, PartialEq)]
struct Rule {
    /// `None` for every kind.
    kind: Option<Kind>,
    subject: Subject,
    pattern: String,
    /// A pattern that the finding's kernel must fit too.
    kernel: Option<String>,
    has_matched: bool,
}

#[derive(Debug, PartialEq)]
enum Subject {
    Function,
    Module,
    File { line: Option<u32> },
}

/// The file's text, once it is known to parse.
pub fn read(path: &Path) -> Result<String, Failure> {
    let name = path.display();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .context(format!("cannot read {name}"))?;
    if bytes.len() as u64 > LARGEST {
        return Err(Failure::new(format!("{name}: a suppressions file may be at most 1 MiB")));
    }
    if bytes.contains(&0) {
        return Err(Failure::new(format!(
            "{name}:1: this is UTF-16 or not text; save it as UTF-8"
        )));
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Suppressions::default().add(&text).map_err(|error| Failure::new(format!("{name}:{error}")))?;
    Ok(text)
}

impl Suppressions {
    /// From texts that [`read`] gave, here or where a trace was made.
    pub fn from_texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Self, Failure> {
        let mut all = Self::default();
        texts.into_iter().try_for_each(|text| all.add(text)).context("bad suppressions")?;
        Ok(all)
    }

    /// An error starts with the line's number.
    fn add(&mut self, text: &str) -> Result<(), String> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut lines = (1..)
            .zip(text.split(['\n', '\r']).map(without_comment))
            .filter(|(_, line)| !line.is_empty());
        let (number, header) = lines.next().unwrap_or((1, ""));
        match header.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            [HEADER, VERSION] => {}
            [HEADER, other] => {
                return Err(format!("{number}: this cuvet reads version {VERSION}, not {other}"));
            }
            _ => return Err(format!("{number}: the file must start with `{HEADER} {VERSION}`")),
        }
        for (number, line) in lines {
            self.rules.push(Rule::parse(line).map_err(|error| format!("{number}: {error}"))?);
        }
        Ok(())
    }

    pub fn matches(&mut self, diagnostic: &Diagnostic) -> bool {
        let kernel = Frame { function: diagnostic.kernel.clone(), ..Frame::default() };
        let frames = || diagnostic.stack.iter().chain([&kernel]);
        let mut is_matched = false;
        for rule in &mut self.rules {
            let is_of_kind = rule.kind.is_none_or(|kind| kind == diagnostic.kind);
            // Once one rule has matched, the others matter only if they never have.
            let matters = !is_matched || !rule.has_matched;
            let is_in_kernel = || {
                let fits = |pattern| diagnostic.kernel.iter().any(|name| fits_name(pattern, name));
                rule.kernel.as_deref().is_none_or(fits)
            };
            if is_of_kind && matters && is_in_kernel() && frames().any(|frame| rule.matches(frame))
            {
                (rule.has_matched, is_matched) = (true, true);
            }
        }
        is_matched
    }

    /// The rules that have matched no finding.
    pub fn unmatched(&self) -> BTreeSet<String> {
        self.rules.iter().filter(|rule| !rule.has_matched).map(Rule::to_string).collect()
    }
}

/// A lambda's name has `#` in it, so a comment's must follow a space.
fn without_comment(line: &str) -> &str {
    let starts_word = |&at: &usize| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    let comment = line.match_indices('#').map(|(at, _)| at).find(starts_word);
    line[..comment.unwrap_or(line.len())].trim()
}

/// Takes `kernel:PATTERN` off a rule's end. `kernel::` is a namespace, and `kernel:7` a file's line.
fn split_kernel(text: &str) -> (&str, Option<&str>) {
    let lower_case = text.to_ascii_lowercase();
    let clause = lower_case.match_indices(KERNEL).find_map(|(at, _)| {
        let (before, pattern) = (&text[..at], text[at + KERNEL.len()..].trim());
        let is_clause = before.ends_with(char::is_whitespace)
            && !pattern.starts_with(|first: char| first == ':' || first.is_ascii_digit());
        if is_clause { Some((before, Some(pattern))) } else { None }
    });
    clause.unwrap_or((text, None))
}

fn fits_name(pattern: &str, mangled: &str) -> bool {
    let full = names::full(mangled);
    [mangled, &full, full.split('<').next().unwrap_or_default()].iter().any(|it| fits(pattern, it))
}

impl std::fmt::Display for Rule {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (kind, pattern) = (self.kind.map_or("*", Kind::name), &self.pattern);
        match self.subject {
            Subject::Function => write!(out, "{kind} function:{pattern}"),
            Subject::Module => write!(out, "{kind} module:{pattern}"),
            Subject::File { line: None } => write!(out, "{kind} file:{pattern}"),
            Subject::File { line: Some(line) } => write!(out, "{kind} file:{pattern}:{line}"),
        }?;
        self.kernel.iter().try_for_each(|kernel| write!(out, " {KERNEL}{kernel}"))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, String> {
        const FORM: &str = "expected a kind, then `function:`, `file:` or `module:` and a pattern";
        let (kind, rest) = line.split_once(char::is_whitespace).ok_or(FORM)?;
        let known = Kind::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(kind));
        if known.is_none() && kind != "*" {
            let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
            return Err(format!("`{kind}` is no kind of finding; use * or {}", names.join(", ")));
        }
        let (rest, kernel) = split_kernel(rest);
        let (subject, pattern) = rest.split_once(':').ok_or(FORM)?;
        let mut pattern = pattern.trim();
        let subject = match &*subject.trim().to_lowercase() {
            "function" => Subject::Function,
            "module" => Subject::Module,
            "file" => match pattern.rsplit_once(':') {
                Some((file, line)) => {
                    pattern = file.trim();
                    let number =
                        line.trim().parse().map_err(|_| format!("`{line}` is no line number"));
                    Subject::File { line: Some(number?) }
                }
                None => Subject::File { line: None },
            },
            _ => return Err(FORM.to_owned()),
        };
        if pattern.is_empty() || kernel == Some("") {
            return Err("the pattern is missing".to_owned());
        }
        let (pattern, kernel) = (pattern.to_owned(), kernel.map(str::to_owned));
        Ok(Self { kind: known, subject, pattern, kernel, has_matched: false })
    }

    fn matches(&self, frame: &Frame) -> bool {
        let fits = |text: &str| fits(&self.pattern, text);
        let fits_path =
            |path: &str| fits(path) || path.match_indices('/').any(|(at, _)| fits(&path[at + 1..]));
        match self.subject {
            Subject::Function => {
                frame.function.as_deref().is_some_and(|name| fits_name(&self.pattern, name))
            }
            Subject::Module => frame.module.as_deref().is_some_and(fits_path),
            Subject::File { line } => frame
                .source()
                .is_some_and(|(file, at)| fits_path(file) && line.is_none_or(|line| line == at)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Suppressions, String> {
        let mut suppressions = Suppressions::default();
        suppressions.add(text).map(|()| suppressions)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = parse(include_str!("../tests/fixtures/version-1.suppressions")).unwrap();
        assert_eq!(clean.rules.len(), 3);
        let untidy = "\u{feff}# ours\r\n\r\nCuvet-Suppressions\t1\r\n OUT-OF-BOUNDS\tFile: solver.cu : 7 \
                      # known\rleak  function:cache::*\r\n* module:libvendor.so*";
        assert_eq!(parse(untidy).unwrap(), clean);
    }

    #[test]
    fn errors_name_their_line() {
        for (text, start) in [
            ("", "1: the file must start"),
            ("\nleak file:a.cu", "2: the file must start"),
            ("cuvet-suppressions 2", "1: this cuvet reads version 1, not 2"),
            ("cuvet-suppressions 1\n\nleek file:a.cu", "3: `leek` is no kind"),
            ("cuvet-suppressions 1\nleak a.cu", "2: expected a kind"),
            ("cuvet-suppressions 1\nleak file:a.cu:x", "2: `x` is no line number"),
            ("cuvet-suppressions 1\nleak file:a.cu kernel:", "2: the pattern is missing"),
            ("cuvet-suppressions 1\nleak function:", "2: the pattern is missing"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn a_kernel_is_told_from_a_namespace_and_from_a_file() {
        for (text, pattern, kernel) in [
            (
                "* file:a b.cu:7\tKernel: run<int, kernel::Op>",
                "a b.cu",
                Some("run<int, kernel::Op>"),
            ),
            ("* function:run<int, kernel::Op>", "run<int, kernel::Op>", None),
            ("* file:my kernel:7", "my kernel", None),
        ] {
            let rule = Rule::parse(text).unwrap();
            assert_eq!((&*rule.pattern, rule.kernel.as_deref()), (pattern, kernel));
            assert_eq!(Rule::parse(&rule.to_string()).unwrap(), rule);
        }
    }

    #[test]
    fn rules_match_whole_names_and_the_ends_of_paths() {
        let frame = Frame {
            function: Some("_ZN3ops8for_eachI5ScaleEEviT_".into()),
            file: Some("/src/mesh/solver.cu".into()),
            line: 7,
            ..Frame::default()
        };
        let matches = |rule: &str| Rule::parse(&format!("* {rule}")).unwrap().matches(&frame);
        for rule in
            ["file:solver.cu:7", "file:mesh/*", "function:ops::for_each", "function:*r_e*<S*"]
        {
            assert!(matches(rule), "{rule}");
        }
        for rule in
            ["file:olver.cu", "file:solver.cu:8", "function:ops", "function:o*x*h", "module:*"]
        {
            assert!(!matches(rule), "{rule}");
        }
    }
}
