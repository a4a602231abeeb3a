//! Waits in each way that Rust's standard library has. All of them are the same futex call.
use std::sync::{mpsc, Condvar, Mutex, Once, RwLock};
use std::thread;

/// Returns once the thread of that name sleeps.
fn await_sleep(name: &str) {
    let read = |task: &std::fs::DirEntry, file| {
        std::fs::read_to_string(task.path().join(file)).unwrap_or_default()
    };
    while !std::fs::read_dir("/proc/self/task").unwrap().flatten().any(|task| {
        read(&task, "comm").trim() == name && read(&task, "stat").contains(") S ")
    }) {
        thread::yield_now();
    }
}

/// Runs `wait` in a thread of that name, and `release` once it waits.
fn pair(name: &str, wait: impl FnOnce() + Send, release: impl FnOnce(&thread::Thread)) {
    thread::scope(|scope| {
        let waiter = thread::Builder::new().name(name.into()).spawn_scoped(scope, wait).unwrap();
        await_sleep(name);
        release(waiter.thread());
    });
}

fn main() {
    let mutex = Mutex::new(());
    let held = mutex.lock();
    pair("mutex", || drop(mutex.lock()), |_| drop(held));

    let lock = RwLock::new(());
    let held = lock.write();
    pair("reader", || drop(lock.read()), |_| drop(held));
    let held = lock.write();
    pair("writer", || drop(lock.write()), |_| {
        pair("late_reader", || drop(lock.read()), |_| drop(held))
    });

    let (sender, receiver) = mpsc::channel();
    // Dropping the receiver would take the channel's lock.
    let receiver = std::mem::ManuallyDrop::new(receiver);
    pair("channel", move || receiver.recv().unwrap(), |_| sender.send(()).unwrap());
    pair("park", thread::park, |waiter| waiter.unpark());

    // A condition variable's counter passes the value that a contended mutex has.
    let (condition, late_condition) = (Condvar::new(), Condvar::new());
    let wait = |condition: &Condvar| drop(condition.wait(Mutex::new(()).lock().unwrap()));
    for name in ["condition0", "condition1", "condition2"] {
        pair(name, || wait(&condition), |_| condition.notify_one());
    }
    late_condition.notify_one();
    late_condition.notify_one();
    pair("late_condition", || wait(&late_condition), |_| late_condition.notify_one());

    let once = Once::new();
    thread::scope(|scope| {
        once.call_once(|| {
            let waiter = thread::Builder::new().name("once".into());
            waiter.spawn_scoped(scope, || once.call_once(|| ())).unwrap();
            await_sleep("once");
        })
    });
}
