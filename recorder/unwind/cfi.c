/* Finds and parses a function's entry. cfi_program.c runs it. */
#include "recorder/unwind/cfi.h"

#include <dwarf.h>

#include "common/search.h"

/* The bits of a DW_EH_PE encoding that say how its number is stored. */
#define POINTER_FORMAT 0x0f

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_fixed(cursor, 8);
    case DW_EH_PE_uleb128:
        return cursor_varint(cursor);
    case DW_EH_PE_udata2:
        return cursor_fixed(cursor, 2);
    case DW_EH_PE_udata4:
        return cursor_fixed(cursor, 4);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_signed(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_fixed(cursor, 2);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_fixed(cursor, 4);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t sr_cfi_pointer(const struct sr_section *section, struct cursor *cursor, uint8_t encoding)
{
    uint64_t here = section->address + (uint64_t)(cursor->at - section->data);
    uint64_t number = read_number(cursor, encoding);
    switch (encoding & ~POINTER_FORMAT) {
    case DW_EH_PE_absptr:
        return number;
    case DW_EH_PE_pcrel:
        return here + number;
    case DW_EH_PE_datarel:
        return section->address + number;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

bool sr_cfi_read_header(const struct sr_section *header, struct sr_cfi *cfi)
{
    struct cursor cursor = cursor_over(header->data, header->size);
    uint8_t version = cursor_byte(&cursor);
    uint8_t frames_encoding = cursor_byte(&cursor);
    uint8_t count_encoding = cursor_byte(&cursor);
    uint8_t index_encoding = cursor_byte(&cursor);
    *cfi = (struct sr_cfi){.frames.address = sr_cfi_pointer(header, &cursor, frames_encoding)};
    if (cursor.failed || version != 1)
        return false;

    uint64_t count = sr_cfi_pointer(header, &cursor, count_encoding);
    if (!cursor.failed && index_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
        count <= cursor_left(&cursor) / sizeof *cfi->index) {
        cfi->index = (const struct sr_index_entry *)cursor.at;
        cfi->index_count = count;
        cfi->index_base = header->address;
    }
    return true;
}

/* A CIE or an FDE. */
struct entry {
    struct cursor body;
    bool is_cie;
    uint64_t cie_offset;
    uint64_t next_offset;
};

static bool read_entry(const struct sr_cfi *cfi, uint64_t offset, struct entry *entry)
{
    if (offset >= cfi->frames.size)
        return false;
    struct cursor cursor = cursor_over(cfi->frames.data + offset, cfi->frames.size - offset);
    uint64_t length = cursor_fixed(&cursor, 4);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = cursor_fixed(&cursor, 8);
    uint64_t id_offset = (uint64_t)(cursor.at - cfi->frames.data);
    entry->body = cursor_take(&cursor, length);
    entry->next_offset = id_offset + length;

    if (cfi->is_debug_frame) {
        entry->cie_offset = cursor_fixed(&entry->body, is_long ? 8 : 4);
        entry->is_cie = entry->cie_offset == (is_long ? UINT64_MAX : UINT32_MAX);
    } else {
        uint64_t distance = cursor_fixed(&entry->body, 4);
        entry->cie_offset = id_offset - distance;
        entry->is_cie = distance == 0;
    }
    return !entry->body.failed;
}

static bool read_augmentation(const char *letters, struct cursor data, struct sr_fde *fde)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->pointer_encoding = cursor_byte(&data);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_byte(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_byte(&data));
        else if (!SR_SIGNS_ADDRESSES || (*letters != 'B' && *letters != 'G')) /* key B; tags */
            break; /* the data's length is known, so what follows can be stepped over */
    }
    return !data.failed;
}

static bool read_cie(struct cursor body, struct sr_fde *fde, bool *is_augmented)
{
    uint8_t version = cursor_byte(&body);
    const char *letters = (const char *)body.at;
    while (cursor_byte(&body))
        continue;
    if (body.failed || (version != 1 && version != 3 && version != 4))
        return false;
    if (version == 4 && cursor_fixed(&body, 2) != 8) /* 8-byte addresses, no segments */
        return false;
    fde->code_factor = cursor_varint(&body);
    fde->data_factor = cursor_signed(&body);
    fde->return_column = version == 1 ? cursor_byte(&body) : cursor_varint(&body);
    fde->pointer_encoding = DW_EH_PE_absptr;
    fde->is_signal_frame = false;

    *is_augmented = letters[0] == 'z';
    if (*is_augmented) {
        if (!read_augmentation(letters + 1, cursor_bytes(&body), fde))
            return false;
    } else if (letters[0] == 'S' && !letters[1]) {
        fde->is_signal_frame = true;
    } else if (letters[0]) {
        return false;
    }
    fde->common_program = body;
    return !body.failed && fde->return_column < SR_REGISTER_COUNT;
}

static bool read_fde(const struct sr_cfi *cfi, const struct entry *entry, struct sr_fde *fde)
{
    struct entry cie;
    bool is_augmented;
    if (entry->is_cie || !read_entry(cfi, entry->cie_offset, &cie) || !cie.is_cie ||
        !read_cie(cie.body, fde, &is_augmented))
        return false;
    fde->program = entry->body;
    fde->start = sr_cfi_pointer(&cfi->frames, &fde->program, fde->pointer_encoding);
    fde->end = fde->start + read_number(&fde->program, fde->pointer_encoding);
    if (is_augmented)
        cursor_bytes(&fde->program);
    /* A linker leaves the entries of discarded functions at address 0. */
    return !fde->program.failed && fde->start != 0 && fde->start < fde->end;
}

static bool covers(const struct sr_cfi *cfi, const struct entry *entry, uint64_t address,
                   struct sr_fde *fde)
{
    return read_fde(cfi, entry, fde) && fde->start <= address && address < fde->end;
}

bool sr_cfi_find(const struct sr_cfi *cfi, uint64_t address, struct sr_fde *fde)
{
    struct entry entry;
    if (!cfi->index) {
        for (uint64_t offset = 0; read_entry(cfi, offset, &entry); offset = entry.next_offset)
            if (covers(cfi, &entry, address, fde))
                return true;
        return false;
    }

    int64_t wanted = (int64_t)(address - cfi->index_base);
    size_t past = partition_point(i, cfi->index_count, cfi->index[i].function <= wanted);
    if (past == 0)
        return false;
    uint64_t offset = cfi->index_base + (uint64_t)cfi->index[past - 1].fde - cfi->frames.address;
    return read_entry(cfi, offset, &entry) && covers(cfi, &entry, address, fde);
}

size_t sr_cfi_count(const struct sr_cfi *cfi)
{
    size_t count = 0;
    struct entry entry;
    for (uint64_t offset = 0; read_entry(cfi, offset, &entry); offset = entry.next_offset)
        count += !entry.is_cie;
    return count;
}

static void sift_down(struct sr_index_entry *entries, size_t parent, size_t count)
{
    struct sr_index_entry sinking = entries[parent];
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && entries[child + 1].function > entries[child].function)
            child++;
        if (entries[child].function <= sinking.function)
            break;
        entries[parent] = entries[child];
    }
    entries[parent] = sinking;
}

/* A heap sort, because qsort calls malloc. */
static void sort_index(struct sr_index_entry *entries, size_t count)
{
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(entries, parent, count);
    while (count-- > 1) {
        struct sr_index_entry largest = entries[0];
        entries[0] = entries[count];
        entries[count] = largest;
        sift_down(entries, 0, count);
    }
}

void sr_cfi_build_index(struct sr_cfi *cfi, struct sr_index_entry *entries, size_t capacity)
{
    size_t count = 0;
    struct entry entry;
    struct sr_fde fde;
    for (uint64_t offset = 0;
         count < capacity && offset <= INT32_MAX && read_entry(cfi, offset, &entry);
         offset = entry.next_offset) {
        if (!read_fde(cfi, &entry, &fde))
            continue;
        int64_t function = (int64_t)(fde.start - cfi->frames.address);
        if (function >= INT32_MIN && function <= INT32_MAX)
            entries[count++] = (struct sr_index_entry){(int32_t)function, (int32_t)offset};
    }
    sort_index(entries, count);
    cfi->index = entries;
    cfi->index_count = count;
    cfi->index_base = cfi->frames.address;
}
