//! The comments are as in forks.c.

use std::hint::black_box;

extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
    fn _exit(status: i32) -> !;
}

#[inline(never)]
fn spawn() {
    if unsafe { fork() } == 0 {
        black_box(1); // rust = 3
        unsafe { _exit(0) }
    }
    unsafe { wait(std::ptr::null_mut()) }; // rust = 3
}

#[inline(never)]
fn fork_and_panic() {
    if unsafe { fork() } != 0 {
        unsafe { wait(std::ptr::null_mut()) };
    }
    std::panic::resume_unwind(Box::new(()));
}

fn main() {
    for _ in 0..3 {
        spawn();
    }
    if black_box(true) {
        black_box(1); // rust = 2
    } else {
        black_box(2); // rust = 0
    }
    if std::panic::catch_unwind(fork_and_panic).is_err() {
        black_box(3); // rust = 2
    } else {
        black_box(4); // rust = 0
    }
}
