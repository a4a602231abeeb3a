#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/symbols/finder.h"
#include "analyzer/symbols/names.h"
#include "common/memory.h"
#include "common/text/strings.h"

static void symbols_get_their_source_names(void **state)
{
    (void)state;
    static const struct {
        enum language given, found;
        const char *symbol, *name;
    } cases[] = {
        {LANGUAGE_C, LANGUAGE_C, "cp.constprop.0.isra.0.cold", "cp"},
        {LANGUAGE_C, LANGUAGE_C, "f.part.0.lto_priv.12", "f"},
        {LANGUAGE_C, LANGUAGE_C, "f.__uniq.123.llvm.456", "f"},
        {LANGUAGE_C, LANGUAGE_C, "nested.0", "nested"},
        {LANGUAGE_C, LANGUAGE_C, "poll@@GLIBC_2.2.5", "poll"},
        {LANGUAGE_C, LANGUAGE_C, "_Zebra", "_Zebra"},
        {LANGUAGE_C, LANGUAGE_C, "price._omp_fn.0.cold", "price"},
        {LANGUAGE_C, LANGUAGE_C, "price.omp_outlined_debug__.3", "price"},
        {LANGUAGE_C, LANGUAGE_C, "price.omp_outlined.omp.reduction.reduction_func", "price"},
        {LANGUAGE_C, LANGUAGE_C, "__solver_MOD_step._omp_fn.1", "solver::step"},
        {LANGUAGE_C, LANGUAGE_CXX, "_Znam", "operator new[]"},
        {LANGUAGE_C, LANGUAGE_CXX, "_ZN1a3midIiEEvT_.isra.0", "a::mid<int>"},
        {LANGUAGE_C, LANGUAGE_CXX, "_ZN12_GLOBAL__N_11fB5cxx11Ev", "(anonymous namespace)::f"},
        {LANGUAGE_C, LANGUAGE_CXX, "_ZZ3runiENKUlvE0_clEv", "run::{lambda}::operator()"},
        {LANGUAGE_C, LANGUAGE_CXX, "_ZZ3runiENK3$_1clEv", "run::{lambda}::operator()"},
        {LANGUAGE_C, LANGUAGE_CXX, "_ZThn16_N4Item5priceEi", "Item::price"},
        {LANGUAGE_C, LANGUAGE_CXX, "_ZTch0_v0_n24_N4Item4copyEi", "Item::copy"},
        {LANGUAGE_C, LANGUAGE_RUST, "_ZN4core3fmt5write17h0123456789abcdefE.llvm.7",
         "core::fmt::write"},
        {LANGUAGE_C, LANGUAGE_RUST, "_ZN19_$LT$a..omp..Co$GT$3run17h0123456789abcdefE",
         "<a::omp::Co>::run"},
        {LANGUAGE_C, LANGUAGE_RUST, "_RNvNtCs1234_4shop4till4ring", "shop::till::ring"},
        {LANGUAGE_GO, LANGUAGE_GO, "runtime.goexit.abi0", "runtime.goexit"},
        {LANGUAGE_GO, LANGUAGE_GO, "main.part.func1.2", "main.part.func1.2"},
        {LANGUAGE_GCCGO, LANGUAGE_GCCGO, "net_1http.outer__fn.isra.0", "net/http.outer_fn"},
        {LANGUAGE_GCCGO, LANGUAGE_GCCGO, "runtime.mheap.set_0_0stub2", "runtime.mheap.set..stub2"},
        {LANGUAGE_GCCGO, LANGUAGE_GCCGO, "main.cold", "main.cold"},
        {LANGUAGE_GCCGO, LANGUAGE_GCCGO, "main.caf_u00e9_x2d_U0001f600",
         "main.caf\u00e9-\U0001f600"},
        {LANGUAGE_GCCGO, LANGUAGE_GCCGO, "main.f_u00", "main.f_u00"},
    };
    for (size_t i = 0; i < REEL_COUNT_OF(cases); i++) {
        enum language language = cases[i].given;
        char *name = symbol_source_name(cases[i].symbol, &language);
        assert_string_equal(name, cases[i].name);
        assert_int_equal(language, cases[i].found);
        free(name);
    }
}

static void only_called_pieces_are_parts(void **state)
{
    (void)state;
    assert_true(symbol_is_part("f.part.0.cold") && symbol_is_part("f.cold.1"));
    assert_false(symbol_is_part("f.cold") || symbol_is_part("f.isra.0"));
}

static void a_lambda_loses_its_place(void **state)
{
    (void)state;
    char name[] = "sort<(lambda at /a (old)/b.cc:1:2), int, (lambda at c.cc:3:4)>";
    shorten_lambdas(name);
    assert_string_equal(name, "sort<{lambda}, int, {lambda}>");
}

static void the_deepest_name_does_not_exhaust_the_stack(void **state)
{
    (void)state;
    for (size_t size = 8000; size <= 800000; size *= 100) {
        char *symbol = must_format("_Z1fI%*siEvv", (int)size, "");
        memset(symbol + strlen("_Z1fI"), 'P', size);
        char *name = symbol_source_name(symbol, &(enum language){LANGUAGE_C});
        assert_true(has_prefix(name, "f<int**") || strcmp(name, symbol) == 0);
        free(name);
        free(symbol);
    }
}

static void a_containers_root_is_no_part_of_a_path(void **state)
{
    (void)state;
    assert_string_equal(path_within_root("/proc/12/root/usr/bin/x"), "/usr/bin/x");
    assert_string_equal(path_within_root("/proc/12/exe"), "/proc/12/exe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_get_their_source_names),
        cmocka_unit_test(only_called_pieces_are_parts),
        cmocka_unit_test(a_lambda_loses_its_place),
        cmocka_unit_test(the_deepest_name_does_not_exhaust_the_stack),
        cmocka_unit_test(a_containers_root_is_no_part_of_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
