/* A split unit takes its addresses from its skeleton. libdw joins the two only if it opens the .dwo
 * file itself, by the name in the skeleton. It has no hook for a search, and before 0.191 reads no
 * package. So the unit is written to a file in memory, and libdw is given a stand-in for the
 * skeleton, which has the same id and bases but names that file. */
#include "analyzer/symbols/split_link.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/memory.h"

uint64_t split_unit_id(Dwarf_Die *skeleton)
{
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

/* Returns the descriptor, or -1. */
static int write_to_memory(const struct dwo *dwo)
{
    struct named_section sections[DWO_SECTION_COUNT];
    for (enum dwo_section i = 0; i < DWO_SECTION_COUNT; i++)
        sections[i] = (struct named_section){dwo_section_name(i), bytes_cursor(&dwo->sections[i])};
    byte_array image = elf_write(sections, DWO_SECTION_COUNT);
    struct rlimit limit; /* it holds for a file in memory too, and passing it raises a signal */
    bool fits = getrlimit(RLIMIT_FSIZE, &limit) != 0 || image.count <= limit.rlim_cur;
    errno = EFBIG;
    int descriptor = fits ? memfd_create("dwo", MFD_CLOEXEC) : -1;
    for (struct cursor rest = bytes_cursor(&image); descriptor >= 0 && cursor_left(&rest);) {
        ssize_t written = write(descriptor, rest.at, cursor_left(&rest));
        if (written > 0) {
            cursor_take(&rest, (size_t)written);
        } else {
            close(descriptor);
            descriptor = -1;
        }
    }
    free(image.items);
    return descriptor;
}

static void add_attribute(struct split_link *link, unsigned name, unsigned form,
                          struct cursor value)
{
    bytes_append_varint(&link->abbreviations, name);
    bytes_append_varint(&link->abbreviations, form);
    bytes_append(&link->info, value);
}

static void copy_bases(struct split_link *link, Dwarf_Die *skeleton, size_t address_size)
{
    static const unsigned bases[] = {DW_AT_addr_base, DW_AT_rnglists_base, DW_AT_GNU_addr_base,
                                     DW_AT_GNU_ranges_base};
    Dwarf_Attribute attribute;
    uint64_t value;
    for (size_t i = 0; i < REEL_COUNT_OF(bases); i++)
        if (dwarf_formudata(dwarf_attr(skeleton, bases[i], &attribute), &value) == 0)
            add_attribute(link, bases[i], DW_FORM_data8, cursor_over(&value, 8));
    if (dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &value) == 0)
        add_attribute(link, DW_AT_low_pc, DW_FORM_addr, cursor_over(&value, address_size));
}

static void write_stand_in(struct split_link *link, Dwarf_Die *skeleton, const char *path)
{
    enum {
        ABBREVIATION = 1
    };
    Dwarf_Half version = 0;
    uint8_t address_size = 0;
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, &address_size, NULL);
    address_size = address_size == 4 ? 4 : 8;
    bool is_gnu = version < 5;

    byte_array *info = &link->info;
    bytes_append_fixed(info, 0, 4); /* the length */
    bytes_append_fixed(info, is_gnu ? 4 : 5, 2);
    if (is_gnu) {
        bytes_append_fixed(info, 0, 4); /* the offset of the abbreviations */
        bytes_append_fixed(info, address_size, 1);
    } else {
        bytes_append_fixed(info, DW_UT_skeleton, 1);
        bytes_append_fixed(info, address_size, 1);
        bytes_append_fixed(info, 0, 4);
        bytes_append_fixed(info, id, 8);
    }
    bytes_append_varint(info, ABBREVIATION);
    const uint8_t entry[] = {ABBREVIATION, is_gnu ? DW_TAG_compile_unit : DW_TAG_skeleton_unit,
                             DW_CHILDREN_no};
    bytes_append(&link->abbreviations, cursor_over(entry, sizeof entry));
    add_attribute(link, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, DW_FORM_string,
                  cursor_over(path, strlen(path) + 1));
    if (is_gnu)
        add_attribute(link, DW_AT_GNU_dwo_id, DW_FORM_data8, cursor_over(&id, 8));
    copy_bases(link, skeleton, address_size);
    bytes_append_fixed(&link->abbreviations, 0, 3); /* ends the attributes, and the table */
    uint32_t length = (uint32_t)info->count - 4;
    memcpy(info->items, &length, sizeof length);
}

static bool open_stand_in(struct split_link *link, const struct elf_file *file)
{
    const struct named_section sections[] = {
        {".debug_info", bytes_cursor(&link->info)},
        {".debug_abbrev", bytes_cursor(&link->abbreviations)},
        {".debug_addr", elf_file_contents(file, ".debug_addr")},
        {".debug_ranges", elf_file_contents(file, ".debug_ranges")},
        {".debug_rnglists", elf_file_contents(file, ".debug_rnglists")},
    };
    link->stand_in = elf_file_of_sections(sections, REEL_COUNT_OF(sections));
    link->dwarf = dwarf_begin_elf(link->stand_in->elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit;
    Dwarf_Die die;
    return link->dwarf &&
           dwarf_get_units(link->dwarf, NULL, &unit, NULL, NULL, &die, &link->root) == 0 &&
           link->root.addr;
}

bool split_link_init(struct split_link *link, const struct elf_file *file, Dwarf_Die *skeleton,
                     const struct dwo *dwo, const char *source, struct reel_error *error)
{
    *link = (struct split_link){0};
    int descriptor = write_to_memory(dwo);
    if (descriptor < 0)
        return reel_fail_errno(error, "cannot copy a unit of %s into memory", source);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    write_stand_in(link, skeleton, path);
    bool ok = access(path, R_OK) == 0 || reel_fail_errno(error, "reading %s needs /proc", source);
    ok = ok && (open_stand_in(link, file) ||
                reel_fail(error, ESTALE, "%s is another build, or damaged", source));
    close(descriptor);
    if (!ok)
        split_link_deinit(link);
    return ok;
}

void split_link_deinit(struct split_link *link)
{
    dwarf_end(link->dwarf);
    elf_file_close(link->stand_in);
    free(link->info.items);
    free(link->abbreviations.items);
}
