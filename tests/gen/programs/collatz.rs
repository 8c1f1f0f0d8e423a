// Uses nothing generic from the standard library: rustc inlines that before LLVM can add pseudo-probes.
#![no_main]

fn next(n: u64) -> u64 {
    if n % 2 == 0 {
        n / 2
    } else {
        3 * n + 1
    }
}

#[inline(never)]
fn steps(n: u64) -> u64 {
    if n <= 1 {
        return 0;
    }
    (steps(next(n)) * 3) ^ 1
}

#[inline(never)]
fn two_steps(n: u64) -> u64 {
    steps(next(next(n)))
}

#[no_mangle]
extern "C" fn main(n_arguments: i32) -> i32 {
    let (mut n, mut total) = (n_arguments as u64, 0);
    while n < 1000 {
        total += if n % 3 == 0 { steps(n) } else { two_steps(n) };
        n += 1;
    }
    (total == 0) as i32
}
