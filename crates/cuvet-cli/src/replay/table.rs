//! Finding named columns in a CSV file, as programs write it or as a spreadsheet saves it.

use std::io::Cursor;

use csv::{ReaderBuilder, StringRecord, Trim};

/// How far down the header may be, below titles and comments.
const HEADER_WITHIN: usize = 50;

pub struct Table<const N: usize> {
    names: [&'static str; N],
    columns: [usize; N],
    header_line: u64,
    width: usize,
    /// Over the lines below the header, with comments blanked.
    reader: csv::Reader<Cursor<String>>,
}

pub struct Cell<'a> {
    pub text: &'a str,
    pub line: u64,
    column: &'static str,
}

fn reader(text: String, delimiter: u8) -> csv::Reader<Cursor<String>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    builder.from_reader(Cursor::new(text))
}

fn cells(line: &str, delimiter: u8) -> StringRecord {
    reader(line.to_owned(), delimiter).records().next().and_then(Result::ok).unwrap_or_default()
}

/// Whether a line starts with `#` and cannot be a row, since it lacks one of the columns or has no
/// number in any.
fn is_comment(line: &str, delimiter: u8, columns: &[usize]) -> bool {
    if !line.trim_start().starts_with('#') {
        return false;
    }
    let cells: Vec<&str> = line.split(char::from(delimiter)).collect();
    let is_number = |cell: &str| unquoted(cell.trim()).starts_with(|it: char| it.is_ascii_digit());
    columns.iter().any(|&column| column >= cells.len())
        || !columns.iter().any(|&column| is_number(cells[column]))
}

/// A space before a quote hides the quote from the CSV reader.
fn unquoted(cell: &str) -> &str {
    cell.trim_matches('"').trim()
}

impl<const N: usize> Table<N> {
    /// Looks for a header with all of `names`, in any order and any case.
    pub fn find(text: &str, names: [&'static str; N]) -> Option<Self> {
        let mut rest = text;
        for (line, header_line) in text.split_inclusive('\n').zip(1..).take(HEADER_WITHIN) {
            rest = &rest[line.len()..];
            for delimiter in *b",;\t|" {
                // NumPy writes its header as a comment.
                let header = cells(line.trim_start_matches('#'), delimiter);
                let column = |name: &&str| {
                    header.iter().position(|cell| unquoted(cell).eq_ignore_ascii_case(name))
                };
                let found: Vec<usize> = names.iter().filter_map(column).collect();
                if let Ok(columns) = <[usize; N]>::try_from(found) {
                    let lines = rest.split_inclusive('\n');
                    let rows =
                        lines.map(|it| if is_comment(it, delimiter, &columns) { "\n" } else { it });
                    let (width, reader) = (header.len(), reader(rows.collect(), delimiter));
                    return Some(Self { names, columns, header_line, width, reader });
                }
            }
        }
        None
    }

    /// Calls `row` with the named cells of each row that is neither blank nor a comment nor the header
    /// again. Returns a note if any row starts with `#`, which its author may have meant to leave out.
    pub fn each_row(
        mut self,
        mut row: impl FnMut([Cell; N]) -> Result<(), String>,
    ) -> Result<Option<String>, String> {
        let (mut record, mut marked) = (StringRecord::new(), Vec::new());
        let mut open_quote = None;
        while self.reader.read_record(&mut record).map_err(|error| error.to_string())? {
            // A record's own position is before any blank lines, so count back from its end.
            let line = self.header_line + self.reader.position().line() - 1;
            let breaks = record.iter().map(|cell| cell.matches('\n').count() as u64).sum::<u64>();
            open_quote = (breaks > 0).then(|| line.saturating_sub(breaks));
            let cells: [Cell; N] = std::array::from_fn(|index| Cell {
                text: unquoted(record.get(self.columns[index]).unwrap_or_default()),
                line,
                column: self.names[index],
            });
            if record.iter().skip(self.width).any(|cell| !cell.is_empty()) {
                return Err(format!(
                    "line {line} has more cells than the header: is a number split by a separator?"
                ));
            }
            let is_header = cells.iter().all(|cell| cell.text.eq_ignore_ascii_case(cell.column));
            if !is_header && record.iter().any(|cell| !cell.is_empty()) {
                row(cells)?;
                if record[0].starts_with('#') {
                    marked.push(line);
                }
            }
        }
        if let Some(line) = open_quote {
            return Err(format!(
                "a cell runs from about line {line} to the last one: is its quote closed?"
            ));
        }
        Ok(marked.first().map(|first| {
            format!(
                "replayed rows that start with `#`, the first on line {first}: {}",
                marked.len()
            )
        }))
    }
}

impl Cell<'_> {
    pub fn error(&self, expected: &str) -> String {
        let shown: String = self.text.chars().take(40).collect();
        format!("line {}: {} is {shown:?}, but should be {expected}", self.line, self.column)
    }

    /// "1.024" and "1,024" could each be read two ways; "1024.0" and "1024.00" cannot.
    pub fn whole_number(&self) -> Result<u64, String> {
        let digits = match self.text.split_once(['.', ',']) {
            Some((digits, "0" | "00")) => digits,
            _ => self.text,
        };
        digits.parse().map_err(|_| self.error("a whole number in plain digits, without separators"))
    }

    pub fn hexadecimal(&self) -> Result<u64, String> {
        let text = self.text.to_ascii_lowercase();
        match text.as_str() {
            "(nil)" => Ok(0),
            text => u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16)
                .map_err(|_| self.error("a hexadecimal address")),
        }
    }
}
