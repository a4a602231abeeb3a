// Threads that live inside the dynamic loader and the C++ unwinder, and hold their locks.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdexcept>

#include "tests/programs/truth/truth.h"

NAMED void load_and_unload()
{
    void *library = keep(dlopen(arguments[2], RTLD_NOW));
    reinterpret_cast<int64_t (*)(int64_t)>(keep(dlsym(library, "plugin_run")))(0);
    CHECK(dlclose(library) == 0);
}

NAMED void take_backtrace()
{
    void *frames[32];
    CHECK(backtrace(frames, 32) >= 4);
}

NAMED void throw_and_catch()
{
    try {
        throw std::runtime_error("a message too long to be stored inside the string itself");
    } catch (const std::runtime_error &error) {
        CHECK(error.what()[0] == 'a');
    }
}

NAMED int allocate_in_callback(dl_phdr_info *, size_t, void *)
{
    free(keep(malloc(KIB)));
    return 0;
}

NAMED void list_libraries()
{
    dl_iterate_phdr(allocate_in_callback, nullptr);
}

static void *repeat(void *index)
{
    void (*const jobs[])() = {load_and_unload, take_backtrace, throw_and_catch, list_libraries};
    while (thread_cpu_ns() < 60 * MS)
        for (int i = 0; i < 20; i++)
            jobs[(size_t)index % COUNT(jobs)]();
    return nullptr;
}

static void storm()
{
    run_threads(8, repeat);
    witness();
    report_cpu_account();
}

MAIN(SCENARIO(storm))
