/* Does what each line of its input says, "VERB NUMBER", and answers with one number. A test can so
 * act on the collector or the log at a known point of the program's life. */
#include <stackreel.h>

#include "tests/programs/truth/truth.h"

static int kind;
static int64_t emitted;
static uint64_t random_state = 1;

/* Events are numbered from 1 in their value's high half. The low half resists compression. */
NAMED int64_t emit(int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        stackreel_event(kind, ++emitted << 16 | (int64_t)(next_random(&random_state) & 0xffff), 0);
    return emitted;
}

NAMED int64_t leak(int64_t size)
{
    keep(malloc((size_t)size));
    return size;
}

static void *use_every_hook(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 10; i++) {
        pthread_mutex_lock(&mutex);
        free(keep(malloc(MIB)));
        nap(200 * US);
        pthread_mutex_unlock(&mutex);
        spin(MS);
    }
    stackreel_mark("worked");
    return unused;
}

static void run_true(void)
{
    use_every_hook(NULL);
    execlp("true", "true", NULL);
    CHECK(false);
}

static int64_t work(int64_t threads)
{
    run_threads((size_t)threads, use_every_hook);
    return wait_status(start_child(run_true));
}

NAMED void *wait_forever(void *unused)
{
    nap(3600 * SECOND);
    return unused;
}

static int64_t hang_thread(int64_t unused)
{
    start_thread(wait_forever, NULL);
    return unused;
}

static int64_t pid(int64_t unused)
{
    return getpid() + unused;
}

static size_t find_shared_memory(uint32_t **words)
{
    char line[512];
    uintptr_t start = 0, end = 0;
    FILE *maps = keep(fopen("/proc/self/maps", "r"));
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "/memfd:stackreel") && !start)
            CHECK(sscanf(line, "%lx-%lx", &start, &end) == 2);
    fclose(maps);
    CHECK(start < end);
    *words = (uint32_t *)start;
    return (end - start) / sizeof **words;
}

/* Stray stores into the recorder's shared memory, of a sort and density that the seed picks. The
 * program then ends without another call into the recorder, whose state it has ruined. */
static int64_t scribble(int64_t seed)
{
    uint32_t *words;
    size_t count = find_shared_memory(&words);
    uint64_t random = (uint64_t)seed, one_in = UINT64_C(1) << (seed / 4 % 4 * 4);
    for (size_t i = 0; i < count; i++) {
        if ((seed >= 16 && words[i] == 0) || next_random(&random) % one_in != 0)
            continue;
        uint32_t noise = (uint32_t)next_random(&random);
        uint32_t choices[] = {noise * 3, UINT32_MAX, noise % 8, words[i] ^ 1U << noise % 32};
        words[i] = choices[seed % 4];
    }
    call_kernel(SYS_exit_group, 7, 0, 0, 0);
    __builtin_unreachable();
}

int main(void)
{
    static const struct {
        const char *name;
        int64_t (*run)(int64_t);
    } verbs[] = {
        {"emit", emit}, {"leak", leak}, {"work", work},        {"hang_thread", hang_thread},
        {"pid", pid},   {"spin", spin}, {"scribble", scribble}};
    char verb[32];
    long long number;
    kind = stackreel_kind("number", "count");
    while (scanf("%31s %lld", verb, &number) == 2)
        for (size_t i = 0; i < COUNT(verbs); i++)
            if (strcmp(verb, verbs[i].name) == 0)
                fact(verb, verbs[i].run(number));
    return 7;
}
