#include "analyzer/symbols/binaries.h"

#include "common/memory.h"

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
    binary->module.id = (uint32_t)binaries->list.count;
    array_push(&binaries->list, binary);
    table_add(&binaries->by_identity, hash, binary);
    return binary;
}

void binaries_deinit(struct binaries *binaries)
{
    for (size_t i = 0; i < binaries->list.count; i++)
        binary_close(binaries->list.items[i]);
    free(binaries->list.items);
    reel_table_deinit(&binaries->by_identity);
    interner_deinit(&binaries->strings);
}
