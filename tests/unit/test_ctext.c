#include "support/test.h"

#include "csource/ctext.h"

static void append_names(struct buf *into, const struct cparam *params, size_t count) {
    for (size_t i = 0; i < count; i++)
        buf_printf(into, "%s%s%s%s", i ? "," : "", params[i].name ? params[i].name : "?",
                   params[i].preset ? "=" : "", params[i].preset ? params[i].preset : "");
}

/* Each function as "name<template parameters>(parameters)", a kernel with a '!' before it. */
static void assert_functions(const char *text, const char *expected) {
    size_t count;
    struct cfunction *functions = ctext_functions(text, &count);
    AUTO_BUF struct buf found = {0};
    for (const struct cfunction *f = functions; count && f < functions + count; f++) {
        buf_printf(&found, "%s%s%s<", f > functions ? " " : "", f->is_kernel ? "!" : "", f->name);
        append_names(&found, f->template_params, f->template_count);
        buf_puts(&found, ">(");
        append_names(&found, f->params, f->param_count);
        buf_puts(&found, f->is_conditional ? ")#" : ")");
    }
    cfunctions_free(functions, count);
    assert_string_equal(buf_text(&found), expected);
}

static void assert_tokens(const char *text, const char *expected) {
    AUTO_BUF struct buf found = {0};
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;)
        buf_printf(&found, "%.*s@%d ", (int)token.length, token.start, token.line);
    assert_string_equal(buf_text(&found), expected);
}

TEST(literals_hide_what_looks_like_code) {
    assert_tokens("1'000'000 1e-3f '\\'' \"/*\\\"\" x",
                  "1'000'000@1 1e-3f@1 '\\''@1 \"/*\\\"\"@1 x@1 ");
    assert_tokens("R\"x(a)\"\n//)x\" b", "R\"x(a)\"\n//)x\"@1 b@2 ");
    assert_tokens("// one \\\ntwo\r\n/* a\nb */ c \\\r\n d", "c@4 d@5 ");
    assert_tokens("#error don't\nx /* open", "#@1 error@1 don@1 't@1 x@2 ");
}

TEST(includes_come_from_directives_alone) {
    size_t count;
    struct cinclude *found = ctext_includes("\xef\xbb\xbf#include \"a.h\"\n"
                                            "// #include \"no.h\"\n"
                                            "auto s = R\"(\n#include <no.h>\n)\";\n"
                                            "#include NAME\n"
                                            "/**/ # include \\\n <sys/b.h> // why\n",
                                            &count);
    assert_int_equal(count, 2);
    assert_string_equal(found[0].name, "a.h");
    assert_false(found[0].angled);
    assert_string_equal(found[1].name, "sys/b.h");
    assert_true(found[1].angled);
    assert_int_equal(found[1].line, 7);
    cincludes_free(found, count);
}

TEST(signatures_survive_attributes_templates_and_scopes) {
    assert_functions(
        "extern \"C\" { __global__ void __launch_bounds__(N * 2, 1) a(void) {} }\n"
        "namespace x::y { namespace { template <typename T, int N = (2 > 1), class U "
        "= P<T, Q<T>>> [[nodiscard]] static __global__ void b(const T *__restrict__ "
        "in, Vec<T, 4> v, unsigned int, float (*rows)[4], int t[], std::size_t, "
        "const T *RESTRICT p) { if (1) { } } } }\n"
        "int main(int argc, char **argv) { b<<<1, 2>>>(0); }",
        "!a<>() !x::y::b<T,N=(2 > 1),U=P<T, Q<T>>>(in,v,?,rows,t,?,p) main<>(argc,argv)");
    assert_functions("template <> __global__ void k<float, 2>(float *x) {}", "!k<>(x)");
    assert_functions("#define KERNEL extern \"C\" __global__\nSETUP(1)\nKERNEL void k(int n) {}",
                     "!k<>(n)");
    assert_functions("auto f(int n) -> decltype(g(n)) { return 1; }", "f<>(n)");
}

TEST(other_braces_are_not_functions) {
    assert_functions("struct ALIGN(16) s { int f() { return 1; } };\n"
                     "__constant__ int t[f(2)] = {1, 2}; int g(int); auto l = [](int) {};\n"
                     "using namespace std; bool operator<(s a, s b) { return 0; }\n"
                     "struct s make(int n) {}",
                     "make<>(n)");
}

TEST(conditions_do_not_unbalance_the_scan) {
    assert_functions("#if 0\nit's { prose\n#else\nvoid a() {}\n#endif\n"
                     "#ifdef D\nvoid b(double x) {\n#else\nvoid b(float y) {\n#endif\n}\n"
                     "void c(int n\n#if BIAS\n, int bias\n#endif\n) {}",
                     "a<>() b<>(x) c<>(n,bias)#");
}

TEST(every_prefix_of_a_source_is_safe_to_scan) {
    const char *text = "namespace n { template <class T = A<B>> __global__ void k(T (*p)[2], "
                       "int = 1) { R\"(\")\"; '\\\\'; } }\n#include <a>\n#define X \\\n";
    for (size_t length = 0; length <= strlen(text); length++) {
        AUTO_FREE char *prefix = xstrndup(text, length);
        size_t count;
        struct cfunction *functions = ctext_functions(prefix, &count);
        assert_int_equal(count, strstr(prefix, ") {") != NULL);
        cfunctions_free(functions, count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_hide_what_looks_like_code),
        cmocka_unit_test(includes_come_from_directives_alone),
        cmocka_unit_test(signatures_survive_attributes_templates_and_scopes),
        cmocka_unit_test(other_braces_are_not_functions),
        cmocka_unit_test(conditions_do_not_unbalance_the_scan),
        cmocka_unit_test(every_prefix_of_a_source_is_safe_to_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
