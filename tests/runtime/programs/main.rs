//! Calls `work` 1,000 times, then ends as its argument says.

use std::os::unix::process::CommandExt;

extern "C" {
    fn raise(signal: i32) -> i32;
    fn _exit(status: i32) -> !;
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

#[no_mangle]
#[inline(never)]
fn dispatch(function: fn()) {
    std::hint::black_box(function)();
}

fn main() {
    for _ in 0..1000 {
        dispatch(helper::work);
    }
    let ending = std::env::args().nth(1).unwrap_or_default();
    match ending.as_str() {
        "kill" => _ = unsafe { raise(9) },
        "term" => _ = unsafe { raise(15) },
        "crash" => unsafe { std::ptr::write_volatile(8 as *mut u8, 0) },
        "abort" => std::process::abort(),
        "_exit" => unsafe { _exit(0) },
        "exec" => panic!("{}", std::process::Command::new("true").exec()),
        "fork" => _ = unsafe { (fork(), wait(std::ptr::null_mut())) },
        "write" => (0..3).for_each(|_| helper::write_profile()),
        _ => {}
    }
}
