//! The two CSV formats: buffer lifetimes, and RMM's log.

use std::collections::HashMap;

use super::log::Log;
use super::table::Table;
use super::totals::Totals;

pub fn read(bytes: &[u8]) -> Result<Log, String> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let text = text.trim_start_matches('\u{feff}');
    if let Some(table) = Table::find(text, ["id", "lower", "upper", "size"]) {
        lifetimes(table)
    } else if let Some(table) = Table::find(text, ["action", "pointer", "size", "stream"]) {
        rmm(table)
    } else {
        Err("it is not a cuvet trace, nor UTF-8 CSV with the header `id,lower,upper,size` or RMM's \
             `Thread,Time,Action,Pointer,Size,Stream`"
            .into())
    }
}

/// A row is a buffer that is allocated at step `lower` and freed at step `upper`. Within a step,
/// frees come first, and then rows go by id; where ids are names, by their order in the file.
fn lifetimes(table: Table<4>) -> Result<Log, String> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Phase {
        Free,
        Allocate,
        /// For a buffer that lives within one step.
        LateFree,
    }
    let (mut events, mut sizes) = (Vec::new(), Vec::new());
    let mut totals = Totals::default();
    let note = table.each_row(|[id, lower, upper, size]| {
        if totals.is_total([&id, &lower, &upper, &size])? {
            return Ok(());
        }
        let (first, last) = (lower.whole_number()?, upper.whole_number()?);
        if last < first {
            return Err(upper.error(&format!("no less than lower, which is {first}")));
        }
        let rank = (id.whole_number().unwrap_or(u64::MAX), sizes.len());
        events.push((first, Phase::Allocate, rank));
        events.push((last, if last == first { Phase::LateFree } else { Phase::Free }, rank));
        sizes.push(size.whole_number()?);
        Ok(())
    })?;
    events.sort_unstable();
    let (mut log, mut blocks) = (Log::default(), vec![0; sizes.len()]);
    for (_, phase, (_, row)) in events {
        match phase {
            Phase::Allocate => blocks[row] = log.allocate(sizes[row], 0),
            Phase::Free | Phase::LateFree => log.free(blocks[row], 0),
        }
    }
    log.notes.extend(note.into_iter().chain(totals.note()));
    Ok(log)
}

fn rmm(table: Table<4>) -> Result<Log, String> {
    let (mut log, mut live) = (Log::default(), HashMap::new());
    let (mut failures, mut strays) = (0, 0);
    let note = table.each_row(|[action, pointer, size, stream]| {
        let (address, size, stream) =
            (pointer.hexadecimal()?, size.whole_number()?, stream.hexadecimal()?);
        match action.text.to_ascii_lowercase().as_str() {
            // RMM gives null for zero bytes.
            "allocate" | "free" if address == 0 => {}
            "allocate" => {
                if live.insert(address, log.allocate(size, stream)).is_some() {
                    return Err(
                        pointer.error("freed before it is allocated again: are the rows in order?")
                    );
                }
            }
            "free" => match live.remove(&address) {
                Some(block) => log.free(block, stream),
                None => strays += 1,
            },
            "allocate failure" => failures += 1,
            _ => return Err(action.error("allocate, free or allocate failure")),
        }
        Ok(())
    })?;
    log.notes.extend(note);
    log.left_out(failures, "allocations that failed");
    log.left_out(strays, "frees of memory that the log does not allocate");
    Ok(log)
}

#[cfg(test)]
mod tests {
    use super::super::log::Step::{Allocate, Free};
    use super::*;

    const CLEAN: &str = "id,lower,upper,size\n1,2,3,30\n0,2,2,20\n2,0,2,10\n";

    #[test]
    fn within_a_step_frees_come_first_and_then_rows_by_id() {
        let (allocate, free) =
            (|size| Allocate { size, stream: 0 }, |block| Free { block, stream: 0 });
        let expected = [allocate(10), free(0), allocate(20), allocate(30), free(1), free(2)];
        assert_eq!(read(CLEAN.as_bytes()).unwrap().steps, expected);
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        for saved in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "\r"),
            CLEAN.replace(',', ";"),
            CLEAN.replace(',', "\t"),
            CLEAN.replace(',', " , "),
            CLEAN.replace('\n', ",\n,,,\n\n"),
            CLEAN.replace("0\n", "0.0\n"),
            CLEAN.to_uppercase(),
            CLEAN.trim_end().to_owned(),
            format!("\u{feff}{CLEAN}"),
            format!("Tensors, \"first run\n\n{CLEAN}# the end"),
            format!("# {CLEAN}# one, \"two, three, four, five\n"),
            "note,size,upper,lower,\"id\"\n\"a,b\",30,3,2,1\n,20,2,2,0\n,\"10\",2,0,2".to_owned(),
        ] {
            assert_eq!(read(saved.as_bytes()), read(CLEAN.as_bytes()), "{saved:?}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_named_with_its_line() {
        for (row, message) in [
            ("0,0,1,1.024", "line 4: size is \"1.024\", but should be a whole number"),
            ("0,0,1,1,024", "line 4 has more cells than the header"),
            ("0,0,1,-1", "line 4: size is \"-1\""),
            ("0,0,1", "line 4: size is \"\""),
            ("0,5,1,8", "line 4: upper is \"1\", but should be no less than lower, which is 5"),
        ] {
            let error =
                read(format!("title\nid,lower,upper,size\n\n{row}").as_bytes()).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
        assert!(read(b"\xff\xfei\0d\0").unwrap_err().contains("UTF-8"));
    }

    #[test]
    fn a_total_is_left_out_with_a_note() {
        let named = "id,lower,upper,size\nsum,0,2,10\nmean,2,2,20\nout,2,3,30\n";
        for (rows, total) in [
            (CLEAN, "Total,4,7,60"),
            (CLEAN, "TOTAL:,,,60"),
            (CLEAN, "Gesamt,4,7,60"),
            (CLEAN, ",4,7,60"),
            (named, "Grand total,4,7,60"),
            (named, "Sum,4,7,60"),
            (named, "Gesamt,4,7,60"),
            (named, "Total bytes,,,60"),
        ] {
            let log = read(format!("{rows}{total}").as_bytes()).unwrap();
            assert_eq!(log.steps, read(CLEAN.as_bytes()).unwrap().steps, "{total}");
            assert_eq!(log.notes, ["left out rows of totals, the first on line 5: 1"]);
        }
    }

    #[test]
    fn a_row_that_may_be_no_buffer_is_named() {
        for row in ["Total,4,7,59", "Average,1,2,20", "#3,0,1,8"] {
            let error = read(format!("{CLEAN}{row}").as_bytes()).unwrap_err();
            assert!(error.starts_with("line 5: id is \""), "{error}");
        }
        let error = read(b"id,lower,upper,size\nTotal,0,1,8\n0,0,1,8").unwrap_err();
        assert!(error.starts_with("line 2: id is \"Total\""), "{error}");
    }

    #[test]
    fn an_open_quote_hides_no_row() {
        let error = read(b"id,lower,upper,size,note\n0,0,2,8,\"big\n1,0,2,8,x\n").unwrap_err();
        assert!(error.ends_with("is its quote closed?"), "{error}");
    }

    #[test]
    fn an_rmm_row_may_start_with_a_hash() {
        let header = "Thread,Time,Action,Pointer,Size,Stream\n# a comment\n";
        let log = read(format!("{header}#1,10:00,allocate,0x100,64,0").as_bytes()).unwrap();
        assert_eq!(log.steps, [Allocate { size: 64, stream: 0 }]);
        assert_eq!(log.notes, ["replayed rows that start with `#`, the first on line 3: 1"]);
        let error = read(format!("{header}#1,10:00,resize,0x100,64,0").as_bytes()).unwrap_err();
        assert!(error.starts_with("line 3: action is \"resize\""), "{error}");
    }

    #[test]
    fn an_rmm_log_keeps_its_streams_and_says_what_it_leaves_out() {
        let log = read(
            b"Thread,Time,Action,Pointer,Size,Stream\n\
              7,10:00:00.000001,free,0x900,8,0\n\
              7,10:00:00.000002,allocate,0x100,64,0\n\
              7,10:00:00.000003,allocate,(nil),0,0\n\
              7,10:00:00.000004,allocate failure,(nil),99999,0\n\
              8,10:00:00.000005,free,0x100,64,0x5a\n",
        );
        let log = log.unwrap();
        assert_eq!(log.steps, [Allocate { size: 64, stream: 0 }, Free { block: 0, stream: 0x5a }]);
        assert_eq!(log.notes.len(), 2);
    }
}
