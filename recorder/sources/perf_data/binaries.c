#include "recorder/sources/perf_data/binaries.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "common/deleted_mark.h"
#include "common/memory.h"
#include "common/text/strings.h"
#include "recorder/sources/perf_data/features.h"

struct recorded_binary {
    uint64_t inode, generation;
    bool was_sought;
    bool is_unusable; /* a file was found, but not one whose addresses can be worked out */
    struct mapped_file *file;
};

bool recorded_mapping_read(struct raw_record record, struct recorded_mapping *mapping)
{
    struct cursor *body = &record.body;
    *mapping = (struct recorded_mapping){.start = cursor_fixed(body, 8)};
    mapping->end = mapping->start + cursor_fixed(body, 8);
    mapping->offset = cursor_fixed(body, 8);
    if (record.header.type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_take(body, 24);
        cursor_take(body, 8); /* the protection and the flags */
        if (record.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            size_t size = cursor_fixed(&identity, 4) & 0xff;
            mapping->id = build_id_from(cursor_take(&identity, size));
        } else {
            mapping->inode = cursor_fixed_at(identity, 8, 8);
            mapping->generation = cursor_fixed_at(identity, 16, 8);
        }
    }
    mapping->path = cursor_c_string(body);
    return !body->failed;
}

static uint64_t hash_of(const void *pointer)
{
    return reel_hash_word((uintptr_t)pointer);
}

static struct recorded_binary *binary_of(struct recorded_binaries *binaries,
                                         const struct recorded_mapping *mapping,
                                         const struct reel_module *module)
{
    uint64_t hash = reel_hash_bytes(module->build_id.bytes, module->build_id.size,
                                    reel_hash_text(module->path, module->flags));
    if (!module->build_id.size)
        hash += reel_hash_word(reel_hash_word(mapping->inode) + mapping->generation);
    struct recorded_binary *binary = (void *)reel_table_find(&binaries->by_identity, hash);
    if (!binary) {
        must(binary = reel_table_add_new(&binaries->by_identity, hash, sizeof *binary));
        *binary =
            (struct recorded_binary){.inode = mapping->inode, .generation = mapping->generation};
    }
    return binary;
}

/* Returns it without a hold of the caller's. */
static struct reel_module *define_unplaced(struct recorded_binaries *binaries,
                                           const struct recorded_mapping *mapping, uint32_t flags)
{
    char path[REEL_MAX_PATH + 1];
    size_t size = size_without_deleted_mark(mapping->path, strnlen(mapping->path, REEL_MAX_PATH));
    snprintf(path, sizeof path, "%.*s", (int)size, mapping->path);
    struct reel_module module = {
        .start = mapping->start,
        .end = mapping->end,
        .bias = mapping->start - mapping->offset,
        .flags = flags,
        .build_id =
            mapping->id.size ? mapping->id : features_build_id(binaries->header, mapping->path),
        .path = path,
    };
    module.file_size = module.build_id.size ? 0 : UNTRUSTED_FILE_SIZE;
    struct reel_module *definition = journal_define_module(binaries->journal, &module);
    if (!definition)
        return NULL;
    struct recorded_binary *binary = binary_of(binaries, mapping, definition);
    uintptr_t earlier = reel_table_find(&binaries->by_module, hash_of(definition));
    if (earlier) {
        reel_table_replace(&binaries->by_module, hash_of(definition), earlier, (uintptr_t)binary);
        reel_release(definition);
    } else {
        table_add(&binaries->by_module, hash_of(definition), binary);
        array_push(&binaries->held, definition);
    }
    return definition;
}

void recorded_binaries_add(struct recorded_binaries *binaries, struct address_space *space,
                           const struct recorded_mapping *mapping, bool is_main)
{
    struct region region = {.start = mapping->start, .end = mapping->end};
    const struct region *covered = space_find(space, mapping->start);
    if (strcmp(mapping->path, "[vdso]") == 0)
        region.module = define_unplaced(binaries, mapping, REEL_MODULE_VDSO);
    else if (mapping_is_file(mapping->path) && !mapping_is_memory_file(mapping->path))
        region.module = define_unplaced(binaries, mapping, is_main ? REEL_MODULE_MAIN : 0);
    else if (covered && covered->module && (covered->module->flags & REEL_MODULE_MAIN) &&
             !covered->is_former)
        return; /* a program moves its code to huge pages */
    must(space_add(space, region));
}

static struct mapped_file *open_own_vdso(const struct perf_header *header,
                                         const struct build_id *id)
{
    struct utsname system = {0};
    uname(&system);
    struct mapped_file *file = mapped_file_of_recording(elf_file_open_vdso(), header->machine);
    if (file && (id->size ? elf_file_has_build_id(file->elf, id)
                          : header->release && strcmp(header->release, system.release) == 0))
        return file;
    mapped_file_close(file);
    return NULL;
}

/* A linker's new file often gets the inode of the one that it replaces. */
static bool is_newer(const struct recorded_binaries *binaries, const struct recorded_binary *binary,
                     const struct elf_file *elf)
{
    long generation = 0;
    return file_mtime_ns(&elf->status) > file_mtime_ns(&binaries->header->status) ||
           (binary->generation && binary->inode == elf->status.st_ino &&
            ioctl(elf->descriptor, FS_IOC_GETVERSION, &generation) == 0 &&
            (uint32_t)generation != (uint32_t)binary->generation);
}

/* For a file without a recorded build id. One that the user has pointed to is not refused. */
static void check(struct recorded_binaries *binaries, struct recorded_binary *binary,
                  const char *recorded_path)
{
    const struct elf_file *elf = binary->file->elf;
    bool is_changed = is_newer(binaries, binary, elf);
    if (is_changed && strcmp(elf->path, recorded_path) == 0 &&
        !(binaries->job->binary && strcmp(elf->path, binaries->job->binary) == 0)) {
        mapped_file_close(binary->file);
        binary->file = NULL;
    } else if (is_changed || (uint32_t)elf->status.st_ino != (uint32_t)binary->inode) {
        table_add(&binaries->unchecked, hash_of(binary->file), binary);
    }
}

static bool is_code(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

/* Finds the code that has the size of the mapping. */
static bool find_whole_segment(const struct elf_file *elf, const struct reel_module *unplaced,
                               uint64_t *bias)
{
    FOR_EACH_PAGE_SIZE (page, elf->header.e_machine) {
        for (size_t i = 0; i < elf->segments.count && unplaced->start % page == 0; i++) {
            const GElf_Phdr *segment = &elf->segments.items[i];
            uint64_t start = segment->p_vaddr & -page;
            *bias = unplaced->start - start;
            if (is_code(segment) && roundup(segment->p_vaddr + segment->p_memsz - start, page) ==
                                        unplaced->end - unplaced->start)
                return true;
        }
    }
    return false;
}

/* A recording may have several programs, and without build ids --binary would stand for each. */
static bool may_be_named_binary(const char *path, const struct reel_module *program)
{
    if (strcmp(last_component(path), last_component(program->path)) == 0)
        return true;
    struct elf_file *elf = elf_file_open(path, ELF_READ, &(struct reel_error){0});
    bool fits = elf && find_whole_segment(elf, program, &(uint64_t){0});
    elf_file_close(elf);
    return fits;
}

static void seek(struct recorded_binaries *binaries, struct recorded_binary *binary,
                 struct reel_module wanted)
{
    const struct perf_import *job = binaries->job;
    binary->was_sought = true;
    if ((wanted.flags & REEL_MODULE_VDSO) &&
        (binary->file = open_own_vdso(binaries->header, &wanted.build_id)))
        return;
    wanted.file_size = 0;
    wanted.machine = binaries->header->machine;
    if ((wanted.flags & REEL_MODULE_MAIN) && job->binary &&
        !may_be_named_binary(job->binary, &wanted))
        wanted.flags &= ~(uint32_t)REEL_MODULE_MAIN;
    char *path = job->find_binary(job->context, &wanted);
    struct elf_file *elf = path ? elf_file_open(path, ELF_MAP, &(struct reel_error){0}) : NULL;
    binary->file = mapped_file_of_recording(elf, binaries->header->machine);
    binary->is_unusable = path && !binary->file;
    free(path);
    if (binary->file && !wanted.build_id.size)
        check(binaries, binary, wanted.path);
    if (binary->file)
        elf_file_release_descriptor(binary->file->elf);
}

/* A debug file has lost its segments' offsets. */
static bool find_bias(const struct elf_file *elf, const struct reel_module *unplaced,
                      uint64_t *bias)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (is_code(segment) && segment->p_filesz < segment->p_memsz &&
            !elf_file_section(elf, ".text"))
            return find_whole_segment(elf, unplaced, bias);
    }
    return elf_file_bias(elf, unplaced->start, unplaced->end, unplaced->start - unplaced->bias,
                         bias);
}

bool recorded_binaries_place(struct recorded_binaries *binaries, struct address_space *space,
                             uint64_t address)
{
    const struct region *found = space_find(space, address);
    if (!found || found->file || !found->module)
        return false;
    struct recorded_binary *binary =
        (void *)reel_table_find(&binaries->by_module, hash_of(found->module));
    if (binary && !binary->was_sought)
        seek(binaries, binary, *found->module);
    if (!binary || !(binary->file || binary->is_unusable))
        return false;

    struct region region = *found;
    struct reel_module module = *found->module;
    module.object = (struct reel_object){0};
    module.file_size = 0;
    uint64_t bias;
    if (binary->file && find_bias(binary->file->elf, &module, &bias)) {
        module.bias = bias;
        mapped_file_describe(binary->file, &module);
        module.flags |= binary->file->is_recorder ? REEL_MODULE_RECORDER : 0;
        region.file = binary->file;
    } else {
        module.build_id = (struct build_id){0};
        module.file_size = UNTRUSTED_FILE_SIZE;
    }
    region.module = journal_define_module(binaries->journal, &module);
    bool has_changed = region.module && (region.file || region.module != found->module);
    if (has_changed)
        must(space_add(space, region));
    reel_release(region.module);
    return has_changed;
}

bool recorded_binaries_doubt(const struct recorded_binaries *binaries, const struct region *region)
{
    return region && region->file && reel_table_find(&binaries->unchecked, hash_of(region->file));
}

void recorded_binaries_deinit(struct recorded_binaries *binaries)
{
    REEL_TABLE_FOR_EACH (struct recorded_binary, binary, &binaries->by_identity)
        mapped_file_close(binary->file);
    for (size_t i = 0; i < binaries->held.count; i++)
        reel_release(binaries->held.items[i]);
    free(binaries->held.items);
    reel_table_deinit_items(&binaries->by_identity);
    reel_table_deinit(&binaries->by_module);
    reel_table_deinit(&binaries->unchecked);
}
