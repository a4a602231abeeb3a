#include "tests/model/undo.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It follows its bytes in the log. */
struct saved {
    void *bytes;
    size_t size;
};

static char log_bytes[16 << 20];
static size_t log_size;

void require_room(size_t used, size_t room, const char *table)
{
    if (used < room)
        return;
    fprintf(stderr, "the model has no room for more %s\n", table);
    abort();
}

void undo_save(void *bytes, size_t size)
{
    struct saved saved = {bytes, size};
    require_room(log_size + size + sizeof saved, sizeof log_bytes, "old bytes");
    memcpy(log_bytes + log_size, bytes, size);
    memcpy(log_bytes + log_size + size, &saved, sizeof saved);
    log_size += size + sizeof saved;
}

size_t undo_mark(void)
{
    return log_size;
}

void undo_to(size_t mark)
{
    for (struct saved saved; log_size > mark;) {
        memcpy(&saved, log_bytes + log_size - sizeof saved, sizeof saved);
        log_size -= sizeof saved + saved.size;
        memcpy(saved.bytes, log_bytes + log_size, saved.size);
    }
}
