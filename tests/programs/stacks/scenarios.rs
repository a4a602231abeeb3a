// Generics, closures, trait objects and the allocator's shims.
use std::os::raw::{c_char, c_int, c_uint};

extern "C" {
    fn stackreel_kind(name: *const c_char, unit: *const c_char) -> c_int;
    fn stackreel_event(kind: c_int, value: i64, skip: c_uint);
}

static mut SINK: usize = 0;

fn keep(value: usize) {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), value) }
}

#[inline(always)]
fn note(kind: c_int, value: i64, skip: c_uint) {
    unsafe { stackreel_event(kind, value, skip) }
    keep(1);
}

mod shop {
    pub trait Priced {
        fn price(&self, kind: i32);
    }

    pub struct Item(pub i64);

    impl Priced for Item {
        #[inline(never)]
        fn price(&self, kind: i32) {
            super::note(kind, self.0, 1);
        }
    }

    pub fn visit<F: Fn()>(action: F) {
        action();
    }

    #[inline(never)]
    pub fn reserve() {
        let block = Vec::<u8>::with_capacity(70001);
        super::keep(block.as_ptr() as usize);
    }
}

fn main() {
    let kind = unsafe { stackreel_kind(b"step\0".as_ptr().cast(), b"count\0".as_ptr().cast()) };
    note(kind, 1, 0);
    shop::visit(|| note(kind, 2, 1));
    let item: &dyn shop::Priced = &shop::Item(3);
    item.price(kind);
    shop::reserve();
    keep(2);
}
