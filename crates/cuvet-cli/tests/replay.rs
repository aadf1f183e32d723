//! `cuvet replay`, on the simulated device and, with `CUVET_TEST_GPU=1`, on a GPU.

use std::fmt::Write;
use std::process::{Command, Output};

use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

fn devices() -> impl Iterator<Item = &'static str> {
    let gpu = std::env::var("CUVET_TEST_GPU").is_ok_and(|value| value == "1");
    [Some("sim"), gpu.then_some("gpu")].into_iter().flatten()
}

fn replay(log: &str, options: &[&str]) -> (Output, Value) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), log).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cuvet"));
    command.current_dir(&folder).args(["replay", "log.csv", "--json", "out.json"]).args(options);
    let output = command.output().unwrap();
    let written = std::fs::read(folder.path().join("out.json"));
    (output, written.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap()))
}

/// Each round frees every other block and asks for blocks that fit none of the holes, which is the
/// worst that can be done to a pool that cannot move pages. At most 512 MiB is live.
fn fragmenting_log() -> String {
    let (mut log, mut id) = (String::from("id,lower,upper,size\n"), 0);
    for (round, count) in [64, 16, 4].into_iter().enumerate() {
        for block in 0..count {
            let upper = if block % 2 == 0 { round + 1 } else { 9 };
            writeln!(log, "{id},{round},{upper},{}", (8 * MIB) << round).unwrap();
            id += 1;
        }
    }
    log
}

#[test]
fn remapping_holds_a_fragmenting_log_to_its_live_peak() {
    for device in devices() {
        let (output, mut figures) = replay(&fragmenting_log(), &["--device", device]);
        assert!(output.status.success(), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stdout)
                .contains("536870912 bytes (1.000 times peak live)")
        );
        assert!(figures["device"].take().is_string());
        let expected = json!({
            "version": 1, "device": null, "limit": null, "allocations": 84, "peak_live": 512 * MIB,
            "peak_reserved": 512 * MIB, "remapped": figures["remapped"], "failure": null, "notes": [],
        });
        assert_eq!(figures, expected);
        assert!(figures["remapped"].as_u64() >= Some(256 * MIB));
    }
}

#[test]
fn it_fails_when_the_limit_cannot_be_kept() {
    for device in devices() {
        let limited = |limit| replay(&fragmenting_log(), &["--device", device, "--limit", limit]);
        assert!(limited("536870912").0.status.success());
        let (output, figures) = limited("511MiB");
        assert_eq!(output.status.code(), Some(1));
        assert!(
            String::from_utf8_lossy(&output.stderr)
                .contains("stopped after 63 of 84 allocations: out of")
        );
        assert_eq!(figures["peak_reserved"], 504 * MIB);
    }
}

#[test]
fn an_rmm_log_is_replayed_on_its_streams() {
    let log = "Thread,Time,Action,Pointer,Size,Stream\n\
               1,10:00:00.000001,allocate,0x7f00,4194304,0\n\
               2,10:00:00.000002,free,0x7f00,4194304,0x55\n\
               2,10:00:00.000003,allocate,0x7f00,3000000,0x55\n";
    for device in devices() {
        let (_, figures) = replay(log, &["--device", device]);
        assert_eq!([&figures["peak_live"], &figures["peak_reserved"]], [4 * MIB; 2]);
    }
}

#[test]
fn bad_input_is_named() {
    for (log, options, message) in [
        ("", &[][..], "is not a cuvet trace"),
        ("id,lower,upper,size\n", &[], "has no allocation"),
        ("id,lower,upper,size\n0,0,1,big\n", &[], "line 2: size is \"big\""),
        ("cuvet-trace 99\n", &[], "trace version"),
        ("", &["--limit", "1.5GB"], "whole number"),
    ] {
        let (output, figures) = replay(log, options);
        assert_eq!((output.status.code(), figures), (Some(125), Value::Null));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}
