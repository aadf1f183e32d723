//! The `--write-suppressions` file: the narrowest rule for each finding.

use std::collections::HashSet;

use super::outcome::Outcome;
use crate::analysis::Analysis;
use crate::failure::Failure;
use crate::printable::printable;
use crate::suppress::{FIRST_LINE, KERNEL};
use crate::symbols::{Frame, Symbols, names};

pub fn report(analysis: &Analysis, _: &Outcome) -> String {
    let (mut text, mut written) = (format!("{FIRST_LINE}\n"), HashSet::new());
    for entry in analysis.findings() {
        let finding = &entry.diagnostic;
        let kernel = Frame { function: finding.kernel.clone(), ..Frame::default() };
        let own = finding.at.iter().chain([&kernel]).find_map(|it| subject(it, &analysis.symbols));
        let others = entry.other_places.iter().filter_map(|it| subject(it, &analysis.symbols));
        text += &format!("\n# {}\n", printable(&finding.message));
        if own.is_none() {
            text += "# No rule can name this finding, which has no stack.\n";
        }
        let name = finding.kernel.as_deref().map(names::full);
        let in_kernel = name.map(|name| format!(" {KERNEL}{}", pattern(&name))).unwrap_or_default();
        for subject in own.into_iter().chain(others) {
            let rule = format!("{} {subject}{in_kernel}\n", finding.kind.name());
            text += if written.insert(rule.clone()) { &rule } else { "# A rule above has it.\n" };
        }
    }
    text
}

pub fn failure(failure: &Failure) -> String {
    format!("{FIRST_LINE}\n\n# Nothing was checked: {}\n", printable(&failure.message))
}

fn subject(frame: &Frame, symbols: &Symbols) -> Option<String> {
    if let Some((file, line)) = frame.source() {
        Some(format!("file:{}:{line}", pattern(symbols.shorten(file))))
    } else if let Some(function) = &frame.function {
        Some(format!("function:{}", pattern(function)))
    } else {
        let module = frame.module.as_deref()?;
        Some(format!("module:{}", pattern(module.rsplit('/').next()?)))
    }
}

/// With `*` for each character that would start a comment, end the line or be trimmed.
fn pattern(text: &str) -> String {
    let is_lost = |at: usize, character: char| {
        let is_outermost = at == 0 || at + character.len_utf8() == text.len();
        let starts_comment =
            character == '#' && text[..at].chars().next_back().is_none_or(char::is_whitespace);
        starts_comment || character.is_control() || (character.is_whitespace() && is_outermost)
    };
    text.char_indices().map(|(at, it)| if is_lost(at, it) { '*' } else { it }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lambda_keeps_its_number_and_no_comment_starts() {
        assert_eq!(pattern("each<{lambda()#1}>"), "each<{lambda()#1}>");
        assert_eq!(pattern("#a #b.cu"), "*a *b.cu");
    }
}
