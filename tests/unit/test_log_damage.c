/* A log cut or damaged anywhere gives every untouched chunk and says that it is damaged, or is
 * refused by name. It never gives an event that was not written. */
#include <stdlib.h>
#include <string.h>

#include "format/layout.h"
#include "format/write/writer.h"
#include "tests/unit/support/log_world.h"

#define DAMAGED_LOG "damaged.reel"

struct written_event {
    uint64_t digest;
    uint32_t chunk;
};

struct placed_block {
    size_t start, end;
    struct reel_block_header header;
    uint32_t chunk;
};

struct sample {
    uint8_t *bytes;
    size_t size;
    REEL_ARRAY(struct written_event) events; /* an event's value is its index here */
    REEL_ARRAY(struct placed_block) blocks;  /* those that belong to the log, newest first */
    uint32_t chunk_count;
};

static int newest_first(const void *left, const void *right)
{
    const struct placed_block *a = left, *b = right;
    return (a->header.sequence < b->header.sequence) - (a->header.sequence > b->header.sequence);
}

static void place_blocks(struct sample *sample)
{
    for (size_t at = 0; at + REEL_BLOCK_HEADER_SIZE < sample->size; at++) {
        struct placed_block block = {.start = at};
        if (!reel_block_decode(sample->bytes + at, &block.header))
            continue;
        block.end = at + REEL_BLOCK_HEADER_SIZE + block.header.stored_size;
        world_require(reel_array_push(&sample->blocks, block));
    }
    struct placed_block *blocks = sample->blocks.items;
    world_require(blocks);
    qsort(blocks, sample->blocks.count, sizeof *blocks, newest_first);
    sample->blocks.count = blocks[0].header.kept + 1;
    for (uint32_t i = 0, chunk = sample->chunk_count; i < sample->blocks.count; i++) {
        blocks[i].chunk = chunk;
        chunk -= blocks[i].header.index == 0;
    }
}

static void make_sample(struct sample *sample, uint64_t bytes_to_write)
{
    *sample = (struct sample){0};
    struct reel_error error;
    struct reel_catalog *catalog = reel_catalog_create();
    struct reel_writer *writer =
        reel_writer_create(WORLD_LOG, REEL_MIN_CAPACITY, &world_recording, "", &error);
    world_require(writer);
    uint64_t seed = bytes_to_write;
    int64_t now_ns = 0;
    while (reel_writer_totals(writer).bytes_written < bytes_to_write) {
        struct reel_event event = {
            .kind = world_kind(catalog, REEL_SAMPLING_NONE, 0),
            .thread = world_thread(catalog, world_process(catalog, 1), world_random(&seed, 3)),
            .stack = world_stack(catalog, world_random(&seed, 40)),
            .time_ns = now_ns += (int64_t)world_random(&seed, 2000000000),
            .value = (int64_t)sample->events.count,
        };
        reel_writer_event(writer, &event);
        struct written_event written = {world_digest(&event), reel_writer_chunk(writer)};
        world_require(reel_array_push(&sample->events, written));
        if (world_random(&seed, 8) == 0)
            assert_true(reel_writer_flush(writer, now_ns, &error));
    }
    assert_true(reel_writer_finish(writer, now_ns, &error));
    sample->chunk_count = reel_writer_chunk(writer);
    reel_writer_destroy(writer);
    reel_catalog_destroy(catalog);
    sample->bytes = world_load(WORLD_LOG, &sample->size);
    place_blocks(sample);
    assert_true(sample->chunk_count >= 3 && sample->blocks.count > sample->chunk_count / 2);
}

static void free_sample(struct sample *sample)
{
    free(sample->bytes);
    free(sample->events.items);
    free(sample->blocks.items);
}

/* Reads `bytes`, which differ from the sample's from `start` to `end`. */
static void check_damage(const struct sample *sample, const uint8_t *bytes, size_t size,
                         size_t start, size_t end)
{
    bool *intact = calloc(sample->chunk_count + 1, sizeof *intact), touched = false;
    world_require(intact);
    for (size_t i = 0; i < sample->blocks.count; i++) {
        const struct placed_block *block = &sample->blocks.items[i];
        if (i == 0 || block->chunk != block[-1].chunk)
            intact[block->chunk] = true;
        if (block->start < end && start < block->end) {
            intact[block->chunk] = false;
            touched = true;
        }
    }
    size_t required = 0;
    for (size_t i = 0; i < sample->events.count; i++)
        required += intact[sample->events.items[i].chunk];

    world_save(DAMAGED_LOG, bytes, size);
    struct seen_log seen;
    if (seen_log_try(&seen, DAMAGED_LOG)) {
        int64_t previous = -1;
        for (size_t i = 0; i < seen.events.count; i++) {
            const struct reel_event *event = &seen.events.items[i].event;
            world_require(event->value > previous && (size_t)event->value < sample->events.count);
            world_require(world_digest(event) == sample->events.items[event->value].digest);
            required -= intact[sample->events.items[event->value].chunk];
            previous = event->value;
        }
        assert_int_equal(required, 0);
        assert_int_equal(seen.summary->loss_count > 0, touched || start < REEL_FILE_HEADER_SIZE);
    } else {
        assert_contains(seen.error.message, DAMAGED_LOG);
        bool hits_version = start < 12 && end > 8;
        assert_true(required == 0 || (hits_version && strstr(seen.error.message, "newer")));
    }
    seen_log_close(&seen);
    free(intact);
}

static void check_byte(const struct sample *sample, size_t at)
{
    uint8_t bit = (uint8_t)(1 << reel_hash_word(at) % 8);
    sample->bytes[at] ^= bit;
    check_damage(sample, sample->bytes, sample->size, at, at + 1);
    sample->bytes[at] ^= bit;
    check_damage(sample, sample->bytes, at, at, sample->size);
}

static void a_cut_or_a_flipped_bit_at_every_byte(void **state)
{
    (void)state;
    struct sample sample;
    make_sample(&sample, 3500);
    for (size_t at = 0; at < sample.size; at++)
        check_byte(&sample, at);
    free_sample(&sample);
}

static void the_same_in_a_wrapped_log(void **state)
{
    (void)state;
    struct sample sample;
    make_sample(&sample, REEL_MIN_CAPACITY * 5 / 2);
    for (size_t at = 0; at < sample.size; at += 1 + reel_hash_word(at) % 1500)
        check_byte(&sample, at);
    for (size_t i = 0; i < 2; i++) {
        const struct placed_block *block = &sample.blocks.items[i * (sample.blocks.count - 1)];
        for (size_t at = 0; at <= REEL_BLOCK_HEADER_SIZE; at += 3)
            check_byte(&sample, block->start + at);
    }
    free_sample(&sample);
}

/* As when a file system loses pages, and shows zeros or what an earlier file left there. */
static void sectors_of_zeros_or_of_another_log(void **state)
{
    (void)state;
    struct sample sample, other;
    make_sample(&other, REEL_MIN_CAPACITY * UINT64_C(3));
    make_sample(&sample, REEL_MIN_CAPACITY * 3 / 2);
    const size_t sector = 4096;
    uint8_t *bytes = malloc(sample.size);
    world_require(bytes);
    for (size_t at = 0; at + sector <= sample.size && at + sector <= other.size; at += sector) {
        memcpy(bytes, sample.bytes, sample.size);
        memset(bytes + at, 0, sector);
        check_damage(&sample, bytes, sample.size, at, at + sector);
        if (at == 0)
            continue;
        memcpy(bytes + at, other.bytes + at, sector);
        check_damage(&sample, bytes, sample.size, at, at + sector);
    }
    free(bytes);
    free_sample(&sample);
    free_sample(&other);
}

static void a_wait_whose_end_was_lost_is_not_stretched_over_the_gap(void **state)
{
    (void)state;
    const int64_t minute = 60000000000;
    struct reel_error error;
    struct reel_catalog *catalog = reel_catalog_create();
    struct reel_writer *writer =
        reel_writer_create(WORLD_LOG, 1 << 20, &world_recording, "", &error);
    struct reel_event wait = {.kind = world_kind(catalog, REEL_SAMPLING_WAIT, 1),
                              .thread = world_thread(catalog, world_process(catalog, 1), 0),
                              .stack = world_stack(catalog, 1),
                              .flags = REEL_EVENT_OPEN,
                              .id = 9};
    reel_writer_event(writer, &wait);
    assert_true(reel_writer_flush(writer, minute, &error));
    uint64_t gap = reel_writer_totals(writer).bytes_written;
    wait.flags = 0;
    wait.value = minute + 5;
    reel_writer_event(writer, &wait);
    assert_true(reel_writer_flush(writer, 2 * minute, &error));
    assert_true(reel_writer_finish(writer, 100 * minute, &error));
    reel_writer_destroy(writer);
    reel_catalog_destroy(catalog);

    size_t size;
    uint8_t *bytes = world_load(WORLD_LOG, &size);
    bytes[gap]++;
    world_save(DAMAGED_LOG, bytes, size);
    free(bytes);
    struct seen_log seen;
    seen_log_read(&seen, DAMAGED_LOG);
    assert_int_equal(seen.events.count, 1);
    assert_int_equal(seen.events.items[0].event.value, minute);
    assert_int_equal(seen_log_loss(&seen, "damaged_log_blocks"), 1);
    seen_log_close(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_or_a_flipped_bit_at_every_byte),
        cmocka_unit_test(the_same_in_a_wrapped_log),
        cmocka_unit_test(sectors_of_zeros_or_of_another_log),
        cmocka_unit_test(a_wait_whose_end_was_lost_is_not_stretched_over_the_gap),
    };
    return cmocka_run_group_tests(tests, world_enter_folder, world_leave_folder);
}
