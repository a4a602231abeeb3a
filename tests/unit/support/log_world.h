/* For tests of the log: made-up definitions to write, and a log read back into memory. */
#ifndef STACKREEL_TESTS_UNIT_SUPPORT_LOG_WORLD_H
#define STACKREEL_TESTS_UNIT_SUPPORT_LOG_WORLD_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/array.h"
#include "common/table.h"
#include "format/catalog.h"
#include "format/read/reader.h"

#define WORLD_LOG "run.reel"

extern const struct reel_recording world_recording;

/* A cmocka group's setup and teardown: the tests run in an empty folder of their own. */
int world_enter_folder(void **state);
int world_leave_folder(void **state);

/* Below `bound`; the same seed gives the same numbers. */
uint64_t world_random(uint64_t *seed, uint64_t bound);

/* The same number gives the same content in any catalog. NULL only when memory runs out. */
struct reel_kind *world_kind(struct reel_catalog *catalog, enum reel_sampling sampling,
                             uint64_t period);
struct reel_process *world_process(struct reel_catalog *catalog, uint64_t serial);
struct reel_thread *world_thread(struct reel_catalog *catalog, struct reel_process *process,
                                 uint64_t number);
struct reel_stack *world_stack(struct reel_catalog *catalog, uint64_t number);
struct reel_stack *world_deep_stack(struct reel_catalog *catalog, uint64_t number, uint32_t depth);

/* A hash of all that the event says, down to its modules' build ids, but for its flags. */
uint64_t world_digest(const struct reel_event *event);

struct seen_event {
    struct reel_event event;
    int64_t free_ns; /* -1 if there was no free */
};

struct seen_log {
    struct reel_reader *reader;
    const struct reel_summary *summary;
    REEL_ARRAY(struct seen_event) events;
    struct reel_table allocations;
    struct reel_error error;
};

/* Call seen_log_close in any case. An allocation that comes twice fails the test. */
bool seen_log_try(struct seen_log *log, const char *path);
void seen_log_read(struct seen_log *log, const char *path);
void seen_log_close(struct seen_log *log);
uint64_t seen_log_loss(const struct seen_log *log, const char *reason);
const struct seen_event *seen_log_allocation(const struct seen_log *log, uint64_t id);

uint64_t world_file_size(const char *path);
uint8_t *world_load(const char *path, size_t *size);
void world_save(const char *path, const void *bytes, size_t size);

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

/* Unlike cmocka's assertions, this is known not to return on failure. */
#define world_require(condition)                                                                   \
    ((condition) ? (void)0 : world_fail(#condition, __FILE__, __LINE__))
_Noreturn void world_fail(const char *condition, const char *file, int line);

#endif
