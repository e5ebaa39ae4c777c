#include "support/loading.h"

#include "spec/t1/pylist.h"

#define SPACE(parameters, conditions)                                                              \
    "'ConfigurationSpace': {'TuningParameters': [" parameters "], 'Conditions': [" conditions      \
    "]},\n"
#define BLOCK "{'Name': 'block_size_x', 'Type': 'int', 'Values': '[32, 64]'}"
#define KERNEL(fields)                                                                             \
    "'KernelSpecification': {'Language': 'CUDA', 'KernelName': 'k', 'KernelFile': "                \
    "'k.cu',\n" fields "}"
#define SIZES "'GlobalSize': {'X': '1000'}, 'LocalSize': {'X': 'block_size_x'},\n"
#define OUTPUT                                                                                     \
    "{'Name': 'y', 'Type': 'float', 'MemoryType': 'Vector', 'Size': 8, 'AccessType': 'WriteOnly'}"

static void put_problem(const char *dir, const char *fields) {
    AUTO_FREE char *text = xprintf("{\t%s}", fields);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    put_file(dir, "p.json", text);
    put_file(dir, "k.cu",
             "#ifndef kernel_tuner\n#define block_size_x 1\n#endif\n"
             "__global__ void k(float *y) { y[0] = block_size_y; }\n");
}

TEST(values_are_read_without_python) {
    static const char *const lists[][2] = {
        {"[1, 2, 4,]", "['1', '2', '4']"},
        {"(1, -2)", "['1', '-2']"},
        {"1, 2", "['1', '2']"},
        {"[0.5, 'a + b', \"x,y\"]", "['0.5', 'a + b', 'x,y']"},
        {"range(3)", "['0', '1', '2']"},
        {"[1] + list(range(96, 31+1, -32))", "['1', '96', '64']"},
        {"[2**i for i in range(0, 3)]", "['1', '2', '4']"},
        {"list(a * b for a in [1, 2] for b in range(1, 4) if a != b)", "['2', '3', '2', '6']"},
        {"[i if i else 9 for i in (0, 1)]", "['9', '1']"},
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        AUTO_JSON json_t *items = json_array();
        struct error err = {0};
        assert_ok(pylist_read(lists[i][0], items, &err), err);
        assert_json(items, lists[i][1]);
    }
    static const char *const refused[][2] = {
        {"numpy.arange(4)", "cannot read"},
        {"[open('f')]", "open"},
        {"range(10**12)", "limit of 65535"},
        {"[0 for a in range(9999) for b in range(9999) if 0]", "more steps than the limit"},
        {"range(1, 2, 0)", "step of 0"},
        {"", "cannot read"},
    };
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        AUTO_JSON json_t *items = json_array();
        struct error err = {0};
        assert_false(pylist_read(refused[i][0], items, &err));
        assert_contains(err.message, refused[i][1]);
    }
}

TEST(kernel_tuners_dialect_sizes_the_grid_from_the_problem) {
    put_problem(
        dir,
        SPACE("{'Name': 'block_size_x', 'Type': 'int', 'Values': '[32, 64]', 'Default': 64},"
              "{'Name': 'width', 'Type': 'int', 'Values': '[3, 15, 5]'},"
              "{'Name': 'loop_unroll_factor_k', 'Type': 'int', 'Values': '[0, 2]', 'Default': 7}",
              "") KERNEL(SIZES "'ProblemSize': [1000, 7], 'GridDivX': ['block_size_x', 'width'], "
                               "'Arguments': [" OUTPUT ","
                               "{'Name': 'f', 'Type': 'float', 'MemoryType': 'Vector', "
                               "'AccessType': 'ReadOnly', 'MemType': 'Constant',"
                               " 'FillType': 'Random', 'Size': 'ProblemSize[1] + max(width)'}]"));
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("p.json"));
    const json_t *document = specs.items[0].problem->document;
    assert_key(document, "grid",
               "['ceil(1000 / ((block_size_x) * (width)))', 'ceil(7 / (1))', '1']");
    assert_key(document, "args", "{'y': 'out f32[8]', 'f': 'in f32[7 + (15)] = normal(0, 1)'}");
    assert_key(document, "constants", "{'f': 'f'}");
    assert_key(document, "defines", "{'block_size_y': '1', 'kernel_tuner': '1'}");
    assert_key(document, "default", "{'block_size_x': '64'}");
    assert_key(document, "verify", "{'per': ['width']}");
    assert_int_equal(specs.items[0].problem->params[2].use, USE_CONSTEXPR);
    AUTO_FREE char *notices = strings_join(&specs.items[0].notices, "\n");
    assert_contains(notices, "p.json:1: the Default of 'loop_unroll_factor_k' is not among");
    assert_contains(notices, "p.json:3: GlobalSize is not used");
}

TEST(ktts_dialect_has_references_and_budgets) {
    put_problem(
        dir,
        "'Search': {'Name': 'Random'}, 'Budget': [{'Type': 'ConfigurationCount', 'BudgetValue': "
        "5}],"
        "'General': {'OutputFile': 'out \\ud83d\\ude00'}," SPACE(
            BLOCK, "{'Parameters': [], 'Expression': 'block_size_x > 32'}")
            KERNEL(SIZES
                   "'GlobalSizeType': 'OpenCL', 'CompilerOptions': [''], 'Profiling': true, "
                   "'Arguments': [" OUTPUT ","
                   "{'Type': 'float4', 'MemoryType': 'Vector', 'Size': 2, 'FillType': 'Random', "
                   "'FillValue': 40},"
                   "{'Type': 'uint16', 'MemoryType': 'Scalar', 'FillValue': 3},"
                   "{'Name': 's', 'Type': 'int32', 'MemoryType': 'Symbol', 'FillValue': 2}],"
                   "'ReferenceArguments': [{'Name': 'r', 'TargetName': 'y', 'FillType': "
                   "'Generator', 'DataSource': '2 * i',"
                   " 'ValidationMethod': 'SideBySideComparison', 'ValidationThreshold': 1e-3}]"));
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("p.json"));
    const json_t *document = specs.items[0].problem->document;
    assert_key(document, "grid", "['cdiv(1000, block_size_x)', 'cdiv(1, 1)', 'cdiv(1, 1)']");
    assert_key(document, "args",
               "{'y': 'out f32[8]', 'arg1': 'inout f32x4[2] = uniform(0, 40)', 'arg2': 'u16 = 3'}");
    assert_key(document, "constants", "{'s': 'i32[1] = 2'}");
    assert_key(document, "require", "['block_size_x > 32']");
    assert_key(document, "verify", "{'values': {'y': '2 * i'}, 'atol': '1e-3', 'rtol': '0'}");
    assert_string_equal(specs.items[0].search.strategy, "random");
    assert_int_equal(specs.items[0].search.trials, 5);
    AUTO_FREE char *notices = strings_join(&specs.items[0].notices, "\n");
    assert_contains(notices, "OutputFile is not used");
    assert_contains(notices, "Profiling is not used");
}

TEST(defaults_that_break_a_condition_give_way) {
    put_problem(
        dir,
        SPACE("{'Name': 'block_size_x', 'Type': 'int', 'Values': '[32, 64]', 'Default': 32}",
              "{'Expression': 'block_size_x > 32'}") KERNEL(SIZES "'Arguments': [" OUTPUT "]"));
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("p.json"));
    assert_null(json_object_get(specs.items[0].problem->document, "default"));
    assert_contains(specs.items[0].notices.items[0], "break this condition");
}

TEST(what_is_not_supported_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {SPACE(BLOCK, "") KERNEL(SIZES "'Textures': 1"), "p.json:4: the field 'Textures'"},
        {SPACE(BLOCK, "") KERNEL(SIZES "'Arguments': [{'Type': 'custom'}]"),
         "p.json:4: the Type 'custom'"},
        {SPACE(BLOCK, "") KERNEL(SIZES "'Arguments': [{'Type': 'float', 'FillType': 'Script'}]"),
         "FillType 'Script'"},
        {SPACE(BLOCK, "") KERNEL(SIZES "'Arguments': [{'Type': 'float', 'MemoryType': 'Local'}]"),
         "MemoryType 'Local'"},
        {SPACE(BLOCK, "") KERNEL("'LocalSize': {'X': '1'}"), "GlobalSize is missing"},
        {SPACE(BLOCK, "\n{'Expression': 'nothing > 1'}") KERNEL(SIZES "'Arguments': [" OUTPUT "]"),
         "p.json:2: "},
        {SPACE("{'Name': 'a', 'Values': 'os.listdir()'}", "") KERNEL(SIZES "'Stream': null"),
         "p.json:1: the Values of 'a'"},
        {"'KernelSpecification': {'Language': 'OpenCL', 'KernelFile': 'k.cl'}",
         "Language 'OpenCL'"},
        {"'KernelSpecification': {'\\ud55c': 1}", "the field '\ud55c'"},
        {SPACE("{'Name': 'a', 'Values': [[1], 2]}", "{'Expression': 'max(a)'}")
             KERNEL(SIZES "'Stream': null"),
         "expected a single value"},
        {"'results': []", "not a T1 problem"},
        {"\n'a': 1,", "p.json:2: not valid JSON"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_problem(dir, cases[i][0]);
        assert_refused(dir, REQUEST("p.json"), cases[i][1], "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(values_are_read_without_python),
        IN_TEMP_DIR(kernel_tuners_dialect_sizes_the_grid_from_the_problem),
        IN_TEMP_DIR(ktts_dialect_has_references_and_budgets),
        IN_TEMP_DIR(defaults_that_break_a_condition_give_way),
        IN_TEMP_DIR(what_is_not_supported_is_named_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
