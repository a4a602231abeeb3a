/* Says "ready", waits for a line, and then works in each way that its arguments name. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "work.h"

WORK(in_main, 0)
WORK(in_old_thread, 0)
WORK(in_new_thread, 0)
WORK(in_old_child, 0)
WORK(in_new_child, 0)
WORK(in_orphan, 0)
WORK(in_large_frame, 0)
WORK(in_kernel, syscall(SYS_getppid))

static int gate[2];

static void await_gate(void)
{
    char byte;
    if (read(gate[0], &byte, 1) != 1)
        exit(1);
}

static void *run_old_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "old");
    await_gate();
    in_old_thread();
    return unused;
}

static void *run_new_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "new");
    in_new_thread();
    return unused;
}

__attribute__((noinline)) static void use_large_frame(void)
{
    volatile char frame[100000];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 0;
    in_large_frame();
    frame[0] = 1;
}

static void use_library(const char *path)
{
#ifdef STATIC
    (void)path;
#else
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        exit(1);
    void (*function)(void);
    *(void **)&function = dlsym(library, "in_library");
    function();
    dlclose(library);
#endif
}

static void act(char **words, pthread_t *thread)
{
    if (strcmp(*words, "main") == 0) {
        in_main();
    } else if (strcmp(*words, "kernel") == 0) {
        in_kernel();
    } else if (strcmp(*words, "large") == 0) {
        use_large_frame();
    } else if (strcmp(*words, "thread") == 0) {
        pthread_create(thread, NULL, run_new_thread, NULL);
        pthread_join(*thread, NULL);
    } else if (strcmp(*words, "child") == 0 && fork() == 0) {
        in_new_child();
        _exit(0);
    } else if (strcmp(*words, "orphan") == 0 && fork() == 0) {
        usleep(100000);
        in_orphan();
        _exit(0);
    } else if (strcmp(*words, "pause") == 0) {
        dprintf(STDOUT_FILENO, "paused 0\n");
        getchar();
    } else if (strcmp(*words, "exec") == 0) {
        execv("/proc/self/exe", words);
    } else if (strchr(*words, '/')) {
        use_library(*words);
    }
}

int main(int count, char **words)
{
    pthread_t thread = pthread_self();
    if (count > 1 && strcmp(words[1], "old") == 0) {
        if (pipe(gate) != 0)
            return 1;
        if (fork() == 0) {
            await_gate();
            in_old_child();
            return 0;
        }
        pthread_create(&thread, NULL, run_old_thread, NULL);
    }
    if (strcmp(words[0], "exec") != 0) {
        dprintf(STDOUT_FILENO, "ready\n");
        getchar();
    }
    if (gate[1] && write(gate[1], "go", 2) == 2)
        pthread_join(thread, NULL);
    for (int i = 1; i < count; i++)
        act(words + i, &thread);
    return 0;
}
