/* Changing single bytes seldom leaves YAML or JSON that parses. So half of all mutations swap a
 * whole word, bracket or line for another, or for an extreme value. */
#include "base/rng.h"
#include "base/text.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed);

struct span {
    const char *start;
    size_t length;
};

/* Words that are separated by blanks. */
static const char extremes[] =
    "0 -1 1 2 64 65 256 65536 2147483648 -2147483649 9223372036854775807 "
    "-9223372036854775808 0.5 -0.0 1e-320 1e308 -1e308 true false null "
    "\"\" [] {} [[]] [null] [{}] {\"a\":1} \"a\" inf nan";

static bool is_in_word(char c) {
    return text_is_word_char(c) || c == '.' || c == '-' || c == '$';
}

static struct span bracket_at(const char *open, const char *end) {
    const char *at = open;
    int depth = 0;
    do
        depth += (*at && strchr("([{", *at)) - (*at && strchr(")]}", *at));
    while (++at < end && depth);
    return (struct span){open, at - open};
}

/* The first word, with its quotes, or the first bracket, from a random place on. */
static struct span pick_value(struct span text, struct rng *rng) {
    const char *end = text.start + text.length, *from = text.start + rng_below(rng, text.length);
    while (from + 1 < end && !is_in_word(*from) && !strchr("([{", *from))
        from++;
    if (!is_in_word(*from))
        return bracket_at(from, end);
    const char *to = from;
    while (from > text.start && is_in_word(from[-1]))
        from--;
    while (to < end && is_in_word(*to))
        to++;
    bool quoted = from > text.start && to < end && from[-1] == '"' && *to == '"';
    return (struct span){from - quoted, to - from + 2L * quoted};
}

/* From a random place out to the nearest `separator` on each side; it includes the second. */
static struct span pick_between(struct span text, char separator, struct rng *rng) {
    size_t at = rng_below(rng, text.length);
    const char *before = memrchr(text.start, separator, at),
               *from = before ? before + 1 : text.start;
    const char *after = memchr(text.start + at, separator, text.length - at);
    return (struct span){from, (after ? after + 1 : text.start + text.length) - from};
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed) {
    enum { SWAP_VALUE, EXTREME, INSERT_LINE, DROP_LINE, KINDS };
    struct rng rng = {seed};
    uint64_t kind = rng_below(&rng, 2UL * KINDS);
    if (!length || kind >= KINDS)
        return LLVMFuzzerMutate(bytes, length, room);

    const struct span text = {(const char *)bytes, length};
    bool by_line = kind == INSERT_LINE || kind == DROP_LINE;
    struct span old = by_line ? pick_between(text, '\n', &rng) : pick_value(text, &rng);
    struct span new = by_line ? pick_between(text, '\n', &rng) : pick_value(text, &rng);
    if (kind == EXTREME) {
        new = pick_between((struct span){extremes, strlen(extremes)}, ' ', &rng);
        new.length = strcspn(new.start, " ");
    }
    old.length *= kind != INSERT_LINE;
    new.length *= kind != DROP_LINE;

    AUTO_BUF struct buf changed = {0};
    buf_append(&changed, text.start, old.start - text.start);
    buf_append(&changed, new.start, new.length);
    buf_append(&changed, old.start + old.length, text.start + length - old.start - old.length);
    length = MIN(changed.length, room);
    memcpy(bytes, buf_text(&changed), length);
    return length;
}
