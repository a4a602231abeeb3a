/* Calls a library's functions by name: allocator_calls LIBRARY CHAIN...
 *
 * A chain is calls such as "malloc:s,realloc:ps,free:p" on one block, with a letter for each
 * argument. The thread is named after the chain's place while it runs. All first calls come before
 * any second one, so that a missed free is not hidden by the next use of its address. */
#include <dlfcn.h>
#include <sys/prctl.h>

#include "tests/programs/truth/truth.h"

enum {
    SIZE = 640,
    ELEMENTS = 5,
    OLD_SIZE = 1000,
    ALIGNMENT = 64,
    MOST_CHAINS = 1000,
    MOST_CALLS = 3,
};

struct call {
    void *(*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    const char *letters;
};

static struct chain {
    struct call calls[MOST_CALLS];
    void *block;
} chains[MOST_CHAINS];

static char text[SIZE];
static uint16_t wide_text[SIZE / 2];
static void *heap;

static uintptr_t argument(char letter, void **block)
{
    const uintptr_t values[128] = {
        ['s'] = SIZE,
        ['n'] = ELEMENTS,
        ['e'] = SIZE / ELEMENTS,
        ['o'] = OLD_SIZE,
        ['a'] = ALIGNMENT,
        ['X'] = SIZE_MAX / 2 + 1,
        ['2'] = 2,
        ['p'] = (uintptr_t)*block,
        ['&'] = (uintptr_t)block,
        ['h'] = (uintptr_t)heap,
        ['t'] = (uintptr_t)text,
        ['w'] = (uintptr_t)wide_text,
        ['/'] = (uintptr_t) "/",
        ['v'] = (uintptr_t) "TEXT",
    };
    return values[(int)letter];
}

/* A call whose letters end in '!' returns no block. */
NAMED void make_call(const struct call *call, void **block)
{
    uintptr_t a[8] = {0};
    for (size_t i = 0; call->letters[i]; i++)
        a[i] = argument(call->letters[i], block);
    void *result = call->function(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (!strpbrk(call->letters, "&!"))
        CHECK((*block = result));
}

static void parse(void *library, char *words, struct call *call)
{
    for (char *word; (word = strsep(&words, ",")); call++) {
        CHECK((call->function = dlsym(library, strsep(&word, ":"))));
        call->letters = word;
    }
}

int main(int argc, char **argv)
{
    memset(text, 'x', SIZE - 1);
    memset(wide_text, 'x', SIZE - 2);
    CHECK(setenv("TEXT", text, 1) == 0);
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD);
    int count = argc - 2;
    CHECK(library && count <= MOST_CHAINS);
    void *(*new_heap)(void) = dlsym(library, "mi_heap_new");
    heap = new_heap ? new_heap() : NULL;
    for (int i = 0; i < count; i++)
        parse(library, argv[i + 2], chains[i].calls);
    for (int step = 0; step < MOST_CALLS; step++) {
        for (int i = 0; i < count; i++) {
            char name[16];
            snprintf(name, sizeof name, "%d", i);
            prctl(PR_SET_NAME, name);
            if (chains[i].calls[step].function)
                make_call(&chains[i].calls[step], &chains[i].block);
        }
    }
    _exit(0);
}
