//! Tells buffers from the rows that a spreadsheet adds to a table of lifetimes, such as "Total".

use super::table::Cell;

/// What the rows so far say about the next.
#[derive(Default)]
pub struct Totals {
    buffers: usize,
    /// Some buffer's id is not a number.
    has_names: bool,
    sum: u128,
    sum_since_total: u128,
    /// Those of the id and of the two steps, which a table that is summed whole has too.
    other_sums: [u128; 3],
    lines: Vec<u64>,
}

impl Totals {
    /// Whether the next row is a total of the rows above. Fails for a row that looks like no buffer,
    /// but is not that either.
    pub fn is_total(&mut self, [id, lower, upper, size]: [&Cell; 4]) -> Result<bool, String> {
        let (bytes, is_name) = (size.whole_number().map(u128::from), id.whole_number().is_err());
        let label = id.text.trim_end_matches(':').trim().to_lowercase();
        let says_total = matches!(
            &*label,
            "total" | "totals" | "subtotal" | "grand total" | "total bytes" | "total size"
        );
        let others = [id, lower, upper].map(|cell| cell.whole_number().map_or(0, u128::from));
        let sums_all = self.buffers > 1
            && others[1..] == self.other_sums[1..]
            && (is_name || others[0] == self.other_sums[0]);
        let stands_out = is_name && self.buffers > 0 && !self.has_names;
        // A network may well have a tensor named "sum".
        let may_be_total =
            says_total || sums_all || ((stands_out || label == "sum") && self.buffers > 1);
        let adds_up = bytes.as_ref().is_ok_and(|it| [self.sum, self.sum_since_total].contains(it));
        if may_be_total && adds_up {
            self.lines.push(id.line);
            self.sum_since_total = 0;
            return Ok(true);
        }
        if says_total {
            return Err(id.error("a buffer's, since the size is not the sum of those above"));
        }
        if label == "average"
            && bytes
                .as_ref()
                .is_ok_and(|it| self.sum.checked_div(self.buffers as u128) == Some(*it))
        {
            return Err(id.error("a buffer's, and not the average of those above"));
        }
        if stands_out {
            return Err(id.error("a number like the ids above: is this row a buffer?"));
        }
        let bytes = bytes?;
        self.buffers += 1;
        self.has_names |= is_name;
        self.other_sums = std::array::from_fn(|index| self.other_sums[index] + others[index]);
        self.sum += bytes;
        self.sum_since_total += bytes;
        Ok(false)
    }

    pub fn note(&self) -> Option<String> {
        let (first, count) = (self.lines.first()?, self.lines.len());
        Some(format!("left out rows of totals, the first on line {first}: {count}"))
    }
}
