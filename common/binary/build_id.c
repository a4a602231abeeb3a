#include "common/binary/build_id.h"

#include "common/memory.h"
#include "common/text/strings.h"

char *build_id_text(const struct build_id *id)
{
    if (!build_id_is_go(id))
        return hex_text(id->bytes, id->size);
    char *text = must_alloc(GO_BUILD_ID_TEXT_SIZE + 1, 1), *at = text;
    for (const uint8_t *group = id->bytes + 2; group < id->bytes + id->size; group += 3) {
        if ((at - text) % GO_BUILD_ID_PART_SIZE == GO_BUILD_ID_PART_SIZE - 1)
            *at++ = '/';
        unsigned bits = (unsigned)(group[0] << 16 | group[1] << 8 | group[2]);
        for (int shift = 18; shift >= 0; shift -= 6)
            *at++ = GO_BUILD_ID_DIGITS[bits >> shift & 63];
    }
    return text;
}
