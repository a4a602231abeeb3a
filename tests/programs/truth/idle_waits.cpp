// The C++ library's waits that are futex calls, and a lock beside them.
#include <atomic>
#include <fstream>
#include <future>
#include <latch>
#include <semaphore>
#include <string>
#include <thread>

#include <pthread.h>
#include <unistd.h>

static bool sleeps(pid_t thread)
{
    std::string status;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
    return status.find(") S ") != std::string::npos;
}

// Runs `wait` in a thread of that name, and `release` once it waits.
template <typename Wait, typename Release>
static void pair(const char *name, Wait wait, Release release)
{
    std::atomic<pid_t> id{0};
    std::thread waiter([&] {
        pthread_setname_np(pthread_self(), name);
        id = gettid();
        wait();
    });
    while (!id || !sleeps(id))
        std::this_thread::yield();
    release();
    waiter.join();
}

int main()
{
    std::promise<void> promise;
    auto future = promise.get_future();
    pair(
        "future", [&] { future.get(); }, [&] { promise.set_value(); });

#if __cplusplus >= 202002L
    // Both wait for the value that a contended mutex has.
    std::latch latch(2);
    pair(
        "latch", [&] { latch.wait(); }, [&] { latch.count_down(2); });
    static std::atomic<int> word = 2;
    pair(
        "atomic", [] { word.wait(2); }, [] { word++, word.notify_one(); });
    std::binary_semaphore semaphore(0);
    pair(
        "semaphore", [&] { (void)semaphore.try_acquire_for(std::chrono::minutes(1)); },
        [&] { semaphore.release(); });
#endif

    std::mutex mutex;
    mutex.lock();
    pair(
        "mutex", [&] { std::lock_guard<std::mutex> guard(mutex); }, [&] { mutex.unlock(); });
}
