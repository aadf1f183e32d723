//! The pool beside its peers, in one run. `docs/library.md` has the method.
//!
//!     cargo bench -p cuvet-c --bench pool -- [--peers FOLDER] [--repeats N] [--one-thread]

mod subjects;
mod workloads;

use cuvet::{Device, Select};
use std::ffi::CStr;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use subjects::{CAbi, CStreams, Cuvet, MallocAsync, Peer, STREAMS, Subject, Typed};

#[derive(Clone, Copy)]
enum Workload {
    Churn { threads: usize },
    Tail,
    OtherThread,
    OtherStream,
}

const WORKLOADS: [(&str, Workload); 5] = [
    ("1 thread", Workload::Churn { threads: 1 }),
    ("8 threads", Workload::Churn { threads: STREAMS }),
    ("1 thread, 99.9th percentile", Workload::Tail),
    ("Freed on another thread", Workload::OtherThread),
    ("Freed on another stream", Workload::OtherStream),
];

/// Each peer's name, shared library and variant.
const LIBRARIES: [(&str, &str, &CStr); 3] = [
    ("PyTorch", "torch.so", c""),
    ("RMM arena", "rmm.so", c"arena"),
    ("RMM pool", "rmm.so", c"pool"),
];

/// A cell begins no more runs after this long. One run of a peer on 8 threads takes seconds.
const TIME_LIMIT: Duration = Duration::from_millis(1500);

/// Sorted times from each seed, each on an allocator of its own.
fn samples<S>(repeats: u64, open: impl Fn() -> S, workload: impl Fn(&S, u64) -> f64) -> Vec<f64> {
    let start = Instant::now();
    let seeds = (0..repeats).take_while(|&seed| seed == 0 || start.elapsed() < TIME_LIMIT);
    let mut times: Vec<f64> = seeds.map(|seed| workload(&open(), seed)).collect();
    times.sort_by(f64::total_cmp);
    times
}

fn median(sorted: &[f64]) -> f64 {
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

fn cell(times: &[f64]) -> String {
    let (least, most, runs) = (times[0], times[times.len() - 1], times.len());
    format!("{:.0} ({least:.0} to {most:.0}, {runs})", median(times))
}

struct Contender<'a> {
    name: &'a str,
    /// Gives the time for one seed, on an allocator of its own.
    measure: Box<dyn Fn(Workload, u64) -> f64 + 'a>,
}

fn contender<'a, S: Subject>(name: &'a str, open: impl Fn() -> S + 'a) -> Contender<'a> {
    let measure = move |workload, seed| {
        let subject = &open();
        match workload {
            Workload::Churn { threads } => workloads::churn(subject, seed, threads, false),
            Workload::Tail => workloads::tail(subject, seed),
            Workload::OtherThread => workloads::other_thread(subject, seed),
            Workload::OtherStream => workloads::churn(subject, seed, 1, true),
        }
    };
    Contender { name, measure: Box::new(measure) }
}

struct Options {
    peers: Option<PathBuf>,
    repeats: u64,
    /// Only the churn on one thread.
    is_short: bool,
}

fn options() -> Result<Options, String> {
    let mut options = Options { peers: None, repeats: 5, is_short: false };
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    while let Some(option) = arguments.next() {
        match option.as_str() {
            "--peers" => {
                options.peers = Some(arguments.next().ok_or("--peers needs a folder")?.into())
            }
            "--repeats" => {
                let count = arguments.next().and_then(|count| count.parse().ok());
                options.repeats =
                    count.filter(|&count| count > 0).ok_or("--repeats needs a count")?;
            }
            "--one-thread" => options.is_short = true,
            _ => return Err("usage: pool [--peers FOLDER] [--repeats N] [--one-thread]".into()),
        }
    }
    Ok(options)
}

/// Each contender's sorted times. They take turns, so that a slow spell of the machine meets them all.
fn race(contenders: &[&Contender<'_>], workload: Workload, repeats: u64) -> Vec<Vec<f64>> {
    let mut times = vec![Vec::new(); contenders.len()];
    let mut spent = vec![Duration::ZERO; contenders.len()];
    for seed in 0..repeats {
        for (index, contender) in contenders.iter().enumerate() {
            if spent[index] < TIME_LIMIT {
                let start = Instant::now();
                times[index].push((contender.measure)(workload, seed));
                spent[index] += start.elapsed();
            }
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    times
}

/// Prints a row for each allocator.
fn compare(ours: &[Contender<'_>], theirs: &[Contender<'_>], workload: Workload, repeats: u64) {
    let times = race(&Vec::from_iter(theirs.iter().chain(ours)), workload, repeats);
    let (their_times, our_times) = times.split_at(theirs.len());
    let fastest_peer = their_times.iter().map(|times| median(times)).reduce(f64::min);
    for (peer, times) in theirs.iter().zip(their_times) {
        println!("| {} | {} | |", peer.name, cell(times));
    }
    for (own, times) in ours.iter().zip(our_times) {
        let ratio = fastest_peer.map(|peer| format!("{:.1}x", peer / median(times)));
        println!("| {} | {} | {} |", own.name, cell(times), ratio.unwrap_or_default());
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Options { peers, repeats, is_short } = options()?;
    let device = Device::open(Select::Any)?;
    println!("{}: ns for one free and one allocation, median (range, runs)", device.info().name);
    let device = &device;
    let ours = [
        contender("cuvet", || Cuvet::new(device, false)),
        contender("Typed buffers", || Typed(Cuvet::new(device, false))),
        contender("Shared streams", || Cuvet::new(device, true)),
        contender("C, default stream", || CAbi::new(device, CStreams::Default)),
        contender("C, cuvet's streams", || CAbi::new(device, CStreams::Created)),
        contender("C, cuvet's streams, never captured", || {
            CAbi::new(device, CStreams::NeverCaptured)
        }),
        contender("C, the program's streams", || CAbi::new(device, CStreams::Foreign)),
    ];
    let mut theirs = Vec::new();
    if Device::open(Select::Gpu).is_err() {
        println!("No peer is measured: they need a GPU.\n");
    } else {
        theirs.push(contender("cudaMallocAsync", || MallocAsync::new(device)));
        match &peers {
            Some(folder) => {
                for (name, file, variant) in LIBRARIES {
                    let path = folder.join(file);
                    if path.exists() {
                        theirs.push(contender(name, move || Peer::new(device, &path, variant)));
                    } else {
                        println!("{name} is not measured: there is no {}.", path.display());
                    }
                }
            }
            None => println!("RMM and PyTorch are not measured: see --peers.\n"),
        }
    }

    for (name, workload) in WORKLOADS {
        println!("\n| {name} | ns | Fastest peer over this |\n|---|---|---|");
        compare(&ours, &theirs, workload, repeats);
        if is_short {
            return Ok(());
        }
    }

    println!("\n| Live blocks | cuvet |\n|---|---|");
    for live in [10_000, 100_000, 1_000_000] {
        let crowd = |subject: &Cuvet, seed| workloads::crowd(subject, seed, live);
        println!("| {live} | {} |", cell(&samples(repeats, || Cuvet::new(device, false), crowd)));
    }

    let held = samples(
        repeats,
        || Cuvet::new(device, false),
        |subject, seed| {
            workloads::churn(subject, seed, 1, false);
            let stats = subject.pool.stats();
            stats.peak_reserved as f64 / stats.peak_live as f64
        },
    );
    println!("\nPeak reserved over peak live, in the churn on 1 thread: {:.2}", median(&held));
    Ok(())
}
