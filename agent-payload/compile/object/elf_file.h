/* A 64-bit little-endian ELF file in memory: a cubin or a shared object. Every read is checked, so
 * a damaged file yields empty sections and names, never a fault. */
#pragma once

#include "base/base.h"

#include <elf.h>

struct elf_file {
    const char *bytes; /* borrowed */
    size_t length;
    Elf64_Ehdr header;
    size_t section_count;
    size_t symbol_table, symbol_count; /* .symtab, else .dynsym */
};

struct elf_section {
    Elf64_Shdr header;
    const char *name;
    const char *bytes;
    size_t length; /* of `bytes`: 0 for a section that takes no room in the file */
};

struct elf_symbol {
    Elf64_Sym entry;
    const char *name;
};

MUST_USE bool elf_file_parse(const char *bytes, size_t length, struct elf_file *out);

struct elf_section elf_section_at(const struct elf_file *file, size_t index);
/* The section named `prefix` followed by `suffix`; an empty one if there is none. */
struct elf_section elf_section_named(const struct elf_file *file, const char *prefix,
                                     const char *suffix);
struct elf_symbol elf_symbol_at(const struct elf_file *file, size_t index);
size_t elf_symbol_find(const struct elf_file *file, const char *name); /* 0 if there is none */
/* Copies the first `size` bytes that a symbol stands for. */
MUST_USE bool elf_symbol_read(const struct elf_file *file, size_t index, void *into, size_t size);
