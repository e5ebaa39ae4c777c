/* Values that would be read as something other than what was meant. Any token is a parameter's
 * value, and any constant expression is a number, so nothing else would refuse these. */
#include "model/problem/problem_reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

static bool is_power_of_two(int64_t number) {
    return number > 0 && !(number & (number - 1));
}

/* In brackets, 16,384 is two numbers, and a parameter's 010 is octal. */
static bool are_thousands(const char *first, const char *second, bool in_list, bool any_token) {
    size_t length = strlen(first);
    if (length < 1 || length > 3 || first[strspn(first, DIGITS)] || *first == '0' ||
        strlen(second) != 3 || second[strspn(second, DIGITS)])
        return false;
    int64_t thousands = strtol(first, NULL, 10), rest = strtol(second, NULL, 10);
    if (*second == '0')
        return !in_list || !any_token || rest % 8 == 0 || strpbrk(second, "89");
    return !in_list && is_power_of_two(thousands * 1000 + rest) &&
           !(any_token && is_power_of_two(thousands));
}

bool problem_check_comma(const char *first, const char *second, bool in_list, bool of_param,
                         struct error *err) {
    if (!are_thousands(first, second, in_list, of_param))
        return true;
    error_set(err, ERROR_SPEC, "the comma in '%s,%s' separates two values", first, second);
    if (*second == '0')
        return error_hint(err, "write a number without commas");
    return error_hint(err, "write a number without commas, and two as [%s, %s]", first, second);
}

static bool refuse_range(struct spec_reader *reader, const char *text, const char *cause,
                         int64_t first, int64_t last) {
    reader_fail(reader, NULL, "'%s' is %s", text, cause);
    if (first >= last || last == INT64_MAX)
        return reader_hint(reader, "write a list as [32, 64], range(32, 65) or pow2(32, 256), in "
                                   "ASCII, and a number as itself");
    bool doubles = is_power_of_two(first) && is_power_of_two(last);
    AUTO_FREE char *powers = xprintf(", pow2(%" PRId64 ", %" PRId64 ")", first, last);
    return reader_hint(reader, "write range(%" PRId64 ", %" PRId64 ")%s, or a list in brackets",
                       first, last + 1, doubles ? powers : "");
}

/* Such as "32 64", "32;64", "32..128", "1:8" or "1 to 8": numbers, and only what joins them. */
static bool is_mistyped_list(const char *text) {
    static const char *const joins[] = {"..=", "..<", "...", "..", "->", "to", " ", ";", ":", "~"};
    size_t numbers = 0, joined = 0;
    for (const char *at = text + (*text == '-'); *at;) {
        size_t length = (unsigned char)*at >= 0x80;
        for (size_t i = 0; !length && i < ARRAY_LEN(joins); i++)
            length = text_starts(at, joins[i]) ? strlen(joins[i]) : 0;
        if (!length && !isdigit((unsigned char)*at) && *at != '.')
            return false;
        numbers += isdigit((unsigned char)*at) != 0;
        joined += length > 0;
        at += MAX(length, 1U);
    }
    return numbers && joined && *text != '~';
}

static bool check_list(struct spec_reader *reader, const char *text) {
    if (!is_mistyped_list(text))
        return true;
    char *rest = NULL;
    int64_t first = strtoll(text, &rest, 10),
            last = strtoll(rest + strcspn(rest, DIGITS), &rest, 10);
    bool has_ends = !*rest && isdigit((unsigned char)text[*text == '-']);
    return refuse_range(reader, text, "neither a number nor a list", first,
                        has_ends ? last : first);
}

/* 1-8 and 2**4-2**8 rise, as a range does. A shape's 4096-1 is a size; a parameter's 8-1 is more
 * likely a range that falls, unless it has blanks. 32/64/128 is a list. */
static bool check_arithmetic(struct spec_reader *reader, const char *text, bool any_token) {
    const struct expr *expr = NULL;
    struct error ignored;
    if (!strpbrk(text, "-/") ||
        !expr_parse(text, &(struct expr_scope){reader->arena}, &expr, &ignored))
        return true;
    if (expr->op == EXPR_DIVIDE && expr->operands[0]->op == EXPR_DIVIDE &&
        !text[strspn(text, "0123456789/")])
        return refuse_range(reader, text, "a division, not a list", 0, 0);
    while (expr->op == EXPR_SUBTRACT && expr->operands[0]->op == EXPR_SUBTRACT)
        expr = expr->operands[0];
    struct value first, last;
    if (expr->op != EXPR_SUBTRACT || !expr_eval(expr->operands[0], NULL, &first, &ignored) ||
        !expr_eval(expr->operands[1], NULL, &last, &ignored))
        return true;
    if (!(value_as_real(first) <= value_as_real(last)) &&
        (!any_token || text[strspn(text, "0123456789-")]))
        return true;
    bool whole = first.kind == VALUE_INT && last.kind == VALUE_INT;
    return refuse_range(reader, text, "a subtraction, not a range", whole ? first.integer : 0,
                        whole ? last.integer : 0);
}

/* The length of the name, if `text` starts as K:128, K=128 or K 128 does; else 0. */
static size_t key_length(const char *text) {
    size_t length = text_name_length(text), blanks = strspn(text + length, " ");
    const char *sign = text + length + blanks;
    bool assigns = (*sign == ':' || *sign == '=') && sign[1] != *sign;
    return assigns || (blanks && isdigit((unsigned char)*sign)) ? length : 0;
}

/* In {mode: fast, K=128} and {mode: fast K:128}, the value of `mode` has run on into a key. */
static bool check_key(struct spec_reader *reader, struct items items, size_t index) {
    const char *text = items.items[index].text, *blank = phrase_find(text, " ;");
    const char *key = index && !key_length(items.items[0].text) ? text : "";
    if (!key_length(key) && blank && !strchr(text, '?'))
        key = blank + strspn(blank, " ;");
    int length = (int)key_length(key);
    if (!length)
        return true;
    reader_fail(reader, NULL, "'%s' would be one of its values, not a key", text);
    const char *value = key + length + strspn(key + length, " :=");
    return reader_hint(reader, "write '%.*s: %s' after a comma in YAML, and %.*s=%s in a flag",
                       length, key, value, length, key, value);
}

bool check_value_meant(struct spec_reader *reader, const json_t *node, struct items items,
                       size_t index, bool any_token) {
    const char *text = items.items[index].text, *before = index ? items.items[index - 1].text : "";
    if (!problem_check_comma(before, text, json_is_array(node), any_token, reader->err))
        return false;
    return value_of_text(text).kind != VALUE_TOKEN ||
           (check_list(reader, text) && check_arithmetic(reader, text, any_token) &&
            check_key(reader, items, index));
}
