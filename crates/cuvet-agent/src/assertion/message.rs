//! Reads the line that the driver prints for each thread whose assertion fails:
//!
//! ```text
//! FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [X,Y,Z] Assertion `EXPRESSION` failed.
//! ```

use cuvet_ledger::event::Assertion;

pub fn parse(text: &str) -> Option<Assertion> {
    let (place, rest) = text.split_once(": block: [")?;
    let (block, rest) = rest.split_once("], thread: [")?;
    let (thread, rest) = rest.split_once("] Assertion `")?;
    let expression = rest.trim_end().strip_suffix("` failed.")?.to_owned();
    // A path and a function's name may both have colons.
    let (file, line) = place.match_indices(": ").find_map(|(end, _)| {
        let (file, line) = place[..end].rsplit_once(':')?;
        Some((file.to_owned(), line.parse().ok()?))
    })?;
    Some(Assertion { expression, file, line, thread: triple(thread)?, block: triple(block)? })
}

fn triple(text: &str) -> Option<[u32; 3]> {
    let numbers: Option<Vec<_>> = text.split(',').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colons_and_quotes_stay_in_their_fields() {
        let text = "/a: b/k.cu:16: void at::f(T) [with T = n::m]: block: [2,0,0], \
                    thread: [31,1,0] Assertion `i < n && \"`i` failed.\"` failed.\n";
        let expected = Assertion {
            expression: "i < n && \"`i` failed.\"".into(),
            file: "/a: b/k.cu".into(),
            line: 16,
            thread: [31, 1, 0],
            block: [2, 0, 0],
        };
        assert_eq!(parse(text), Some(expected));
        assert_eq!(parse("coredump: Starting GPU coredump generation\n"), None);
    }
}
