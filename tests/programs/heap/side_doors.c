/* Ways to the heap that pass by a preloaded malloc and free. */
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "tests/programs/truth/truth.h"

/* NOLINTBEGIN(readability-redundant-declaration): a newer C library has the first two */
void free_sized(void *block, size_t size) __attribute__((weak));
void free_aligned_sized(void *block, size_t alignment, size_t size) __attribute__((weak));
/* NOLINTEND(readability-redundant-declaration) */
void *mi_malloc(size_t size) __attribute__((weak));
void __libc_free(void *block);

static void *volatile sink;

NAMED void *make(size_t size)
{
    void *block = malloc(size);
    sink = block;
    return block;
}

static void *function_of(void *library, const char *name)
{
    CHECK(library && dlsym(library, name));
    return dlsym(library, name);
}

static void use_plugin(void *plugin, bool shares_heap)
{
    void *(*allocate)(size_t) = function_of(plugin, "plugin_allocate");
    void (*release)(void *) = function_of(plugin, "plugin_release");
    void *kept = allocate(5000), *own = allocate(6000);
    if (shares_heap)
        release(make(7000));
    release(own);
    sink = kept;
}

/* The plugin is found through the program's own search path, which a wrapper of dlopen could lose.
 */
static void deep_binding(void)
{
    void *plugin = dlopen("plugin", RTLD_NOW | RTLD_DEEPBIND);
    use_plugin(plugin, strcmp(arguments[2], "shares") == 0);
}

static void *wait_in_plugin(void *held)
{
    void (*wait)(void *) = function_of(dlopen("plugin", RTLD_LAZY | RTLD_DEEPBIND), "plugin_wait");
    wait(held);
    return NULL;
}

static void deep_waits(void)
{
    static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
    /* A position-dependent program lends these an address of its own. */
    sink = usleep;
    sink = pthread_mutex_timedlock;
    pthread_mutex_lock(&held);
    pthread_join(start_thread(wait_in_plugin, &held), NULL);
}

static void protects_a_plugin(void)
{
    Dl_info plugin;
    CHECK(dladdr(function_of(dlopen("plugin", RTLD_NOW), "plugin_allocate"), &plugin));
    CHECK(mprotect(plugin.dli_fbase, 1, PROT_NONE) == 0);
}

static void frees_all(void)
{
    void *(*own_call)(size_t, int) = function_of(dlopen(NULL, RTLD_NOW), "mallocx");
    void *blocks[] = {make(1000), keep(calloc(2, 1000)), keep(realloc(NULL, 3000)),
                      own_call(4000, 0)};
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
}

static void new_namespace(void)
{
    use_plugin(dlmopen(LM_ID_NEWLM, "plugin", RTLD_NOW), false);
}

static void same_namespace(void)
{
    use_plugin(dlmopen(LM_ID_BASE, "plugin", RTLD_NOW), true);
}

/* As Python's ctypes does. */
static void by_handle(void)
{
    void (*release)(void *) = function_of(dlopen("libc.so.6", RTLD_NOW), "free");
    observe("is_free", release == free);
    void *first = make(1000), *second = make(2000);
    release(first);
    __libc_free(second);
}

static void sized_calls(void)
{
    void *blocks[] = {make(1000), make(2000), make(3000), make(4000)};
    free_sized(blocks[0], 1000);
    free_aligned_sized(blocks[1], 16, 2000);
    sink = reallocarray(blocks[2], 5, 1000);
    volatile size_t wraps_to_zero = SIZE_MAX / 2 + 1;
    CHECK(!reallocarray(blocks[3], wraps_to_zero, 2));
}

/* glibc's checking allocator gives a block exactly the size that was asked for. */
static void usable_size(void)
{
    observe("usable", (int64_t)malloc_usable_size(make(1001)));
}

static void looks_for_symbols(void)
{
    observe("weak", !!free_sized + 2 * !!free_aligned_sized + 4 * !!mi_malloc);
    for (char **name = arguments + 2; *name; name++)
        observe(*name, !!dlsym(RTLD_DEFAULT, *name));
}

static void loads_allocator(void)
{
    void *(*allocate)(size_t) =
        function_of(dlopen("libtbbmalloc.so.2", RTLD_NOW), "scalable_malloc");
    sink = allocate(1000);
}

static _Atomic bool holds_loader_lock;

static int stay(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)library, (void)size, (void)unused;
    holds_loader_lock = true;
    return pause();
}

static void *hold_loader_lock(void *unused)
{
    dl_iterate_phdr(stay, NULL);
    return unused;
}

static void exits_beside_loader_lock(void)
{
    loads_allocator();
    start_thread(hold_loader_lock, NULL);
    while (!holds_loader_lock)
        usleep(1000);
    alarm(20);
}

/* Opening a library that is loaded already takes no mprotect. */
static void deep_binding_in_sandbox(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) ==
          0);
    observe("opened", !!dlopen("libc.so.6", RTLD_NOW | RTLD_DEEPBIND));
}

static void many_blocks(void)
{
    for (int i = 0; i < 400000; i++)
        make(100);
    fact("bytes", INT64_C(400000) * 100);
}

static void *_Atomic box;
static _Atomic bool is_done;

/* Its own heap events follow each other closely, so that they share readings of the clock. */
static void *consume(void *unused)
{
    for (int round = 1; round <= 300000; round++) {
        void *volatile own = malloc(16);
        free(own);
        void *block = box;
        if (block) {
            box = NULL;
            free(block);
        }
    }
    is_done = true;
    return unused;
}

static void hands_over(void)
{
    box = make(32);
    pthread_t consumer = start_thread(consume, NULL);
    int64_t count = 1;
    while (!is_done) {
        if (box)
            continue;
        box = make(32);
        count++;
    }
    pthread_join(consumer, NULL);
    free(box);
    fact("blocks", count);
}

MAIN(SCENARIO(deep_binding), SCENARIO(new_namespace), SCENARIO(same_namespace), SCENARIO(by_handle),
     SCENARIO(sized_calls), SCENARIO(usable_size), SCENARIO(looks_for_symbols),
     SCENARIO(loads_allocator), SCENARIO(many_blocks), SCENARIO(hands_over),
     SCENARIO(exits_beside_loader_lock), SCENARIO(deep_binding_in_sandbox), SCENARIO(deep_waits),
     SCENARIO(protects_a_plugin), SCENARIO(frees_all))
