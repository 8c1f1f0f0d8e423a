// A future that three processes poll to its end.
use std::future::{poll_fn, Future};
use std::hint::black_box;
use std::task::{Context, Poll, Waker};

extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

async fn run() {
    let mut is_ready = false;
    poll_fn(|_| if std::mem::replace(&mut is_ready, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    if black_box(true) {
        black_box(1); // resumed = 3
    } else {
        black_box(2); // resumed = 0
    }
}

fn main() {
    let mut future = Box::pin(run());
    let mut context = Context::from_waker(Waker::noop());
    let _ = future.as_mut().poll(&mut context);
    for _ in 0..2 {
        if unsafe { fork() } == 0 {
            break;
        }
        unsafe { wait(std::ptr::null_mut()) };
    }
    let _ = future.as_mut().poll(&mut context);
}
