#include "compile/object/cubin.h"

#include "base/strings.h"
#include "base/text.h"

#include <string.h>

#define MATH_TABLE "__cudart_" /* the same in every module that has it */

enum { OTHER_IS_KERNEL = 0x10, FORMAT_SIZED = 4 };
enum { MAX_BLOCK_THREADS = 1024, RESERVED_SHARED_BYTES = 1024, MAX_KERNEL_PARAMS = 32768 };

enum attribute_kind {
    ATTRIBUTE_MAX_THREADS = 0x05,
    ATTRIBUTE_PARAM_BANK = 0x0a, /* starts with a symbol's index */
    ATTRIBUTE_EXTERNS = 0x0f,    /* symbols' indexes */
    ATTRIBUTE_REQUIRED_THREADS = 0x10,
    ATTRIBUTE_PARAM = 0x17,
    ATTRIBUTE_REGISTERS = 0x2f,
    ATTRIBUTE_LARGE_PARAM = 0x45,
};

struct cubin_attribute {
    uint8_t format, kind;
    const char *bytes;
    size_t length;
};

/* Four bytes hold format, kind and a small value, which for FORMAT_SIZED counts the bytes after. */
static bool next_attribute(struct elf_section *rest, struct cubin_attribute *out) {
    uint16_t value = 0;
    if (rest->length < 4)
        return false;
    memcpy(&value, rest->bytes + 2, sizeof value);
    *out = (struct cubin_attribute){rest->bytes[0], rest->bytes[1], rest->bytes + 2, sizeof value};
    size_t extra = out->format == FORMAT_SIZED ? value : 0;
    if (extra > rest->length - 4)
        return false;
    if (out->format == FORMAT_SIZED) {
        out->bytes = rest->bytes + 4;
        out->length = extra;
    }
    rest->bytes += 4 + extra;
    rest->length -= 4 + extra;
    return true;
}

static uint32_t word_of(struct cubin_attribute attribute, size_t index) {
    uint32_t word = 0;
    if (attribute.length >= (index + 1) * sizeof word)
        memcpy(&word, attribute.bytes + index * sizeof word, sizeof word);
    return word;
}

static void hash_number(struct sha256 *hash, uint64_t number) {
    sha256_add(hash, &number, sizeof number);
}

static void hash_attribute(struct sha256 *hash, struct cubin_attribute attribute, size_t from) {
    hash_number(hash, attribute.kind);
    if (attribute.length > from)
        sha256_add(hash, attribute.bytes + from, attribute.length - from);
}

struct cubin_kernel {
    const struct elf_file *cubin;
    const char *symbol;
    size_t index;
    struct unit_entry *entry;
    struct sha256 hash;
};

static void read_param(struct cubin_kernel *kernel, struct cubin_attribute attribute) {
    size_t ordinal = word_of(attribute, 1) & 0xffff;
    uint32_t packed = word_of(attribute, 2);
    if (ordinal >= MAX_KERNEL_PARAMS)
        return;
    struct unit_entry *entry = kernel->entry;
    while (entry->param_count <= ordinal)
        *APPEND(entry->param_bytes, entry->param_count) = 0;
    entry->param_bytes[ordinal] =
        attribute.kind == ATTRIBUTE_PARAM ? packed >> 18 : packed & 0xffff;
}

static void read_own_attributes(struct cubin_kernel *kernel) {
    struct elf_section rest = elf_section_named(kernel->cubin, ".nv.info.", kernel->symbol);
    for (struct cubin_attribute attribute; next_attribute(&rest, &attribute);) {
        uint8_t kind = attribute.kind;
        if (kind == ATTRIBUTE_PARAM || kind == ATTRIBUTE_LARGE_PARAM)
            read_param(kernel, attribute);
        if (kind == ATTRIBUTE_MAX_THREADS || kind == ATTRIBUTE_REQUIRED_THREADS) {
            uint32_t bound = word_of(attribute, 0) * word_of(attribute, 1) * word_of(attribute, 2);
            kernel->entry->max_threads =
                MIN(kernel->entry->max_threads, bound ? bound : MAX_BLOCK_THREADS);
        }
        if (kind != ATTRIBUTE_EXTERNS)
            hash_attribute(&kernel->hash, attribute, kind == ATTRIBUTE_PARAM_BANK ? 4 : 0);
    }
}

/* Registers and stack sizes stand in the module's list, each after its function's index. */
static void read_listed_attributes(struct cubin_kernel *kernel) {
    struct elf_section rest = elf_section_named(kernel->cubin, ".nv.info", "");
    for (struct cubin_attribute attribute; next_attribute(&rest, &attribute);) {
        if (attribute.length != 8 || word_of(attribute, 0) != kernel->index)
            continue;
        if (attribute.kind == ATTRIBUTE_REGISTERS)
            kernel->entry->registers = word_of(attribute, 1);
        hash_attribute(&kernel->hash, attribute, 4);
    }
}

/* A multiprocessor has four files of 16,384 registers, handed to warps in units of 8 a thread. */
static int64_t threads_that_fit(int64_t registers) {
    int64_t per_warp = (MAX(registers, 1) + 7) / 8 * 8 * 32;
    return 16384 / per_warp * 4 * 32;
}

/* From sm_90 on, the section also counts what the system reserves in each block. */
static int64_t static_shared(const struct cubin_kernel *kernel) {
    uint64_t bytes = elf_section_named(kernel->cubin, ".nv.shared.", kernel->symbol).header.sh_size;
    bool reserves = elf_symbol_find(kernel->cubin, ".nv.reservedSmem.offset0");
    return (int64_t)(reserves && bytes >= RESERVED_SHARED_BYTES ? bytes - RESERVED_SHARED_BYTES
                                                                : bytes);
}

static bool is_variable(const struct elf_file *cubin, struct elf_symbol symbol) {
    const char *section = elf_section_at(cubin, symbol.entry.st_shndx).name;
    bool is_data = text_starts(section, ".nv.global") || text_equal(section, ".nv.constant3");
    bool is_math_table = text_starts(symbol.name, MATH_TABLE);
    return is_data && symbol.entry.st_size && !is_math_table;
}

static bool has_symbol(const struct elf_file *cubin, const char *part, bool variable) {
    for (size_t i = 1; i < cubin->symbol_count; i++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, i);
        if (strstr(symbol.name, part) && (!variable || is_variable(cubin, symbol)))
            return true;
    }
    return false;
}

static bool is_name_char(char c) {
    return text_is_word_char(c) || c == '$';
}

/* Its declaration is one mention. A name that the PTX lacks is taken to be in use. */
static bool is_used(const char *ptx, const char *name) {
    size_t mentions = 0, length = strlen(name);
    for (const char *at = ptx; length && mentions < 2 && (at = strstr(at, name)); at += length)
        mentions += (at == ptx || !is_name_char(at[-1])) && !is_name_char(at[length]);
    return mentions != 1;
}

bool cubin_parse(const struct buf *bytes, const char *ptx, struct cubin *out) {
    struct cubin module = {0};
    if (!elf_file_parse(bytes->data, bytes->length, &module.file))
        return false;
    for (size_t i = 1; i < module.file.symbol_count && !module.uses_data; i++) {
        struct elf_symbol symbol = elf_symbol_at(&module.file, i);
        module.uses_data = is_variable(&module.file, symbol) && is_used(ptx, symbol.name);
    }
    *out = module;
    return true;
}

bool cubin_has_own_data(const struct cubin *module, const char *marker) {
    const struct elf_file *cubin = &module->file;
    bool holds_addresses = module->uses_data || has_symbol(cubin, MATH_TABLE, false);
    return holds_addresses && (has_symbol(cubin, marker, true) || has_symbol(cubin, "$str", true));
}

static void hash_relocations(struct cubin_kernel *kernel, struct elf_section table) {
    size_t each = table.header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (size_t at = 0; at + each <= table.length; at += each) {
        Elf64_Rela relocation = {0};
        memcpy(&relocation, table.bytes + at, each);
        struct elf_symbol target = elf_symbol_at(kernel->cubin, ELF64_R_SYM(relocation.r_info));
        struct elf_section home = elf_section_at(kernel->cubin, target.entry.st_shndx);
        uint64_t facts[] = {relocation.r_offset,  ELF64_R_TYPE(relocation.r_info),
                            relocation.r_addend,  target.entry.st_value,
                            target.entry.st_size, home.header.sh_type,
                            home.header.sh_flags};
        sha256_add(&kernel->hash, facts, sizeof facts);
        if (target.entry.st_shndx == SHN_UNDEF)
            sha256_add_text(&kernel->hash, target.name);
    }
}

static void hash_section(struct cubin_kernel *kernel, size_t index) {
    struct elf_section section = elf_section_at(kernel->cubin, index);
    hash_number(&kernel->hash, section.header.sh_size);
    sha256_add(&kernel->hash, section.bytes, section.length);
    for (size_t i = 1; i < kernel->cubin->section_count; i++) {
        struct elf_section table = elf_section_at(kernel->cubin, i);
        Elf64_Word type = table.header.sh_type;
        if ((type == SHT_REL || type == SHT_RELA) && table.header.sh_info == index)
            hash_relocations(kernel, table);
    }
}

/* The name of the function that a section such as ".nv.constant2.NAME" belongs to, or NULL. */
static const char *owner_of(const char *section) {
    const char *kind = text_starts(section, ".nv.") ? section + 4 : section + 1;
    const char *dot = strchr(kind, '.');
    return dot && !text_equal(section, ".nv.global.init") ? dot + 1 : NULL;
}

static bool decides_behaviour(const struct cubin_kernel *kernel, struct elf_section section,
                              bool has_data) {
    if (!(section.header.sh_flags & SHF_ALLOC) || text_starts(section.name, ".nv.merc") ||
        text_starts(section.name, ".nv.shared") || text_starts(section.name, ".nv.constant0"))
        return false;
    const char *owner = section.name[0] ? owner_of(section.name) : NULL;
    if (!owner)
        return has_data;
    return text_equal(owner, kernel->symbol);
}

static void hash_sections(struct cubin_kernel *kernel, bool has_data) {
    const struct elf_file *cubin = kernel->cubin;
    for (size_t i = 1; i < cubin->section_count; i++)
        if (decides_behaviour(kernel, elf_section_at(cubin, i), has_data))
            hash_section(kernel, i);
    /* Device functions have sections of their own in debug builds, and if called by pointer. */
    for (size_t i = 1; i < cubin->symbol_count; i++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, i);
        const char *section = elf_section_at(cubin, symbol.entry.st_shndx).name;
        if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC && !cubin_is_kernel(symbol) &&
            text_starts(section, ".text.") && text_equal(owner_of(section), symbol.name))
            hash_section(kernel, symbol.entry.st_shndx);
    }
}

const char *symbol_match(const char *symbol, const char *name) {
    AUTO_FREE char *plain = xstrndup(name, strcspn(name, "<"));
    AUTO_STRINGS struct strings parts = strings_of_parts(plain, ":");
    if (!text_starts(symbol, "_Z"))
        return parts.count && text_equal(symbol, parts.items[parts.count - 1]) ? symbol : NULL;
    const char *at = symbol;
    for (size_t i = 0; at && i < parts.count; i++) {
        AUTO_FREE char *mangled = xprintf("%zu%s", strlen(parts.items[i]), parts.items[i]);
        at = strstr(at + 1, mangled);
    }
    return at;
}

/* Of several variables of that name, the one in the fewest namespaces. */
static size_t find_constant(const struct elf_file *cubin, const char *name) {
    size_t best = 0;
    for (size_t i = 1; i < cubin->symbol_count; i++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, i);
        if (is_variable(cubin, symbol) && symbol_match(symbol.name, name) &&
            (!best || strlen(symbol.name) < strlen(elf_symbol_at(cubin, best).name)))
            best = i;
    }
    return best;
}

static void describe_constants(struct cubin_kernel *kernel, const struct strings *names) {
    for (size_t i = 0; i < names->count; i++) {
        size_t index = find_constant(kernel->cubin, names->items[i]);
        if (!index)
            continue;
        struct elf_symbol symbol = elf_symbol_at(kernel->cubin, index);
        sha256_add_text(&kernel->hash, names->items[i]);
        hash_number(&kernel->hash, symbol.entry.st_value);
        *APPEND(kernel->entry->constants, kernel->entry->constant_count) =
            (struct unit_constant){names->items[i], symbol.name, (int64_t)symbol.entry.st_size};
    }
}

bool cubin_is_kernel(struct elf_symbol symbol) {
    return ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC &&
           (symbol.entry.st_other & OTHER_IS_KERNEL) && symbol.entry.st_shndx != SHN_UNDEF;
}

bool cubin_describe(const struct cubin *module, const char *symbol, const struct strings *constants,
                    struct unit_entry *entry) {
    const struct elf_file *cubin = &module->file;
    struct cubin_kernel kernel = {cubin, symbol, elf_symbol_find(cubin, symbol), entry};
    if (!cubin_is_kernel(elf_symbol_at(cubin, kernel.index)))
        return false;
    *entry = (struct unit_entry){symbol, .static_shared = static_shared(&kernel),
                                 .max_threads = MAX_BLOCK_THREADS};
    sha256_init(&kernel.hash);
    hash_number(&kernel.hash, cubin->header.e_flags);
    hash_number(&kernel.hash, entry->static_shared);
    read_own_attributes(&kernel);
    read_listed_attributes(&kernel);
    hash_sections(&kernel, module->uses_data);
    describe_constants(&kernel, constants);
    entry->max_threads = MIN(entry->max_threads, threads_that_fit(entry->registers));
    entry->code = sha256_finish(&kernel.hash);
    return true;
}
