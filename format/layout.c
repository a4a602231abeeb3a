#include "format/layout.h"

#include <zlib.h>

#include "common/cursor.h"

/* Each checksum stands just before the bytes that it covers. */
enum {
    FILE_CHECKED_FROM = 16,
    BLOCK_CHECKED_FROM = 8,
    CHECKSUM_SIZE = 4,
};

static uint8_t *put_fixed(uint8_t *at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *at++ = (uint8_t)(value >> (8 * i));
    return at;
}

static void seal(uint8_t *bytes, size_t from, size_t end)
{
    put_fixed(bytes + from - CHECKSUM_SIZE, crc32_z(0, bytes + from, end - from), CHECKSUM_SIZE);
}

static bool is_sealed(const uint8_t *bytes, size_t from, size_t end)
{
    struct cursor checksum = cursor_over(bytes + from - CHECKSUM_SIZE, CHECKSUM_SIZE);
    return cursor_fixed(&checksum, CHECKSUM_SIZE) == crc32_z(0, bytes + from, end - from);
}

void reel_file_header_encode(const struct reel_file_header *header, uint8_t *bytes)
{
    put_fixed(mempcpy(bytes, REEL_FILE_MAGIC, REEL_FILE_MAGIC_SIZE), header->version, 4);
    uint8_t *at = put_fixed(bytes + FILE_CHECKED_FROM, header->log_id, 8);
    at = put_fixed(at, header->capacity, 8);
    memcpy(at, header->contact, REEL_CONTACT_SIZE);
    seal(bytes, FILE_CHECKED_FROM, REEL_FILE_HEADER_SIZE);
}

bool reel_file_header_decode(const uint8_t *bytes, struct reel_file_header *header)
{
    struct cursor cursor = cursor_over(bytes, REEL_FILE_HEADER_SIZE);
    cursor_take(&cursor, REEL_FILE_MAGIC_SIZE);
    header->version = (uint32_t)cursor_fixed(&cursor, 4);
    cursor_take(&cursor, CHECKSUM_SIZE);
    header->log_id = cursor_fixed(&cursor, 8);
    header->capacity = cursor_fixed(&cursor, 8);
    memcpy(header->contact, cursor.at, REEL_CONTACT_SIZE);
    header->contact[REEL_CONTACT_SIZE - 1] = '\0';
    return memcmp(bytes, REEL_FILE_MAGIC, REEL_FILE_MAGIC_SIZE) == 0 && header->version != 0 &&
           is_sealed(bytes, FILE_CHECKED_FROM, REEL_FILE_HEADER_SIZE);
}

void reel_block_encode(const struct reel_block_header *header, uint8_t *block)
{
    uint8_t *at = (uint8_t *)mempcpy(block, REEL_BLOCK_MAGIC, REEL_BLOCK_MAGIC_SIZE);
    at = put_fixed(at + CHECKSUM_SIZE, header->log_id, 8);
    at = put_fixed(at, header->sequence, 6);
    at = put_fixed(at, header->index, 2);
    at = put_fixed(at, header->kept, 4);
    at = put_fixed(at, header->stored_size, 4);
    put_fixed(at, header->raw_size, 4);
    seal(block, BLOCK_CHECKED_FROM, REEL_BLOCK_HEADER_SIZE + (size_t)header->stored_size);
}

bool reel_block_decode(const uint8_t *block, struct reel_block_header *header)
{
    struct cursor cursor = cursor_over(block, REEL_BLOCK_HEADER_SIZE);
    cursor_take(&cursor, BLOCK_CHECKED_FROM);
    header->log_id = cursor_fixed(&cursor, 8);
    header->sequence = cursor_fixed(&cursor, 6);
    header->index = (uint32_t)cursor_fixed(&cursor, 2);
    header->kept = (uint32_t)cursor_fixed(&cursor, 4);
    header->stored_size = (uint32_t)cursor_fixed(&cursor, 4);
    header->raw_size = (uint32_t)cursor_fixed(&cursor, 4);
    return memcmp(block, REEL_BLOCK_MAGIC, REEL_BLOCK_MAGIC_SIZE) == 0 &&
           header->index <= header->kept && header->kept <= header->sequence &&
           header->stored_size >= 1 && header->stored_size <= REEL_MAX_BLOCK_STORED &&
           header->raw_size >= 1 && header->raw_size <= REEL_MAX_BLOCK_RAW;
}

bool reel_block_is_whole(const uint8_t *block, const struct reel_block_header *header)
{
    return is_sealed(block, BLOCK_CHECKED_FROM,
                     REEL_BLOCK_HEADER_SIZE + (size_t)header->stored_size);
}
