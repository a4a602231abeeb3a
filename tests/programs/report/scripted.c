/* Does what its arguments say, in order, so that a test knows the truth about its profile.
 *
 *     mark=NAME  kind=NAME  request=COUNT  sleep=MS
 *     parse=VALUE  render=VALUE   one event of the current kind, under that function
 *     steady=N  planted=N         N million rounds of arithmetic, in that function
 *     hold=MIB  release           one heap block
 *     churn=COUNT                 so many small blocks, each freed at once */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackreel.h>

#define OUT_OF_LINE __attribute__((noinline))

static int kind;
static void *volatile block;

static inline __attribute__((always_inline)) void tokenize(long value)
{
    stackreel_event(kind, value, 0);
}

static OUT_OF_LINE void parse(long value)
{
    tokenize(value);
}

static OUT_OF_LINE void render(long value)
{
    stackreel_event(kind, value, 0);
}

static OUT_OF_LINE void request(long count)
{
    int requests = stackreel_kind("request", "count");
    while (count-- > 0)
        stackreel_event(requests, 1, 0);
}

/* Each round waits for the last, so its time hardly depends on what else the processor runs. */
static inline __attribute__((always_inline)) void spin(long millions)
{
    unsigned long state = 1;
    for (long round = 0; round < millions * 1000000; round++) {
        state *= state;
        __asm__ volatile("" : "+r"(state));
    }
}

static OUT_OF_LINE void steady(long millions)
{
    spin(millions);
}

static OUT_OF_LINE void planted(long millions)
{
    spin(millions);
}

static OUT_OF_LINE void hold(long mebibytes)
{
    block = malloc((size_t)mebibytes << 20);
}

static OUT_OF_LINE void release(long unused)
{
    (void)unused;
    free(block);
}

static OUT_OF_LINE void churn(long count)
{
    while (count-- > 0) {
        void *volatile small = malloc(1000);
        free(small);
    }
}

static OUT_OF_LINE void nap(long milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *word;
        void (*step)(long);
    } steps[] = {
        {"parse", parse},     {"render", render},   {"request", request},
        {"steady", steady},   {"planted", planted}, {"hold", hold},
        {"release", release}, {"churn", churn},     {"sleep", nap},
    };
    kind = stackreel_kind("work", "count");
    for (int i = 1; i < argc; i++) {
        char *value = argv[i];
        const char *word = strsep(&value, "=");
        if (strcmp(word, "mark") == 0)
            stackreel_mark(value);
        if (strcmp(word, "kind") == 0)
            kind = stackreel_kind(value, value);
        for (size_t j = 0; j < sizeof steps / sizeof *steps; j++)
            if (strcmp(word, steps[j].word) == 0)
                steps[j].step(value ? strtol(value, NULL, 10) : 0);
    }
    return 0;
}
