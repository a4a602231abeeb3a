// Waits through the wrappers of the C and C++ libraries.
#include <mutex>
#include <poll.h>
#include <thread>

static std::mutex lock;
volatile nfds_t none;

static void take_turn()
{
    std::lock_guard<std::mutex> held(lock);
}

static void doze()
{
    pollfd descriptors[1] = {};
    poll(descriptors, none, 300);
}

int main()
{
    lock.lock();
    std::thread waiter(take_turn);
    doze();
    lock.unlock();
    waiter.join();
    return 0;
}
