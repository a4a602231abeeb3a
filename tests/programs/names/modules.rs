// Functions that only their modules tell apart, and allocations through the standard library.
use std::collections::HashMap;
use std::os::raw::{c_char, c_int, c_uint};

extern "C" {
    fn stackreel_kind(name: *const c_char, unit: *const c_char) -> c_int;
    fn stackreel_event(kind: c_int, value: i64, skip: c_uint);
}

macro_rules! note {
    ($value:expr) => {
        unsafe {
            let kind = crate::stackreel_kind("step\0".as_ptr().cast(), "count\0".as_ptr().cast());
            crate::stackreel_event(kind, $value, 0);
            std::ptr::read_volatile(&kind);
        }
    };
}

mod parser {
    #[inline(never)]
    pub fn run() {
        note!(1);
    }
}

mod writer {
    #[inline(never)]
    pub fn run() {
        note!(2);
    }
}

#[inline(never)]
fn fill(count: u32) -> usize {
    let bytes: Vec<u8> = (0..count).map(|number| number as u8).collect();
    let texts: HashMap<u32, String> = (0..100).map(|n| (n, format!("{}", n))).collect();
    unsafe { std::ptr::read_volatile(&bytes.as_ptr()) as usize + texts.len() }
}

fn main() {
    parser::run();
    writer::run();
    std::process::exit((fill(70000 + std::env::args().count() as u32) == 0) as i32);
}
