#include "analyzer/symbols/line_table.h"

#include <dwarf.h>

#include "common/memory.h"
#include "common/search.h"

struct header {
    const struct line_sections *sections;
    unsigned version;
    size_t offset_size;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct cursor operand_counts;
};

/* A field is a text or a number, by its form. The other output is left alone. */
static void read_field(struct cursor *in, const struct header *header, uint64_t form,
                       const char **text, uint64_t *number)
{
    static const uint8_t fixed_sizes[] = {
        [DW_FORM_data1] = 1, [DW_FORM_data2] = 2, [DW_FORM_data4] = 4, [DW_FORM_data8] = 8};
    const struct line_sections *sections = header->sections;
    if (form == DW_FORM_string)
        *text = cursor_c_string(in);
    else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
        *text = cursor_c_string_at(form == DW_FORM_strp ? sections->str : sections->line_str,
                                   cursor_fixed(in, header->offset_size));
    else if (form == DW_FORM_udata)
        *number = cursor_varint(in);
    else if (form < sizeof fixed_sizes && fixed_sizes[form])
        *number = cursor_fixed(in, fixed_sizes[form]);
    else if (form == DW_FORM_data16)
        cursor_take(in, 16);
    else if (form == DW_FORM_block)
        cursor_bytes(in);
    else
        cursor_fail(in);
}

/* DWARF 5 lists folders and files alike: the layout of an entry, then the entries. */
static void read_entries(struct cursor *in, const struct header *header, struct line_table *table,
                         bool are_files)
{
    unsigned field_count = cursor_byte(in);
    struct cursor layout = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_varint(in);
    for (uint64_t count = cursor_varint(in); count > 0 && field_count && !in->failed; count--) {
        struct line_file entry = {.name = ""};
        struct cursor fields = layout;
        for (unsigned i = 0; i < field_count; i++) {
            const char *text = "";
            uint64_t content = cursor_varint(&fields), number = 0;
            read_field(in, header, cursor_varint(&fields), &text, &number);
            if (content == DW_LNCT_path)
                entry.name = text;
            else if (content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        if (are_files)
            array_push(&table->files, entry);
        else
            array_push(&table->folders, entry.name);
    }
}

/* Before DWARF 5 both lists count from 1. */
static void read_old_entries(struct cursor *in, struct line_table *table)
{
    array_push(&table->folders, table->base_folder);
    for (const char *name; *(name = cursor_c_string(in));)
        array_push(&table->folders, name);
    array_push(&table->files, (struct line_file){.name = ""});
    for (const char *name; *(name = cursor_c_string(in));) {
        uint64_t folder = cursor_varint(in);
        array_push(&table->files, (struct line_file){name, folder, NULL});
        cursor_varint(in); /* time */
        cursor_varint(in); /* size */
    }
}

/* Leaves `unit` on the program. */
static bool read_header(struct cursor *unit, struct header *header, struct line_table *table)
{
    uint64_t size = cursor_fixed(unit, 4);
    header->offset_size = size == UINT32_MAX ? 8 : 4;
    *unit = cursor_take(unit, size == UINT32_MAX ? cursor_fixed(unit, 8) : size);
    header->version = (unsigned)cursor_fixed(unit, 2);
    if (header->version < 2 || header->version > 5)
        return false;
    cursor_take(unit, header->version == 5 ? 2 : 0); /* sizes of addresses and selectors */
    struct cursor in = cursor_take(unit, cursor_fixed(unit, header->offset_size));
    header->instruction_size = cursor_byte(&in);
    cursor_take(&in, header->version >= 4 ? 2 : 1); /* operations an instruction, is_stmt */
    header->line_base = (int8_t)cursor_byte(&in);
    header->line_range = cursor_byte(&in);
    header->opcode_base = cursor_byte(&in);
    header->operand_counts = cursor_take(&in, header->opcode_base - 1u);
    if (header->version == 5) {
        read_entries(&in, header, table, false);
        read_entries(&in, header, table, true);
    } else {
        read_old_entries(&in, table);
    }
    return !in.failed && header->line_range != 0;
}

struct machine {
    struct line_table *table;
    struct line_row row;
    size_t first_row; /* of the open sequence */
};

/* Of several rows at one address the last holds, and a row that changes nothing is left out. */
static void add_row(struct machine *machine)
{
    struct line_table *table = machine->table;
    if (table->rows.count > machine->first_row) {
        struct line_row *last = &table->rows.items[table->rows.count - 1];
        if (last->address == machine->row.address)
            *last = machine->row;
        if (last->line == machine->row.line && last->file == machine->row.file)
            return;
    }
    array_push(&table->rows, machine->row);
}

static void end_sequence(struct machine *machine, uint64_t code_start)
{
    struct line_table *table = machine->table;
    size_t count = table->rows.count - machine->first_row;
    if (count && table->rows.items[machine->first_row].address >= code_start) {
        array_push(&table->sequences, (struct line_sequence){machine->first_row, count});
        range_map_add(&table->by_address, table->rows.items[machine->first_row].address,
                      machine->row.address, table->sequences.count);
    } else {
        table->rows.count = machine->first_row;
    }
    *machine = (struct machine){table, {0, 1, 1}, table->rows.count};
}

static void run_extended(struct machine *machine, const struct header *header, struct cursor in)
{
    uint8_t opcode = cursor_byte(&in);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine, header->sections->code_start);
    else if (opcode == DW_LNE_set_address && cursor_left(&in) <= 8)
        machine->row.address = cursor_fixed(&in, cursor_left(&in));
}

static void run_program(struct cursor *in, const struct header *header, struct line_table *table)
{
    struct machine machine = {table, {0, 1, 1}, 0};
    struct line_row *row = &machine.row;
    uint64_t step = header->instruction_size;
    while (cursor_left(in)) {
        uint8_t opcode = cursor_byte(in);
        if (opcode >= header->opcode_base) {
            unsigned special = (unsigned)(opcode - header->opcode_base);
            row->address += step * (special / header->line_range);
            row->line += (uint32_t)header->line_base + special % header->line_range;
            add_row(&machine);
        } else if (opcode == 0) {
            run_extended(&machine, header, cursor_bytes(in));
        } else if (opcode == DW_LNS_copy) {
            add_row(&machine);
        } else if (opcode == DW_LNS_advance_pc) {
            row->address += step * cursor_varint(in);
        } else if (opcode == DW_LNS_advance_line) {
            row->line += (uint32_t)cursor_signed(in);
        } else if (opcode == DW_LNS_set_file) {
            row->file = (uint32_t)cursor_varint(in);
        } else if (opcode == DW_LNS_const_add_pc) {
            row->address += step * ((255u - header->opcode_base) / header->line_range);
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            row->address += cursor_fixed(in, 2);
        } else {
            for (unsigned count = header->operand_counts.at[opcode - 1]; count > 0; count--)
                cursor_varint(in);
        }
    }
}

bool line_table_read(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset, const char *base_folder)
{
    table->base_folder = base_folder;
    struct cursor unit = cursor_from(sections->line, offset);
    struct header header = {.sections = sections};
    if (!read_header(&unit, &header, table))
        return false;
    run_program(&unit, &header, table);
    range_map_seal(&table->by_address);
    return !unit.failed;
}

void line_table_deinit(struct line_table *table)
{
    free(table->folders.items);
    free(table->files.items);
    free(table->rows.items);
    free(table->sequences.items);
    range_map_deinit(&table->by_address);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    const struct range *range = range_map_find(&table->by_address, address);
    if (!range)
        return NULL;
    const struct line_sequence *sequence = &table->sequences.items[range->value - 1];
    const struct line_row *rows = table->rows.items + sequence->first_row;
    /* The sequence's range starts at its first row, so only the others are searched. */
    return rows + partition_point(i, sequence->row_count - 1, rows[i + 1].address <= address);
}

/* In place. One header reached by two routes must be one file, or its frames would not merge. */
static char *normalize(char *path)
{
    char *root = path + (*path == '/'), *floor = root, *out = root;
    for (const char *at = root; *at;) {
        size_t size = strcspn(at, "/");
        bool goes_up = size == 2 && at[0] == '.' && at[1] == '.';
        if (goes_up && out > floor) {
            while (out > floor && *--out != '/') {
            }
        } else if (size > 1 || (size == 1 && *at != '.')) {
            if (out > root)
                *out++ = '/';
            out = (char *)memmove(out, at, size) + size;
            floor = goes_up ? out : floor;
        }
        at += size + (at[size] == '/');
    }
    *out = '\0';
    return path;
}

static char *join_path(const struct line_table *table, const struct line_file *file)
{
    if (*file->name == '/' || *file->name == '<' || !*file->name ||
        file->folder >= table->folders.count)
        return must_copy_text(file->name);
    const char *folder = table->folders.items[file->folder];
    const char *base = file->folder == 0 || *folder == '/' ? "" : table->base_folder;
    return must_format("%s%s%s%s%s", base, *base ? "/" : "", folder, *folder ? "/" : "",
                       file->name);
}

const char *line_table_path(struct line_table *table, uint64_t file, struct interner *strings)
{
    if (file >= table->files.count)
        return intern_string(strings, "");
    struct line_file *entry = &table->files.items[file];
    if (!entry->path)
        entry->path = intern_and_free(strings, normalize(join_path(table, entry)));
    return entry->path;
}
