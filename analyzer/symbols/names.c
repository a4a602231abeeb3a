#include "analyzer/symbols/names.h"

#include <ctype.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again */
#include <libiberty/demangle.h>

#include "common/memory.h"
#include "common/text/strings.h"

enum {
    LONGEST_DEMANGLED = 8192 /* the demangler takes up to some 300 bytes of stack for each byte */
};

const char *language_name(enum language language)
{
    static const char *const names[] = {"c", "c++", "rust", "go", "gccgo"};
    return names[language];
}

/* The length of `name` without a last ".word", or `size` if it does not end so. */
static size_t without_word(const char *name, size_t size, const char *word)
{
    size_t length = strlen(word);
    bool ends_so = size > length + 1 && name[size - length - 1] == '.' &&
                   memcmp(name + size - length, word, length) == 0;
    return ends_so ? size - length - 1 : size;
}

static size_t without_number(const char *name, size_t size)
{
    size_t start = size;
    while (start > 0 && isdigit((unsigned char)name[start - 1]))
        start--;
    return start < size && start > 1 && name[start - 1] == '.' ? start - 1 : size;
}

static size_t without_clone_suffix(const char *name, size_t size, enum language language)
{
    static const char *const words[] = {"cold",   "part",       "isra",  "constprop",
                                        "llvm",   "lto_priv",   "clone", "localalias",
                                        "__uniq", "specialized"};
    size_t unnumbered = without_number(name, size);
    for (size_t i = 0; i < REEL_COUNT_OF(words); i++) {
        size_t stem = without_word(name, unnumbered, words[i]);
        /* In Go, "main.cold" is a function of package main. */
        if (stem < unnumbered && (language != LANGUAGE_GCCGO || memchr(name, '.', stem)))
            return stem;
    }
    return language == LANGUAGE_GCCGO ? size : unnumbered;
}

/* What follows the name of a region's parent, or NULL. Before 17, clang leaves that name out. */
static const char *region_suffix(const char *symbol)
{
    static const char *const suffixes[] = {"._omp_fn.",     "._omp_cpyfn.",   "._loopfn.",
                                           ".omp_outlined", ".omp_task_",     ".omp.",
                                           "..omp_par",     ".omp_combiner.", ".omp_initializer."};
    for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.'))
        for (size_t i = 0; i < REEL_COUNT_OF(suffixes); i++)
            if (has_prefix(dot, suffixes[i])) /* Rust spells "<app::omp::T>" with dots */
                return strstr(symbol, "$LT$") ? NULL : dot;
    return NULL;
}

bool symbol_is_region(const char *symbol)
{
    return region_suffix(symbol) != NULL;
}

size_t symbol_stem_size(const char *symbol, enum language language)
{
    if (language == LANGUAGE_GO)
        return without_word(symbol, strlen(symbol), "abi0");
    size_t size = strcspn(symbol, "@");
    if (!memchr(symbol, '.', size))
        return size;
    const char *region = language == LANGUAGE_GCCGO ? NULL : region_suffix(symbol);
    if (region && region > symbol)
        size = (size_t)(region - symbol);
    for (size_t stem; (stem = without_clone_suffix(symbol, size, language)) < size;)
        size = stem;
    return size;
}

bool symbols_have_same_stem(const char *a, const char *b)
{
    size_t size = symbol_stem_size(a, LANGUAGE_C);
    return size == symbol_stem_size(b, LANGUAGE_C) && memcmp(a, b, size) == 0;
}

bool symbols_are_variants(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    return at > 0 && isdigit((unsigned char)a[at]) && isdigit((unsigned char)b[at]) &&
           strchr("CD", a[at - 1]) && strcmp(a + at + 1, b + at + 1) == 0;
}

bool symbol_is_part(const char *symbol)
{
    /* GCC's "f.cold" is jumped to; LLVM's "f.cold.1" is called. */
    const char *suffix = strstr(symbol, ".part.");
    if (!suffix)
        suffix = strstr(symbol, ".cold.");
    return suffix && isdigit((unsigned char)suffix[6]);
}

bool symbol_is_veneer(const char *symbol)
{
    return (has_prefix(symbol, "__") && has_suffix(symbol, "_veneer")) || /* GNU ld's */
           (has_prefix(symbol, "__AArch64") && strstr(symbol, "Thunk_")); /* lld's */
}

bool symbol_is_erratum_stub(const char *symbol)
{
    return has_prefix(symbol, "e843419@") || has_prefix(symbol, "__erratum_") ||
           has_prefix(symbol, "__CortexA53");
}

/* The outlined code of LLVM's -Oz, and libgcc's atomic operations. */
bool symbol_is_fragment(const char *symbol)
{
    return has_prefix(symbol, "OUTLINED_FUNCTION_") || has_prefix(symbol, "__aarch64_cas") ||
           has_prefix(symbol, "__aarch64_swp") || has_prefix(symbol, "__aarch64_ld");
}

bool symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

bool symbol_is_thunk(const char *symbol)
{
    return has_prefix(symbol, "_ZTh") || has_prefix(symbol, "_ZTv") || has_prefix(symbol, "_ZTc");
}

/* The target's name is demangled alone, for within a thunk's it would keep its parameters. */
static char *demangle_cxx(const char *symbol)
{
    /* With its own limit, the demangler refuses any symbol of more than 1024 bytes. */
    int options = DMGL_ANSI | (strlen(symbol) <= LONGEST_DEMANGLED ? DMGL_NO_RECURSE_LIMIT : 0);
    if (!symbol_is_thunk(symbol))
        return cplus_demangle_v3(symbol, options);
    const char *offsets = symbol + strlen("_ZT");
    char *target = must_format("_Z%s", offsets + strspn(offsets, "chvn_0123456789"));
    char *name = cplus_demangle_v3(target, options);
    free(target);
    return name;
}

/* Just past the bracket that closes the one at `at`, or NULL. */
static const char *after_group(const char *at, char close)
{
    char open = *at;
    for (size_t depth = 0; *at; at++) {
        if (*at == open)
            depth++;
        else if (*at == close && --depth == 0)
            return at + 1;
    }
    return NULL;
}

/* The end of the parameters at `at` if they are those of an enclosing function, or NULL. */
static const char *after_enclosing_parameters(const char *at)
{
    if (has_prefix(at, "(anonymous namespace)") || !(at = after_group(at, ')')))
        return NULL;
    if (has_prefix(at, " const"))
        at += strlen(" const");
    return has_prefix(at, "::") ? at : NULL;
}

static const char *after_lambda(const char *at)
{
    if (has_prefix(at, "$_") && isdigit((unsigned char)at[2]))
        return at + 2 + strspn(at + 2, "0123456789");
    return has_prefix(at, "{lambda(") ? after_group(at, '}') : NULL;
}

/* Leaves out what differs between compilers, or between inlined and called code: ABI tags, the
 * numbers of lambdas, and the parameters of enclosing functions. Frees `name`. */
static char *simplify_cxx(char *name)
{
    char *simple = must_alloc(3 * strlen(name) + 1, 1), *out = simple;
    for (const char *at = name, *end; *at;) {
        if ((*at == '$' || *at == '{') && (end = after_lambda(at))) {
            out = stpcpy(out, "{lambda}");
            at = end;
        } else if ((*at == '[' && has_prefix(at, "[abi:") && (end = after_group(at, ']'))) ||
                   (*at == '(' && (end = after_enclosing_parameters(at)))) {
            at = end;
        } else {
            *out++ = *at++;
        }
    }
    free(name);
    return simple;
}

void shorten_lambdas(char *name)
{
    for (const char *end; (name = strstr(name, "(lambda at ")) && (end = after_group(name, ')'));) {
        name = stpcpy(name, "{lambda}");
        memmove(name, end, strlen(end) + 1);
    }
}

/* Decodes the escape that follows an underscore; returns its length, or 0 if it is none. */
static size_t decode_escape(const char *escape, char **out)
{
    static const char codes[] = "_0123456789abc", characters[] = "_./*,{}[]()\" ;";
    const char *code = *escape ? strchr(codes, *escape) : NULL;
    if (code) {
        *(*out)++ = characters[code - codes];
        return 1;
    }
    size_t digits = *escape == 'x' ? 2 : *escape == 'u' ? 4 : *escape == 'U' ? 8 : 0;
    uint32_t point;
    if (!digits || !parse_hex(escape + 1, digits, &point) || point == 0 || point > 0x10ffff)
        return 0;
    *out = put_utf8(*out, point);
    return 1 + digits;
}

/* In place: no escape is shorter than what it stands for. */
static void decode_gccgo(char *name)
{
    char *out = name;
    for (const char *at = has_prefix(name, "g.") ? name + 2 : name; *at; at++) {
        size_t size = *at == '_' ? decode_escape(at + 1, &out) : 0;
        if (!size)
            *out++ = *at;
        at += size;
    }
    *out = '\0';
}

/* gfortran's "__solver_MOD_step" is "solver::step". NULL for any other name. */
static char *demangle_fortran(const char *symbol)
{
    const char *mark = has_prefix(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;
    if (!mark || !islower((unsigned char)symbol[2]))
        return NULL;
    return must_format("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + strlen("_MOD_"));
}

char *symbol_source_name(const char *symbol, enum language *language)
{
    bool mangled = symbol_is_mangled(symbol);
    int size = (int)symbol_stem_size(symbol, mangled ? LANGUAGE_C : *language);
    char *stem = must_format("%.*s", size, symbol), *name = NULL;
    if (mangled && (name = rust_demangle(stem, DMGL_NO_OPTS))) {
        *language = LANGUAGE_RUST;
    } else if (mangled && (name = demangle_cxx(stem))) {
        *language = LANGUAGE_CXX;
        name = simplify_cxx(name);
    } else if (!(name = demangle_fortran(stem))) {
        if (*language == LANGUAGE_GCCGO && strchr(stem, '.'))
            decode_gccgo(stem);
        return stem;
    }
    free(stem);
    return name;
}
