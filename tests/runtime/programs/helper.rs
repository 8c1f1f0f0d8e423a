//! A library crate, which the linker meets after the runtime's archive.

extern "C" {
    fn __llvm_profile_write_file() -> i32;
}

#[no_mangle]
#[inline(never)]
pub fn work() {
    std::hint::black_box(());
}

#[inline(never)]
pub fn write_profile() {
    assert_eq!(unsafe { __llvm_profile_write_file() }, 0);
}
