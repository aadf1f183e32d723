//! Writes the checked twin of each kernel in a PTX file, to read or to give to `ptxas`.
//!
//! `cargo run -p cuvet-ptx --example twin -- FILE.ptx FOLDER [MAX_REGISTERS]`
//!
//! `CUVET_WATCH` is the sum of 1 for `--uninit`, 2 for `--races=streams` and 4 for `--races=kernels`.

use std::error::Error;
use std::path::Path;

use cuvet_abi::{Instrumenter, Options};
use cuvet_ptx::check::Source;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [file, folder, limit @ ..] = &arguments[..] else {
        return Err("usage: twin FILE.ptx FOLDER [MAX_REGISTERS]".into());
    };
    let options = Options {
        max_registers: limit.first().map(|limit| limit.parse()).transpose()?,
        watch: std::env::var("CUVET_WATCH").map_or(Ok(0), |flags| flags.parse())?,
        ..Options::default()
    };
    let source = Source::new(cuvet_ptx::parse(&std::fs::read_to_string(file)?)?);
    std::fs::create_dir_all(folder)?;
    for (index, kernel) in
        source.module().functions.iter().filter(|function| function.is_kernel).enumerate()
    {
        match source.twin(&kernel.name, &options) {
            Ok(twin) => {
                println!(
                    "{index}.ptx: {:.70}: {} roots, {} sites, unchecked {:?}",
                    kernel.name,
                    twin.plan.roots.len(),
                    twin.plan.sites.len(),
                    twin.plan.unchecked
                );
                std::fs::write(Path::new(folder).join(format!("{index}.ptx")), twin.code)?;
            }
            Err(reason) => println!("{:.70}: {reason}", kernel.name),
        }
    }
    Ok(())
}
