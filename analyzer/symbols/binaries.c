#include "analyzer/symbols/binaries.h"

#include "common/memory.h"
#include "common/text/strings.h"

static bool is_same_build(const struct reel_module *a, const struct reel_module *b)
{
    if ((a->flags | b->flags) & REEL_MODULE_WITHOUT_BINARY) /* each is only one of its functions */
        return module_origin(a) == module_origin(b) &&
               strcmp(binary_path_of(a), binary_path_of(b)) == 0;
    if (a->machine && b->machine && a->machine != b->machine)
        return false;
    if (a->build_id.size || b->build_id.size)
        return build_id_equal(&a->build_id, &b->build_id);
    return a->machine == b->machine && a->file_size == b->file_size &&
           a->file_mtime_ns == b->file_mtime_ns && strcmp(a->path, b->path) == 0;
}

/* An import knows managed code only by the paths that `export` gives its mappings. */
static const struct reel_module *recognize_managed(const struct reel_module *module)
{
    static const struct reel_module managed[] = {
        {.flags = REEL_MODULE_PYTHON, .path = PYTHON_MODULE},
        {.flags = REEL_MODULE_JIT, .path = JIT_MODULE},
    };
    for (size_t i = 0; module_origin(module) == ORIGIN_NATIVE && i < REEL_COUNT_OF(managed); i++)
        if (strcmp(module->path, managed[i].path) == 0)
            return &managed[i];
    return module;
}

/* A build that one analysis could read and another could not is listed twice, as its frames are. */
static bool is_same_module(const struct module *a, const struct module *b)
{
    return a->build_id == b->build_id && (*a->build_id || a->path == b->path) &&
           a->debug_info == b->debug_info;
}

static uint32_t id_for(struct binaries *binaries, const struct module *module)
{
    for (size_t i = 0; i < binaries->adopted.count; i++) {
        const struct binary *adopted = binaries->adopted.items[i];
        if (binaries->list.items[adopted->module.id] == adopted &&
            is_same_module(&adopted->module, module))
            return adopted->module.id;
    }
    array_push(&binaries->list, NULL);
    return (uint32_t)binaries->list.count - 1;
}

const struct module *binaries_adopt(struct binaries *binaries, const struct module *module)
{
    struct interner *strings = &binaries->strings;
    struct module copy = *module;
    copy.id = (uint32_t)binaries->list.count;
    copy.path = intern_string(strings, module->path);
    copy.name = intern_string(strings, last_component(module->path));
    copy.build_id = intern_string(strings, module->build_id);
    copy.problem = module->problem ? intern_string(strings, module->problem) : NULL;
    for (size_t id = 0; id < binaries->list.count; id++)
        if (is_same_module(&binaries->list.items[id]->module, &copy))
            return &binaries->list.items[id]->module;
    struct binary *binary = must_copy(&(struct binary){.module = copy}, sizeof *binary);
    array_push(&binaries->list, binary);
    array_push(&binaries->adopted, binary);
    return &binary->module;
}

struct binary *binaries_get(struct binaries *binaries, const struct reel_module *module)
{
    module = recognize_managed(module);
    uint64_t hash = module->build_id.size
                        ? reel_hash_bytes(module->build_id.bytes, module->build_id.size, 0)
                        : reel_hash_text(binary_path_of(module), module->file_mtime_ns);
    struct reel_probe probe = reel_table_probe(&binaries->by_identity, hash);
    for (uintptr_t item; (item = reel_table_next(&binaries->by_identity, &probe));)
        if (is_same_build(&((struct binary *)item)->recorded, module))
            return (struct binary *)item;
    struct binary *binary = binary_open(&binaries->paths, module, &binaries->strings);
    binary->module.id = id_for(binaries, &binary->module);
    binaries->list.items[binary->module.id] = binary;
    table_add(&binaries->by_identity, hash, binary);
    return binary;
}

void binaries_deinit(struct binaries *binaries)
{
    REEL_TABLE_FOR_EACH (struct binary, binary, &binaries->by_identity)
        binary_close(binary);
    for (size_t i = 0; i < binaries->adopted.count; i++)
        free(binaries->adopted.items[i]);
    free(binaries->adopted.items);
    free(binaries->list.items);
    reel_table_deinit(&binaries->by_identity);
    interner_deinit(&binaries->strings);
}
