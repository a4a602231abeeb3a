#include "analyzer/store/clickhouse/write/sender.h"

#include <inttypes.h>
#include <lz4.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock.h"

#define FIRST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)
#define DEFAULT_PATIENCE (300 * SECOND)

enum {
    IDS_IN_A_LIST = 8192, /* a statement may have 256 KiB */
    FRAME_BYTES = 1 << 20,
    CHECKSUM_SIZE = 16,
    FRAME_HEADER_SIZE = 9,
    METHOD_LZ4 = 0x82,
};

uint64_t random_id(void)
{
    uint64_t word;
    if (getrandom(&word, sizeof word, 0) != sizeof word)
        word = reel_hash_word((uint64_t)clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40);
    return word % (ID_MASK - (UINT64_C(1) << 48)) + 1;
}

void sender_deinit(struct sender *sender)
{
    client_deinit(&sender->client);
    free(sender->frames.items);
}

/* An address that has never answered is more likely wrong than down. */
static int64_t patience_of(const struct sender *sender)
{
    if (sender->target->patience_ns >= 0)
        return sender->target->patience_ns;
    return sender->client.has_answered ? DEFAULT_PATIENCE : 0;
}

bool sender_retries(struct sender *sender)
{
    struct client *client = &sender->client;
    if (!client->store.failed) {
        sender->failing_since_ns = 0;
        return false;
    }
    int64_t now = monotonic_ns(), since = sender->failing_since_ns ?: now;
    if (!client->may_retry || now - since >= patience_of(sender)) {
        client->may_retry = false;
        return false;
    }
    if (!sender->failing_since_ns) {
        sender->target->warn("%s; trying again", client->store.error.message);
        sender->failing_since_ns = now;
        sender->pause_ns = FIRST_PAUSE;
    }
    /* Of a random length, so that a fleet does not come back all at once. */
    int64_t half = sender->pause_ns / 2;
    struct timespec pause = timespec_of(half + (int64_t)(random_id() % (uint64_t)half));
    nanosleep(&pause, NULL);
    sender->pause_ns = MIN(2 * sender->pause_ns, LONGEST_PAUSE);
    client_recover(client);
    return true;
}

/* The server's own frames: a checksum, a method, both sizes and an LZ4 block. The checksum is left
 * at 0, as it would take a version of CityHash that no library has. */
static void compress(const row_buffer *rows, row_buffer *frames)
{
    frames->count = 0;
    for (size_t done = 0; done < rows->count; done += FRAME_BYTES) {
        int size = (int)MIN(rows->count - done, FRAME_BYTES), room = LZ4_compressBound(size);
        size_t start = frames->count + CHECKSUM_SIZE + FRAME_HEADER_SIZE;
        array_reserve(frames, start + (size_t)room + sizeof(uint64_t));
        uint64_t packed = (uint64_t)LZ4_compress_default((const char *)rows->items + done,
                                                         (char *)frames->items + start, size, room);
        uint64_t sizes = (FRAME_HEADER_SIZE + packed) | (uint64_t)size << 32;
        memset(frames->items + frames->count, 0, CHECKSUM_SIZE);
        frames->items[start - FRAME_HEADER_SIZE] = METHOD_LZ4;
        memcpy(frames->items + start - sizeof sizes, &sizes, sizeof sizes);
        frames->count = start + packed;
    }
}

void sender_insert(struct sender *sender, const char *table, const char *format,
                   const row_buffer *rows)
{
    /* By default a Distributed table answers first, and sends the rows on later. */
    static const char settings[] = "insert_distributed_sync=1&decompress=1&"
                                   "http_native_compression_disable_checksumming_on_decompress=1";
    if (!rows->count || sender->client.store.failed)
        return;
    char *text = must_format("insert into %s%s format %s", table, sender->all, format);
    compress(rows, &sender->frames);
    client_run(&sender->client, &(struct statement){text, settings, .data = sender->frames.items,
                                                    .size = sender->frames.count});
    free(text);
}

void for_id_lists(const uint64_t *ids, size_t count, void (*ask)(void *argument, const char *list),
                  void *argument)
{
    for (size_t first = 0; first < count; first += IDS_IN_A_LIST) {
        struct text_stream list;
        text_stream_open(&list);
        for (size_t i = first; i < MIN(count, first + IDS_IN_A_LIST); i++)
            fprintf(list.stream, "%s%" PRIu64, i > first ? "," : "", ids[i]);
        ask(argument, text_stream_close(&list));
        free(list.text);
    }
}
