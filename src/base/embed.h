/* EMBED_FILE(name, "path") puts a file into the program at build time, as the bytes from `name` up
 * to `name_end`, followed by a NUL. The compiler does not see the dependency: add it in mk/. */
#pragma once

#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" path "\"\n" #name           \
            "_end:\n.byte 0\n.popsection");                                                        \
    __attribute__((visibility("hidden"))) extern const char name[], name##_end[] /* NOLINT */
