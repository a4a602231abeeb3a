/* Walks its stack through libraries, and prints each announced module and each walk.
 * Each argument is a library to load, call and unload; one named "doomed" is deleted meanwhile. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/unwind/local.h"

static struct sr_walker *walker;

static bool print_module(const struct reel_module *module)
{
    printf("module\t%s\t%lu\t%u\t", module->path, module->start, module->flags);
    for (uint32_t i = 0; i < module->build_id.size; i++)
        printf("%02x", module->build_id.bytes[i]);
    printf("\t%lu\t%lu\n", module->file_size, module->file_mtime_ns);
    return true;
}

__attribute__((noinline)) static void print_walk(void)
{
    uint64_t frames[32];
    struct sr_trace trace = {.frames = frames, .capacity = 32};
    struct sr_caller caller = SR_CALLER();
    sr_unwind_caller(walker, &caller, &trace);
    printf("walk\t%s", trace.ending == REEL_ENDING_ROOT ? "root" : "short");
    for (uint32_t i = 0; i < trace.depth; i++)
        printf("\t%lu", frames[i]);
    printf("\n");
}

/* The loader calls this from its own entry code, before any constructor. */
static void begin(void)
{
    walker = aligned_alloc(64, (sr_walker_size() + 63) / 64 * 64);
    sr_unwind_init(NULL);
    sr_walker_init(walker);
    print_walk();
    fflush(stdout);
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = begin;

__attribute__((destructor)) static void end(void)
{
    print_walk();
    fflush(stdout);
}

int main(int count, char **arguments)
{
    void (*call_back)(void (*)(void)) = NULL;
    sr_unwind_init(print_module);
    for (char **word = arguments + 1; word < arguments + count; word++) {
        void *library = dlopen(*word, RTLD_NOW);
        if (!library)
            return 1;
        *(void **)&call_back = dlsym(library, "call_back");
        if (strstr(*word, "doomed"))
            unlink(*word);
        const char *directory = getenv("THEN_CHDIR");
        if (directory && chdir(directory) != 0)
            return 1;
        if (getenv("THEN_NO_DESCRIPTORS"))
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
        for (volatile int again = 0; again < 2; again++)
            call_back(print_walk);
        dlclose(library);
    }
    return 0;
}
