/* Hosts that load libraries, or whose own file is hard to find. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "tests/programs/truth/truth.h"

typedef int64_t plugin_function(int64_t ns);

static plugin_function *entry_of(void *library)
{
    return (plugin_function *)keep(dlsym(keep(library), "plugin_run"));
}

NAMED void *asks_for_attributes(void *unused)
{
    pthread_attr_t attributes;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_destroy(&attributes);
    return unused;
}

static void getattr_first(void)
{
    asks_for_attributes(NULL);
    run_threads(50, asks_for_attributes);
    witness();
}

enum {
    TLS_LIBRARIES = 64
};
static plugin_function *_Atomic newest;
static atomic_bool finished;

static void *use_newest(void *unused)
{
    while (!finished) {
        plugin_function *run = newest;
        if (run)
            run(0);
        nap(50 * US);
    }
    return unused;
}

/* Each thread's table of TLS blocks has to grow, with malloc, inside __tls_get_addr. */
static void load_tls_libraries(void)
{
    pthread_t users[] = {start_thread(use_newest, NULL), start_thread(use_newest, NULL)};
    for (int i = 0; i < TLS_LIBRARIES; i++) {
        char path[32];
        snprintf(path, sizeof path, "./copy%d.so", i);
        newest = entry_of(dlopen(path, RTLD_NOW));
        newest(200 * US);
    }
    finished = true;
    join_thread(users[0]);
    join_thread(users[1]);
}

static void many_with_tls(void)
{
    load_tls_libraries();
    witness();
}

NAMED void emit_through(void *recorder)
{
    int (*kind)(const char *, const char *) = keep(dlsym(recorder, "stackreel_kind"));
    void (*event)(int, int64_t, unsigned) = keep(dlsym(recorder, "stackreel_event"));
    event(kind("probe", "count"), 42, 0);
}

static void *emit_and_outlive(void *recorder)
{
    emit_through(recorder);
    newest = NULL;
    while (!finished)
        nap(MS);
    return NULL;
}

/* A thread that has used the recorder ends after the library was closed. */
static void loads_recorder(void)
{
    load_tls_libraries();
    void *recorder = dlopen(arguments[2], RTLD_NOW);
    if (!recorder)
        fprintf(stderr, "%s\n", dlerror());
    int (*start)(const char *, const char *) = keep(dlsym(keep(recorder), "stackreel_start"));
    int (*stop)(void) = keep(dlsym(recorder, "stackreel_stop"));
    CHECK(start("own.reel", arguments[3]) == 0);
    finished = false;
    pthread_t thread = start_thread(emit_and_outlive, recorder);
    witness();
    while (newest)
        nap(MS);
    CHECK(stop() == 0 && dlclose(recorder) == 0);
    finished = true;
    join_thread(thread);
    spin(20 * MS);
}

static void same_address(void)
{
    const char *paths[] = {"./a.so", "./b.so"}, *functions[] = {"work_a", "work_b"};
    void *previous = NULL;
    for (int i = 0; i < 6; i++) {
        void *library = dlopen(paths[i % 2], RTLD_NOW);
        plugin_function *run = entry_of(library);
        fact(functions[i % 2], run(i % 2 ? 100 * MS : 50 * MS));
        Dl_info place;
        CHECK(dladdr(run, &place));
        fact("address_reused", place.dli_fbase == previous);
        previous = place.dli_fbase;
        CHECK(dlclose(library) == 0);
    }
    witness();
}

/* Only the caller's own run path, $ORIGIN/plugins, leads to this library. */
static void by_origin(void)
{
    fact("work_a", entry_of(dlopen("a.so", RTLD_NOW))(100 * MS));
    witness();
}

/* In the new folder, other files have the relative names of this program and its library. */
static void changes_folder(void)
{
    plugin_function *run = entry_of(dlopen("./a.so", RTLD_NOW));
    CHECK(chdir("elsewhere") == 0);
    fact("work_a", run(100 * MS));
    witness();
}

/* A failed dlopen's message must survive the first use of each hook. */
static void pending_dlerror(void)
{
    CHECK(dlerror() == NULL);
    CHECK(dlopen("./absent.so", RTLD_NOW) == NULL);
    witness();
    run_threads(1, asks_for_attributes);
    CHECK(strstr(keep(dlerror()), "absent.so") != NULL);
}

MAIN(SCENARIO(getattr_first), SCENARIO(many_with_tls), SCENARIO(loads_recorder),
     SCENARIO(same_address), SCENARIO(by_origin), SCENARIO(changes_folder),
     SCENARIO(pending_dlerror))
