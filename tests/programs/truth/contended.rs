//! Waits for a lock of Rust's standard library, which makes its futex calls through `syscall`.
use std::sync::{mpsc, Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
fn wait_for_lock(lock: &Mutex<u32>) -> Duration {
    let start = Instant::now();
    *lock.lock().unwrap() += 1;
    start.elapsed()
}

#[inline(never)]
fn make_buffer() -> Vec<u8> {
    Vec::with_capacity(32 << 20)
}

fn main() {
    let lock = Arc::new(Mutex::new(0));
    let held = lock.lock().unwrap();
    let (started, has_started) = mpsc::channel();
    let shared = Arc::clone(&lock);
    let waiter = thread::Builder::new().name("waiter".into()).spawn(move || {
        started.send(()).unwrap();
        wait_for_lock(&shared)
    });
    has_started.recv().unwrap();
    thread::sleep(Duration::from_millis(800));
    drop(held);
    println!("fact wait_for_lock {}", waiter.unwrap().join().unwrap().as_nanos());
    let buffer = make_buffer();
    println!("fact make_buffer {}", buffer.capacity());
    println!("fact address {}", buffer.as_ptr() as usize);
}
