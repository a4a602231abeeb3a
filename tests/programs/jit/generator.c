/* Generates code, names it as runtimes do, and runs it. */
#include <sys/mount.h>

#include "tests/programs/jit/pieces.h"
#include "tests/programs/truth/truth.h"

#define ARENA UINT64_C(0x100000000000) /* fixed, so that a test can write a map for it */

enum {
    SLOT = 256
};

typedef void generated(const void *first, const void *second, const void *third);

static char *arena;
static FILE *map, *dump;

static void map_arena(void)
{
    arena = mmap((void *)ARENA, MIB, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(arena != MAP_FAILED);
}

static void begin(void)
{
    map_arena();
    fact("pid", getpid());
}

static generated *place(size_t slot, const char *piece)
{
    char *code = memcpy(arena + slot * SLOT, piece, SLOT);
    __builtin___clear_cache(code, code + SLOT);
    return (generated *)code;
}

static void open_map(const char *mode)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    CHECK((map = fopen(path, mode)));
}

static void name_in_map(size_t slot, const char *name)
{
    fprintf(map, "%lx %x %s\n", (unsigned long)arena + slot * SLOT, SLOT, name);
    CHECK(fflush(map) == 0);
}

/* Its buffer is so large that nothing is written before the exit. */
static void open_dump(void)
{
    static char buffer[1 << 20];
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    CHECK((dump = fopen(path, "w+")) && setvbuf(dump, buffer, _IOFBF, sizeof buffer) == 0);
    CHECK(mmap(NULL, 4 * KIB, PROT_READ, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
    const uint32_t header[10] = {0x4a695444, 1, 40, ELF_MACHINE, 0, (uint32_t)getpid()};
    fwrite(header, sizeof header, 1, dump);
}

static void dump_record(uint32_t type, const void *body, size_t size, const char *name)
{
    size_t name_size = name ? strlen(name) + 1 : 0;
    const uint64_t head[] = {type | (16 + size + name_size) << 32, (uint64_t)now_ns()};
    fwrite(head, sizeof head, 1, dump);
    fwrite(body, size, 1, dump);
    fwrite(name ?: "", name_size, 1, dump);
}

static void name_in_dump(size_t slot, const char *name)
{
    uint64_t start = ARENA + slot * SLOT;
    dump_record(0, (uint64_t[]){0, start, start, SLOT, 0}, 40, name);
}

NAMED void run_for(const char *name, int64_t ns, generated *code, const void *argument)
{
    int64_t start_ns = thread_cpu_ns();
    while (thread_cpu_ns() - start_ns < ns)
        for (int i = 0; i < 20; i++)
            code(argument, NULL, NULL);
    fact(name, thread_cpu_ns() - start_ns);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

NAMED void take_lock(void)
{
    CHECK(pthread_mutex_lock(&lock) == 0 && pthread_mutex_unlock(&lock) == 0);
}

static _Atomic pid_t waiter;

static void *wait_under_generated_code(void *unused)
{
    waiter = gettid();
    ((generated *)arena)((const void *)take_lock, NULL, NULL);
    return unused;
}

static void every_kind(void)
{
    begin();
    generated *outer = place(0, calls), *inner = place(1, jumps), *sleeper = place(2, sleeps);
    open_map("w");
    const char *names[] = {"outer", "inner", "sleeper", "leaf"};
    for (size_t slot = 0; slot < COUNT(names); slot++)
        name_in_map(slot, names[slot]);
    inner((const void *)outer, (const void *)witness, NULL);
    inner((const void *)sleeper, &(struct timespec){0, 150 * MS}, NULL);
    run_for("leaf", 100 * MS, outer, (const void *)place(3, frameless));
    CHECK(pthread_mutex_lock(&lock) == 0);
    pthread_t thread = start_thread(wait_under_generated_code, NULL);
    while (!waiter || !is_asleep(waiter))
        nap(MS);
    nap(20 * MS);
    CHECK(pthread_mutex_unlock(&lock) == 0);
    join_thread(thread);
}

/* A line has no time, so the collector must see each before the next. The test tells of that. */
static void reuse_in_map(void)
{
    begin();
    open_map("w");
    name_in_map(0, "first");
    run_for("first", 100 * MS, place(0, loops), NULL);
    CHECK(getchar() == '\n');
    name_in_map(0, "second");
    run_for("second", 200 * MS, place(0, loops), NULL);
}

static void reuse_in_dump(void)
{
    begin();
    open_dump();
    name_in_dump(0, "first");
    run_for("first", 100 * MS, place(0, loops), NULL);
    struct __attribute__((packed)) {
        uint64_t address, count;
        struct __attribute__((packed)) {
            uint64_t address;
            uint32_t line, column;
            char file[8];
        } entries[2];
    } lines = {ARENA, 2, {{ARENA, 10, 0, "/a.lang"}, {ARENA + 32, 20, 0, "/b.lang"}}};
    dump_record(2, &lines, sizeof lines, NULL);
    name_in_dump(0, "second");
    run_for("second", 200 * MS, place(0, loops), NULL);
    dump_record(1, (uint64_t[]){0, ARENA + SLOT, ARENA, ARENA + SLOT, SLOT, 0}, 48, NULL);
    name_in_dump(0, "third");
    run_for("second", 100 * MS, place(1, loops), NULL);
    run_for("third", 100 * MS, place(0, loops), NULL);
    if (arguments[2])
        CHECK(getchar() == '\n');
}

static void write_whole_map(void)
{
    open_map("w");
    name_in_map(0, "hot");
    name_in_map(1, "leaker");
    for (size_t slot = 2; slot < 1000; slot++)
        name_in_map(slot, "never_run");
}

static void map_at_exit(void)
{
    begin();
    run_for("hot", 100 * MS, place(0, loops), NULL);
    if (arguments[2])
        CHECK(getchar() == '\n');
    write_whole_map();
}

/* It is the first process of a pid namespace, and its /tmp ends with it. */
static void contained(void)
{
    CHECK(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0);
    puts("ready");
    CHECK(fflush(stdout) == 0 && getchar() == '\n');
    map_at_exit();
}

NAMED void leak(void)
{
    keep(malloc(70000));
}

NAMED void churn(void)
{
    free(keep(malloc(100)));
}

static void wraps(void)
{
    begin();
    bool is_early = strcmp(arguments[2], "early") == 0;
    if (is_early)
        write_whole_map();
    place(1, calls)((const void *)leak, NULL, NULL);
    generated *hot = place(0, calls);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 6000; i++)
            hot((const void *)churn, NULL, NULL);
        nap(40 * MS);
    }
    if (!is_early)
        write_whole_map();
}

static void run_hot(void)
{
    run_for("hot", 100 * MS, (generated *)arena, NULL);
}

static void forks(void)
{
    begin();
    place(0, loops);
    write_whole_map();
    CHECK(wait_status(start_child(run_hot)) == 0);
}

static void without_map(void)
{
    begin();
    run_for("hot", 100 * MS, place(0, calls), (const void *)place(1, loops));
}

static void appends(void)
{
    without_map();
    CHECK(getchar() == '\n');
    open_map("a");
    name_in_map(0, "appended");
}

static void without_frame_pointers(void)
{
    begin();
    run_for("hot", 100 * MS, place(0, clobbers), NULL);
    if (arguments[2])
        CHECK(getchar() == '\n');
}

/* The next program has other code at the same address, and leaves the map alone. */
static void execs(void)
{
    begin();
    write_whole_map();
    run_for("before", 100 * MS, place(0, loops), NULL);
    CHECK(getchar() == '\n');
    execl(arguments[0], arguments[0], "without_map", NULL);
}

static void many_names(void)
{
    begin();
    open_map("w");
    uint64_t seed = 1;
    for (size_t slot = 0; slot < 300; slot++) {
        char name[200] = "";
        for (size_t i = 0; i + 1 < sizeof name; i++)
            name[i] = (char)('a' + next_random(&seed) % 26);
        name_in_map(slot, name);
        place(slot, calls)((const void *)churn, NULL, NULL);
    }
}

static void looks_like_v8(void)
{
    void (*volatile call)(void (*)(void)) = marked;
    fact("pid", getpid());
    call(witness);
}

static void jumps_in_its_frame(void)
{
    begin();
    open_map("w");
    name_in_map(0, "returned");
    name_in_map(1, "switches");
    const char *left_over = (const char *)place(0, calls) + AFTER_CALL;
    CHECK(memcmp(left_over - strlen(CALL), CALL, strlen(CALL)) == 0);
    run_for("switches", 50 * MS, place(1, switches_aligned), left_over);
    run_for("switches", 50 * MS, place(1, switches_unaligned), left_over);
}

static void dump_map(const char *name)
{
    open_map("w");
    name_in_map(0, name);
    CHECK(fclose(map) == 0);
}

static void deletes_map(void)
{
    begin();
    dump_map("hot");
    run_for("hot", 100 * MS, place(0, loops), NULL);
    CHECK(getchar() == '\n');
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    CHECK(unlink(path) == 0);
    run_for("hot", 700 * MS, (generated *)arena, NULL);
}

/* A look of the collector's may be in the way for an instant. */
static void unmounts(void)
{
    CHECK(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0);
    begin();
    dump_map("hot");
    run_for("hot", 100 * MS, place(0, loops), NULL);
    CHECK(getchar() == '\n');
    for (int tries = 0; umount("/tmp") != 0; nap(7 * MS))
        CHECK(++tries < 100);
}

static void dumps_again(void)
{
    begin();
    dump_map("old");
    run_for("hot", 100 * MS, place(0, loops), NULL);
    CHECK(getchar() == '\n');
    if (arguments[2])
        dump_map(arguments[2]);
}

static void frees_code(void)
{
    begin();
    run_for("freed", 50 * MS, place(1, loops), NULL);
    run_for("hot", 50 * MS, place(0, loops), NULL);
    dump_map("hot");
}

static void run_and_write_large_map(void)
{
    fact("pid", getpid());
    run_hot();
    open_map("w");
    for (int i = 0; i < 200000; i++)
        fprintf(map, "1000 10 %0100d\n", 0);
    name_in_map(0, "hot");
}

static void child_has_large_map(void)
{
    map_arena();
    place(0, loops);
    CHECK(wait_status(start_child(run_and_write_large_map)) == 0);
    CHECK(getchar() == '\n');
}

MAIN(SCENARIO(looks_like_v8), SCENARIO(jumps_in_its_frame), SCENARIO(unmounts),
     SCENARIO(deletes_map), SCENARIO(dumps_again), SCENARIO(frees_code),
     SCENARIO(child_has_large_map), SCENARIO(without_frame_pointers), SCENARIO(execs),
     SCENARIO(many_names), SCENARIO(every_kind), SCENARIO(reuse_in_map), SCENARIO(reuse_in_dump),
     SCENARIO(map_at_exit), SCENARIO(contained), SCENARIO(wraps), SCENARIO(forks),
     SCENARIO(without_map), SCENARIO(appends))
