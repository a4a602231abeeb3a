#include "analyzer/store/clickhouse/write/nesting.h"

#include <sys/param.h>

struct awaited {
    int64_t id;
    uint32_t height; /* the longest chain inside it */
};

void nesting_add(struct nesting *nesting, int64_t id, int64_t parent_id)
{
    id_set_add(&nesting->stored, id);
    if (parent_id)
        array_push(&nesting->nested, (struct nested_stretch){id, parent_id});
}

static struct awaited *find(const struct nesting *nesting, int64_t id)
{
    return (struct awaited *)reel_table_find(&nesting->awaited, reel_hash_word((uint64_t)id));
}

static struct awaited *find_or_add(struct nesting *nesting, int64_t id)
{
    struct awaited *awaited = find(nesting, id);
    if (!awaited)
        must(awaited = reel_table_add_new(&nesting->awaited, reel_hash_word((uint64_t)id),
                                          sizeof *awaited));
    awaited->id = id;
    return awaited;
}

static bool has_come(const struct nesting *nesting, int64_t id)
{
    return id_set_has(&nesting->stored, id) || id_set_has(&nesting->stored_before, id);
}

static void await(void *nesting, int64_t id)
{
    if (!has_come(nesting, id))
        find_or_add(nesting, id);
}

static bool keep_awaited(uintptr_t item, void *nesting)
{
    struct awaited *awaited = (struct awaited *)item;
    if (!has_come(nesting, awaited->id))
        return true;
    free(awaited);
    return false;
}

static int inner_first(const void *left, const void *right)
{
    const struct nested_stretch *a = left, *b = right;
    return REEL_COMPARE(b->id, a->id);
}

uint32_t nesting_settle(struct nesting *nesting)
{
    uint32_t depth = nesting->stored.pages.count ? 1 : 0;
    reel_array_sort(&nesting->nested, inner_first);
    for (size_t i = 0; i < nesting->nested.count; i++) {
        const struct awaited *inner = find(nesting, nesting->nested.items[i].id);
        uint32_t height = 1 + (inner ? inner->height : 0);
        struct awaited *outer = find_or_add(nesting, nesting->nested.items[i].parent_id);
        outer->height = MAX(outer->height, height);
        depth = MAX(depth, height + 1);
    }
    nesting->nested.count = 0;
    id_set_visit(&nesting->referred, await, nesting);
    reel_table_filter(&nesting->awaited, keep_awaited, nesting);
    id_set_deinit(&nesting->referred);
    id_set_deinit(&nesting->stored_before);
    nesting->stored_before = nesting->stored;
    nesting->stored = nesting->referred = (struct id_set){0};
    return depth;
}

static void code_awaited(struct codec *codec, struct awaited *awaited)
{
    code_number(codec, &awaited->id);
    code_number(codec, &awaited->height);
}

void code_nesting(struct codec *codec, struct nesting *nesting)
{
    size_t count = code_count(codec, nesting->awaited.count);
    REEL_TABLE_FOR_EACH (struct awaited, awaited, &nesting->awaited)
        code_awaited(codec, awaited);
    for (size_t i = 0; !codec->out && i < count; i++) {
        struct awaited read = {0};
        code_awaited(codec, &read);
        *find_or_add(nesting, read.id) = read;
    }
}

void nesting_deinit(struct nesting *nesting)
{
    free(nesting->nested.items);
    id_set_deinit(&nesting->stored);
    id_set_deinit(&nesting->stored_before);
    id_set_deinit(&nesting->referred);
    reel_table_deinit_items(&nesting->awaited);
    *nesting = (struct nesting){0};
}
