// Waits through libstdc++'s futures, and through functions that have the names of Abseil's.
#include <future>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace absl
{
inline namespace lts_20220623
{
namespace synchronization_internal
{
void Wait()
{
    int word = 0;
    timespec timeout = {0, 20000000};
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout);
}
} // namespace synchronization_internal

struct Mutex {
    void Lock()
    {
        synchronization_internal::Wait();
    }
};
} // namespace lts_20220623
} // namespace absl

static void locks()
{
    absl::Mutex().Lock();
}

static void awaits()
{
    std::promise<int> promise;
    promise.get_future().wait_for(std::chrono::milliseconds(20));
}

int main()
{
    locks();
    awaits();
}
