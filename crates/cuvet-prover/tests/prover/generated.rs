//! No generated launch is proved that the model sees go wrong. `CUVET_SEEDS=FIRST..END` tries others.

use cuvet_prover::{Outcome, Proofs, Room};

use crate::generator::{Random, body};
use crate::kernel::{Call, Kernel};
use crate::model;

const WIDE: Room = Room { bytes_before: 1 << 31, bytes_after: 1 << 40, low_byte: 0 };

fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(given) = std::env::var("CUVET_SEEDS") else { return 0..count };
    let (first, end) = given.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn call(random: &mut Random) -> Call {
    let (blocks, threads) = (1 + random.below(3) as u32, 1 + random.below(6) as u32);
    let numbers = [(); 2].map(|()| random.constant() as i32);
    Call {
        blocks,
        threads,
        numbers,
        room: Room { low_byte: random.pick(&[0, 0, 0, 4, 6]), ..WIDE },
    }
}

#[test]
fn a_buffer_that_is_one_byte_short_is_never_proved() {
    let (mut exact, seeds) = (0, seeds(1500));
    for seed in seeds.clone() {
        let random = &mut Random(seed);
        let (body, call) = (body(random), call(random));
        let kernel = Kernel::new(&body);
        let Outcome::Proved(needs) = kernel.prove(call) else { continue };
        let reach = model::run(&kernel, call, random);
        let context = format!("seed {seed}: {call:?} reaches {reach:?}\n{body}");
        assert!(reach.fits(call), "{context}");
        let with_room = |bytes_before, bytes_after| Call {
            room: Room { bytes_before, bytes_after, ..call.room },
            ..call
        };
        let short = [
            reach.bytes_before.checked_sub(1).map(|it| with_room(it, WIDE.bytes_after)),
            reach.bytes_after.checked_sub(1).map(|it| with_room(WIDE.bytes_before, it)),
        ];
        for short in short.into_iter().flatten() {
            assert!(!kernel.proves(short), "{context}");
            assert!(!needs.iter().all(|need| need.is_met_by(&short.room)), "{context}");
        }
        let is_exact = reach.bytes_after > 0
            && kernel.proves(with_room(reach.bytes_before, reach.bytes_after));
        exact += usize::from(is_exact);
    }
    // Otherwise the bounds are too loose for this test to see a wrong one.
    assert!(exact * 4 > seeds.count(), "only {exact} were proved with no byte to spare");
}

#[test]
fn no_launch_of_a_series_is_covered_once_it_leaves_its_buffer() {
    let (mut shared, mut refused) = (0, 0);
    for seed in seeds(300) {
        let random = &mut Random(seed);
        let (body, mut call) = (body(random), call(random));
        let (kernel, mut proofs) = (Kernel::new(&body), Proofs::default());
        let reach = model::run(&kernel, call, random);
        call.room.bytes_before = (reach.bytes_before + 24).min(WIDE.bytes_before);
        call.room.bytes_after = (reach.bytes_after + 24).min(WIDE.bytes_after);
        let (step, growth) = (random.pick(&[1, 2, -1]), random.pick(&[0, 0, 1, -1]));
        call.blocks += if growth < 0 { 7 } else { 0 };
        for _ in 0..8 {
            let mut is_new = false;
            let is_covered = proofs.cover(&kernel.launch(call), |attempt| {
                is_new = true;
                attempt.run(&kernel.slice)
            });
            if is_covered {
                assert!(
                    model::run(&kernel, call, random).fits(call),
                    "seed {seed}: {call:?}\n{body}"
                );
            }
            (shared, refused) =
                (shared + u32::from(is_covered && !is_new), refused + u32::from(!is_covered));
            call.numbers[0] = call.numbers[0].wrapping_add(step);
            call.blocks = call.blocks.saturating_add_signed(growth).max(1);
            call.room.low_byte += random.pick(&[0, 0, 0, 0, 0, 2]);
        }
    }
    assert!(shared > 100 && refused > 100, "{shared} shared a proof, and {refused} had none");
}
