#include "compile/object/elf_file.h"

#include "base/text.h"

#include <string.h>

static bool holds(size_t length, uint64_t offset, uint64_t size) {
    return offset <= length && size <= length - offset;
}

static struct elf_section unnamed_section(const struct elf_file *file, size_t index) {
    struct elf_section section = {.name = "", .bytes = ""};
    if (index >= file->section_count)
        return section;
    memcpy(&section.header, file->bytes + file->header.e_shoff + index * sizeof(Elf64_Shdr),
           sizeof(Elf64_Shdr));
    if (section.header.sh_type != SHT_NOBITS &&
        holds(file->length, section.header.sh_offset, section.header.sh_size)) {
        section.bytes = file->bytes + section.header.sh_offset;
        section.length = section.header.sh_size;
    }
    return section;
}

static const char *string_at(const struct elf_file *file, size_t table_index, size_t offset) {
    struct elf_section table = unnamed_section(file, table_index);
    bool ends = offset < table.length && memchr(table.bytes + offset, 0, table.length - offset);
    return ends ? table.bytes + offset : "";
}

bool elf_file_parse(const char *bytes, size_t length, struct elf_file *out) {
    struct elf_file file = {bytes, length};
    if (length < sizeof file.header || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
        bytes[EI_CLASS] != ELFCLASS64 || bytes[EI_DATA] != ELFDATA2LSB)
        return false;
    memcpy(&file.header, bytes, sizeof file.header);
    file.section_count = file.header.e_shnum;
    if (!holds(length, file.header.e_shoff, file.section_count * sizeof(Elf64_Shdr)))
        return false;
    for (size_t i = 0; i < file.section_count; i++) {
        struct elf_section section = unnamed_section(&file, i);
        Elf64_Word type = section.header.sh_type;
        if (type == SHT_SYMTAB || (type == SHT_DYNSYM && !file.symbol_table)) {
            file.symbol_table = i;
            file.symbol_count = section.length / sizeof(Elf64_Sym);
        }
    }
    *out = file;
    return true;
}

struct elf_section elf_section_at(const struct elf_file *file, size_t index) {
    struct elf_section section = unnamed_section(file, index);
    section.name = string_at(file, file->header.e_shstrndx, section.header.sh_name);
    return section;
}

struct elf_section elf_section_named(const struct elf_file *file, const char *prefix,
                                     const char *suffix) {
    for (size_t i = 1; i < file->section_count; i++) {
        struct elf_section section = elf_section_at(file, i);
        if (text_starts(section.name, prefix) && text_equal(section.name + strlen(prefix), suffix))
            return section;
    }
    return unnamed_section(file, SIZE_MAX);
}

struct elf_symbol elf_symbol_at(const struct elf_file *file, size_t index) {
    struct elf_symbol symbol = {.name = ""};
    if (index >= file->symbol_count)
        return symbol;
    struct elf_section table = unnamed_section(file, file->symbol_table);
    memcpy(&symbol.entry, table.bytes + index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
    symbol.name = string_at(file, table.header.sh_link, symbol.entry.st_name);
    return symbol;
}

size_t elf_symbol_find(const struct elf_file *file, const char *name) {
    for (size_t i = 1; i < file->symbol_count; i++)
        if (text_equal(elf_symbol_at(file, i).name, name))
            return i;
    return 0;
}

bool elf_symbol_read(const struct elf_file *file, size_t index, void *into, size_t size) {
    Elf64_Sym symbol = elf_symbol_at(file, index).entry;
    struct elf_section section = unnamed_section(file, symbol.st_shndx);
    uint64_t offset = symbol.st_value - section.header.sh_addr;
    if (size > symbol.st_size || !holds(section.length, offset, size))
        return false;
    memcpy(into, section.bytes + offset, size);
    return true;
}
