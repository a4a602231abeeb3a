// Waits through the standard library. The lock is held until both other threads are asleep.
use std::sync::RwLock;
use std::thread;
use std::time::Duration;

static LOCK: RwLock<u32> = RwLock::new(0);

fn reads() {
    drop(LOCK.read());
}

fn writes() {
    drop(LOCK.write());
}

fn parks() {
    thread::park_timeout(Duration::from_millis(20));
}

fn threads_asleep() -> usize {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap();
    let states = tasks.map(|task| std::fs::read_to_string(task.unwrap().path().join("stat")));
    states.filter(|state| state.as_ref().unwrap().contains(") S ")).count()
}

fn main() {
    let guard = LOCK.write();
    let threads = [thread::spawn(reads), thread::spawn(writes)];
    while threads_asleep() < 2 {
        parks();
    }
    parks();
    drop(guard);
    for thread in threads {
        thread.join().unwrap();
    }
}
