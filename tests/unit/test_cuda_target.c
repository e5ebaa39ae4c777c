#include "support/test.h"

#include "model/cuda_target.h"

static void assert_chooses(const char *flags, int device, const char *expected) {
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, flags, " ");
    struct cuda_target target;
    struct error err;
    AUTO_FREE char *actual = cuda_target_choose(&words, device, &target, &err)
                                 ? xprintf("%s %s", cuda_arch_name(target.source, "").text,
                                           cuda_arch_name(target.code, "").text)
                                 : xstrdup(err.message);
    assert_string_equal(actual, expected);
}

TEST(a_device_gets_what_its_driver_would_load) {
    static const char fat[] = "-gencode arch=compute_80,code=sm_80 "
                              "--generate-code=arch=compute_90,code=[sm_90,compute_90] "
                              "-gencode=arch=compute_90a,code=sm_90a "
                              "-gencode code=sm_100f,arch=compute_100f";
    assert_chooses(fat, 89, "80 80");
    assert_chooses(fat, 90, "90a 90a");
    assert_chooses(fat, 103, "100f 100f");
    assert_chooses(fat, 120, "90 120");
    assert_chooses("-O3", 89, "89 89");
    assert_chooses("-Xptxas -arch=sm_80", 90, "90a 90a");
    assert_chooses("-arch=sm_80 -arch sm_90", 90, "90 90");
    assert_chooses("--gpu-architecture=compute_80", 90, "80 90");
    assert_chooses("-arch=compute_100f", 103, "100f 103f");
    assert_chooses("-arch compute_80 --gpu-code=sm_80,sm_90", 90, "80 90");
    assert_chooses("-gencode=arch=compute_90,code=\\\"sm_90,compute_90\\\"", 90, "90 90");
    assert_chooses("-gencode arch=compute_100f,code=sm_103", 103, "100f 103f");
    assert_chooses("-arch=native", 121, "121 121");
    assert_chooses("-arch=all", 86, "86 86");
    assert_chooses("-arch=all-major", 86, "80 80");
}

TEST(a_target_that_cannot_serve_is_refused) {
    assert_chooses("-arch=sm_90a", 100, "code for sm_90a cannot run on an sm_100 device");
    assert_chooses("-arch=sm_100a", 103, "code for sm_100a cannot run on an sm_103 device");
    assert_chooses("-arch=sm_103f", 100, "code for sm_103f cannot run on an sm_100 device");
    assert_chooses("-gencode arch=compute_80,code=sm_80", 90,
                   "code for sm_80 cannot run on an sm_90 device");
    assert_chooses("-gencode arch=compute_90a,code=sm_90", 90,
                   "compute_90a cannot be compiled to sm_90");
    assert_chooses("-arch=sm90", 90, "'sm90' is not a CUDA target");
    assert_chooses("-arch=sm_90f", 90, "'sm_90f' is not a CUDA target");
    assert_chooses("-arch", 90, "'' is not a CUDA target");
}

TEST(exported_targets_do_not_depend_on_the_machine_or_on_quotes) {
    AUTO_STRINGS struct strings words = {0}, exported = {0};
    strings_split(&words, "-O3 -arch native -gencode arch=compute_80,code=[sm_80,compute_80]", " ");
    cuda_flags_for_export(&words, 90, &exported);
    AUTO_FREE char *line = strings_join(&exported, " ");
    assert_string_equal(line, "-O3 -arch=sm_90 -gencode=arch=compute_80,code=sm_80 "
                              "-gencode=arch=compute_80,code=compute_80");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_gets_what_its_driver_would_load),
        cmocka_unit_test(a_target_that_cannot_serve_is_refused),
        cmocka_unit_test(exported_targets_do_not_depend_on_the_machine_or_on_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
