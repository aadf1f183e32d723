//! The stub in which parted lanes wait gets a convergence barrier of its own.

use std::process::Command;

const SOURCE: &str = r#"
    __device__ __noinline__ void count(int* word) {
      for (int round = 0; round < word[threadIdx.x]; round++) {
        if (threadIdx.x % 2) atomicAdd(word + atomicAdd(word, 1), 1);
        word[round] = word[round + threadIdx.x];
      }
    }
    extern "C" __global__ void parted(int* word, int rounds) {
      for (int round = 0; round < rounds; round++) {
        if (word[threadIdx.x] > round) count(word);
        asm volatile("barrier.sync 0;" ::: "memory");
        word[threadIdx.x] = __shfl_xor_sync(~0, word[round], 1);
      }
    }"#;

fn listing(cubin: &[u8]) -> Option<Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, cubin).unwrap();
    let text = cuvet_testing::run(Command::new("nvdisasm").arg("-c").arg(file.path()))?;
    Some(String::from_utf8(text).unwrap().lines().map(String::from).collect())
}

#[test]
fn only_the_brackets_of_a_collective_change() {
    let file = tempfile::Builder::new().suffix(".cu").tempfile().unwrap();
    std::fs::write(&file, SOURCE).unwrap();
    for (architecture, has_stubs) in [(80, false), (90, true), (120, true)] {
        let command = format!("nvcc -cubin -rdc=true -arch=sm_{architecture}");
        let cubin = cuvet_testing::output_of(&command, file.path());
        let Some((before, mut cubin)) = cubin.and_then(|it| Some((listing(&it)?, it))) else {
            return;
        };
        cuvet_sass::isolate_collectives(&mut cubin, architecture).unwrap();
        let after = listing(&cubin).unwrap();
        let (mut is_bracketed, mut barriers) = (false, 0);
        for (old, new) in before.iter().zip(&after) {
            assert_eq!(old != new, new.contains("B15"), "{old} became {new}");
            if old != new {
                assert_eq!(new.contains("BSYNC"), is_bracketed, "{new}");
                is_bracketed = new.contains("BSSY");
            }
            barriers += usize::from(is_bracketed && new.contains("BAR.SYNC"));
        }
        assert_eq!(barriers > 0, has_stubs, "sm_{architecture}");
    }
}
