/* A .npy file, offered to buffers of several types. One that is taken ends in the buffer's bytes.
 */
#include "fuzz.h"

#include "executor/native/fill.h"

void fuzz_npy(struct input input) {
    static const struct dtype types[] = {{TYPE_F32, 1}, {TYPE_F64, 2},  {TYPE_I32, 1},
                                         {TYPE_U8, 1},  {TYPE_BF16, 1}, {TYPE_E4M3, 4},
                                         {TYPE_BOOL, 1}};
    AUTO_FREE char *path = input_save(input, "a.npy");
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        const struct plan_buffer buffer = {"a", .type = types[i], .count = 6,
                                           .size_bytes = 6 * dtype_bytes(types[i])};
        AUTO_FREE char *content = xmalloc(buffer.size_bytes);
        struct error err = {0};
        if (!fill_from_file(&buffer, path, content, &err)) {
            check_refusal(&err);
            continue;
        }
        assert_true(input.length > buffer.size_bytes);
        assert_memory_equal(content, input.bytes + input.length - buffer.size_bytes,
                            buffer.size_bytes);
    }
}
