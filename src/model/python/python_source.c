#include "model/python/python_source.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_BLOCKS = 100 /* Python's own limit */, DIGEST_LENGTH = 16 };

static bool is_word_byte(char c) {
    return text_is_word_char(c) || (unsigned char)c >= 0x80;
}

static const char *put_string(struct buf *into, const char *start) {
    size_t quotes = start[1] == *start && start[2] == *start ? 3 : 1;
    const char *content = start + quotes, *at = content;
    while (*at && strncmp(at, start, quotes) != 0 && (quotes == 3 || *at != '\n'))
        at += *at == '\\' && at[1] ? 2 : 1;
    buf_printf(into, "'%" PRIx64 " ", map_hash(content, at - content));
    return *at == *start ? at + quotes : at;
}

static size_t word_length(const char *start) {
    size_t length = 0;
    while (is_word_byte(start[length]))
        length++;
    return length ? length : strchr("=!<>", *start) && start[1] == '=' ? 2 : 1;
}

/* Gives where the next logical line starts. */
static const char *put_words(struct buf *into, const char *at) {
    for (int brackets = 0; *at && (*at != '\n' || brackets > 0);) {
        if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '\\') {
            at += 1 + (at[1] == '\r');
            at += *at == '\n';
        } else if (isspace((unsigned char)*at)) {
            at++;
        } else if (*at == '"' || *at == '\'') {
            at = put_string(into, at);
        } else {
            size_t length = word_length(at);
            brackets += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            buf_printf(into, "%.*s ", (int)length, at);
            at += length;
        }
    }
    return at + (*at != '\0');
}

char *python_outline(const char *source) {
    struct buf outline = {0};
    size_t indents[MAX_BLOCKS + 1] = {0}, depth = 0;
    while (*source) {
        AUTO_BUF struct buf words = {0};
        size_t indent = strspn(source, " \t");
        source = put_words(&words, source);
        if (!words.length)
            continue;
        while (indent < indents[depth])
            depth--;
        if (indent > indents[depth] && depth < MAX_BLOCKS)
            indents[++depth] = indent;
        for (size_t i = 0; i < depth; i++)
            buf_putc(&outline, '\t');
        buf_printf(&outline, "%s\n", words.data);
    }
    return buf_take(&outline);
}

json_t *python_outlines(const json_t *paths) {
    json_t *outlines = json_object(), *path = NULL;
    const char *key = NULL;
    json_object_foreach ((json_t *)paths, key, path) {
        AUTO_BUF struct buf source = {0};
        struct error ignored;
        if (!text_ends(key, ".py") ||
            !fs_read_text(json_string_value(path), MAX_PYTHON_FILE_BYTES, &source, &ignored))
            continue;
        AUTO_FREE char *outline = python_outline(buf_text(&source));
        json_set_text(outlines, key, outline);
    }
    return outlines;
}

/* How many words come before the last `=` that is outside brackets. */
static size_t count_targets(const struct strings *words) {
    size_t count = 0;
    int brackets = 0;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        brackets += text_is_any(word, "( [ {") - text_is_any(word, ") ] }");
        if (!brackets && text_equal(word, "="))
            count = i;
    }
    return count;
}

/* It errs towards true: a local variable of that name counts too. */
static bool may_set(const struct strings *words, const struct strings *names) {
    size_t targets = count_targets(words);
    bool lists_names = false;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *before = i ? words->items[i - 1] : ";";
        bool calls_method = text_is_any(before, "; :") && text_equal(words->items[i + 1], ".");
        if (text_equal(word, "*") && text_equal(before, "import"))
            return true;
        if (strings_contain(names, word) &&
            (i < targets || lists_names || calls_method || text_is_any(before, "def class as")))
            return true;
        lists_names = text_is_any(word, "import global del for") ||
                      (lists_names && !text_is_any(word, "in ;"));
    }
    return false;
}

static bool sets_attribute(const struct strings *words, const struct strings *names) {
    for (size_t i = 1, targets = count_targets(words); i < targets; i++)
        if (text_equal(words->items[i - 1], ".") && strings_contain(names, words->items[i]))
            return true;
    return false;
}

/* Gives the next line, without its newline, and its words. */
static char *next_line(const char **outline, struct strings *words) {
    char *line = xstrndup(*outline, strcspn(*outline, "\n"));
    *outline += strlen(line) + 1;
    strings_split(words, line, " \t");
    return line;
}

static json_t *short_digest(const char *text) {
    return json_stringn(sha256_of(text, strlen(text)).hex, DIGEST_LENGTH);
}

/* Of the top-level statements that may set one of `names`, each with its blocks and decorators. */
static json_t *digest_setters(const char *outline, const struct strings *names) {
    AUTO_BUF struct buf kept = {0};
    size_t start = 0;
    for (bool is_setter = false, is_decorated = false;;) {
        AUTO_STRINGS struct strings words = {0};
        AUTO_FREE char *line = *outline ? next_line(&outline, &words) : NULL;
        if (!line || (*line != '\t' && !is_decorated &&
                      !text_is_any(words.items[0], "elif else except finally"))) {
            buf_truncate(&kept, start = is_setter ? kept.length : start);
            is_setter = strings_contain(names, "*");
        }
        if (!line)
            return short_digest(buf_text(&kept));
        is_decorated = *line == '@';
        is_setter |= may_set(&words, names);
        buf_printf(&kept, "%s\n", line);
    }
}

static json_t *digest_attributes(const json_t *outlines, const struct strings *names) {
    AUTO_STRINGS struct strings kept = {0};
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach ((json_t *)outlines, path, text) {
        for (const char *outline = json_string_value(text); *outline;) {
            AUTO_STRINGS struct strings words = {0};
            AUTO_FREE char *line = next_line(&outline, &words);
            if (sets_attribute(&words, names))
                strings_add(&kept, line);
        }
    }
    strings_sort(&kept);
    AUTO_FREE char *joined = strings_join(&kept, "\n");
    return short_digest(joined);
}

json_t *python_sources(const json_t *names, const json_t *outlines) {
    AUTO_STRINGS struct strings all = {0};
    json_t *files = json_array(), *listed = NULL;
    const char *path = NULL;
    json_object_foreach ((json_t *)names, path, listed) {
        AUTO_STRINGS struct strings own = {0};
        const char *outline = json_get_text(outlines, path, NULL);
        if (!outline)
            continue; /* the program wrote that file itself */
        strings_add_json(&own, listed);
        strings_add_all(&all, &own);
        json_array_append_new(
            files, json_pack("{sO so}", "names", listed, "digest", digest_setters(outline, &own)));
    }
    return json_pack("{so so}", "files", files, "attributes", digest_attributes(outlines, &all));
}

static bool some_file_has(const json_t *outlines, const struct strings *names,
                          const json_t *digest) {
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach ((json_t *)outlines, path, text) {
        AUTO_JSON json_t *today = digest_setters(json_string_value(text), names);
        if (json_equal(today, digest))
            return true;
    }
    return false;
}

bool python_sources_hold(const json_t *sources, const json_t *outlines) {
    AUTO_STRINGS struct strings all = {0};
    json_t *file = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(sources, "files"), i, file) {
        AUTO_STRINGS struct strings names = {0};
        strings_add_json(&names, json_object_get(file, "names"));
        strings_add_all(&all, &names);
        if (!some_file_has(outlines, &names, json_object_get(file, "digest")))
            return false;
    }
    AUTO_JSON json_t *attributes = digest_attributes(outlines, &all);
    return json_equal(attributes, json_object_get(sources, "attributes"));
}
