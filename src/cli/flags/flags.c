#include "cli/flags/flags.h"

#include "base/text.h"
#include "cli/flags/settings.h"

#include <string.h>

static void flatten_into(const struct flag *flags, size_t base, struct flag **flat, size_t *count) {
    for (const struct flag *flag = flags; flag && (flag->name || flag->group); flag++) {
        if (flag->group) {
            flatten_into(flag->group, base + flag->offset, flat, count);
            continue;
        }
        struct flag *copy = APPEND(*flat, *count);
        *copy = *flag;
        copy->offset += base;
    }
}

struct flag *flags_flatten(const struct flag *flags) {
    struct flag *flat = NULL;
    size_t count = 0;
    flatten_into(flags, 0, &flat, &count);
    return array_grow(flat, count, sizeof *flat);
}

bool flags_find(const struct flag *flags, const char *name, struct flag *out) {
    AUTO_FREE struct flag *flat = flags_flatten(flags);
    for (const struct flag *flag = flat; flag->name; flag++) {
        if (text_equal(flag->name, name)) {
            *out = *flag;
            return true;
        }
    }
    return false;
}

static bool refuse(const struct flag *flag, const char *text, const char *wanted,
                   struct error *err) {
    error_set(err, ERROR_USAGE, "--%s cannot be '%s'", flag->name, text);
    return error_hint(err, "give %s", wanted);
}

static bool set_choice(const struct flag *flag, const char *text, const char **field,
                       struct error *err) {
    AUTO_STRINGS struct strings choices = strings_of_parts(flag->choices ? flag->choices : "", "|");
    if (choices.count && !strings_contain(&choices, text)) {
        AUTO_FREE char *listed = strings_join(&choices, ", ");
        AUTO_FREE char *wanted = xprintf("one of %s", listed);
        return refuse(flag, text, wanted, err);
    }
    *field = text;
    return true;
}

static bool set_switch(const struct flag *flag, const char *text, bool *field, struct error *err) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *field = i % 2;
            return true;
        }
    }
    return refuse(flag, text, "true or false", err);
}

bool flag_set(const struct flag *flag, const char *text, void *values, struct error *err) {
    void *field = (char *)values + flag->offset;
    switch (flag->kind) {
    case FLAG_SWITCH:
        return set_switch(flag, text, field, err);
    case FLAG_TEXT:
        return set_choice(flag, text, field, err);
    case FLAG_LIST:
        strings_add(field, text);
        return true;
    case FLAG_INT:
        return text_to_int(text, field) || refuse(flag, text, "a whole number", err);
    case FLAG_COUNT:
        return (text_to_int(text, field) && *(int64_t *)field > 0) ||
               refuse(flag, text, "a whole number above 0", err);
    case FLAG_DURATION:
        return (text_to_seconds(text, field) && *(double *)field > 0) ||
               refuse(flag, text, "a duration such as 500ms, 30s, 10m, 2h or 7d", err);
    }
    abort();
}

struct flag_parser {
    const struct flag *flags;
    bool *given;
    char **next, **end;
    void *values;
    struct flag_words *words;
};

/* `attached` is the value that stood in the flag's own word, or NULL. */
static bool take_flag(struct flag_parser *parser, const struct flag *flag, const char *attached,
                      struct error *err) {
    bool is_repeated = parser->given[flag - parser->flags];
    parser->given[flag - parser->flags] = true;
    if (!attached && flag->kind != FLAG_SWITCH && parser->next == parser->end) {
        error_set(err, ERROR_USAGE, "--%s needs a value", flag->name);
        return error_hint(err, "write --%s %s", flag->name, flag->meta);
    }
    const char *text = attached ? attached : flag->kind == FLAG_SWITCH ? "true" : *parser->next++;
    AUTO_FREE char *joined =
        is_repeated && flag->join
            ? flag->join(*(const char **)((char *)parser->values + flag->offset), text)
            : NULL;
    char *typed = xprintf("%s=%s", flag->name, joined ? joined : text);
    strings_adopt(&parser->words->typed, typed);
    return flag_set(flag, joined ? strchr(typed, '=') + 1 : text, parser->values, err);
}

static bool take_long(struct flag_parser *parser, const char *word, struct error *err) {
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    struct nearest nearest = {.typed = name};
    for (const struct flag *flag = parser->flags; flag->name; flag++) {
        if (text_equal(flag->name, name))
            return take_flag(parser, flag, equals ? equals + 1 : NULL, err);
        nearest_offer(&nearest, flag->name);
    }
    parser->words->met_unknown = true;
    error_set(err, ERROR_USAGE, "unknown flag '--%s'", name);
    if (nearest.best)
        return error_hint(err, "did you mean --%s?", nearest.best);
    return error_hint(err, "--help lists the flags");
}

static bool take_letters(struct flag_parser *parser, const char *letters, struct error *err) {
    for (; *letters; letters++) {
        const struct flag *flag = parser->flags;
        while (flag->name && flag->letter != *letters)
            flag++;
        if (!flag->name) {
            parser->words->met_unknown = true;
            error_set(err, ERROR_USAGE, "unknown flag '-%c'", *letters);
            return error_hint(err, "--help lists the flags");
        }
        if (flag->kind != FLAG_SWITCH)
            return take_flag(parser, flag, letters[1] ? letters + 1 : NULL, err);
        if (!take_flag(parser, flag, NULL, err))
            return false;
    }
    return true;
}

static bool fall_back(const struct flag *flag, void *values, struct error *err) {
    struct setting setting = {0};
    if (flag->setting && !setting_find(flag->name, &setting, err))
        return false;
    if (setting.text)
        return flag_set(flag, setting.text, values, err) || error_wrap(err, "%s", setting.origin);
    return !flag->preset || flag_set(flag, flag->preset, values, err);
}

bool flags_fall_back(const struct flag *flags, void *values, struct error *err) {
    AUTO_FREE struct flag *flat = flags_flatten(flags);
    for (const struct flag *flag = flat; flag->name; flag++)
        if (!fall_back(flag, values, err))
            return false;
    return true;
}

bool flags_parse(const struct flag *flags, bool end_at_operand, int argc, char **argv, void *values,
                 struct flag_words *words, struct error *err) {
    AUTO_FREE struct flag *flat = flags_flatten(flags);
    size_t count = 0;
    while (flat[count].name)
        count++;
    AUTO_FREE bool *given = xcalloc(count, sizeof *given);
    struct flag_parser parser = {flat, given, argv, argv + argc, values, words};
    struct strings *operands = &words->operands;
    while (parser.next < parser.end && !(end_at_operand && operands->count)) {
        const char *word = *parser.next++;
        if (text_equal(word, "--"))
            break;
        if (word[0] != '-' || !word[1])
            strings_add(operands, word);
        else if (word[1] == '-' ? !take_long(&parser, word + 2, err)
                                : !take_letters(&parser, word + 1, err))
            return false;
    }
    words->dashes = operands->count;
    while (parser.next < parser.end)
        strings_add(operands, *parser.next++);
    for (size_t i = 0; i < count; i++)
        if (!given[i] && !fall_back(&flat[i], values, err))
            return false;
    return true;
}

void flags_release(const struct flag *flags, void *values) {
    AUTO_FREE struct flag *flat = flags_flatten(flags);
    for (const struct flag *flag = flat; flag->name; flag++)
        if (flag->kind == FLAG_LIST)
            strings_release((struct strings *)((char *)values + flag->offset));
}
