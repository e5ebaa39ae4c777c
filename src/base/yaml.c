#include "base/yaml.h"

#include "base/fs.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <yaml.h>

enum { MAX_FILE_BYTES = 64 << 20, MAX_ALIASED_NODES = 1000000, MAX_ALIASED_BYTES = 64 << 20 };

/* How much of a document there is, with its aliases written out. */
struct yaml_extent {
    size_t nodes, bytes;
};

/* A document's bytes, in the encoding that libyaml finds in them. */
struct yaml_input {
    const char *bytes;
    size_t length;
    yaml_encoding_t encoding;
};

struct yaml_reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct yaml_input input;
    int first_line;
    enum yaml_dialect dialect;
    bool shielded;
    json_t *anchors; /* name: [node, its nodes, its bytes, the levels below it] */
    struct yaml_extent all, aliased;
    int deepest; /* the lowest level within the node that is being read */
    struct yaml *yaml;
    struct error *err;
};

static struct yaml_input input_of(const char *bytes, size_t length) {
    yaml_parser_t parser;
    yaml_event_t start;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)bytes, MIN(length, 2U));
    yaml_parser_parse(&parser, &start);
    struct yaml_input input = {bytes, length, parser.encoding};
    yaml_event_delete(&start);
    yaml_parser_delete(&parser);
    return input;
}

static size_t unit_bytes(struct yaml_input input) {
    return input.encoding == YAML_UTF16LE_ENCODING || input.encoding == YAML_UTF16BE_ENCODING ? 2
                                                                                              : 1;
}

/* One byte for each code unit, by which to find ASCII in any encoding. The caller frees it. */
static char *outline_of(struct yaml_input input) {
    size_t width = unit_bytes(input), low = input.encoding == YAML_UTF16BE_ENCODING;
    char *outline = xcalloc(input.length / width + 1, 1);
    for (size_t i = 0; i < input.length / width; i++) {
        const char *unit = input.bytes + i * width;
        outline[i] = (char)(!unit[low] || (width == 2 && unit[!low]) ? '?' : unit[low]);
    }
    return outline;
}

/* Within [...] or {...}, YAML cannot read `f32[N]` or `${NAME}` without quotes. So such brackets
 * are parsed as the private-use characters from U+F8C0, and restored afterwards. */
#define SHIELD "\xef\xa3" /* in UTF-8, before a byte from 0x80 */
static const char shielded_brackets[] = "[]{}";

static void put_shield(struct buf *into, yaml_encoding_t encoding, int which) {
    if (encoding == YAML_UTF16LE_ENCODING)
        buf_printf(into, "%c\xf8", 0xc0 + which);
    else if (encoding == YAML_UTF16BE_ENCODING)
        buf_printf(into, "\xf8%c", 0xc0 + which);
    else
        buf_printf(into, SHIELD "%c", 0x80 + which);
}

/* Where the bracket at `open` closes, before any quote or line end; or NULL. */
static const char *closing_bracket(const char *open) {
    char close = *open == '[' ? ']' : '}';
    for (int depth = 0; !strchr("\r\n\"'", *open); open++) {
        depth += (*open == (close == ']' ? '[' : '{')) - (*open == close);
        if (!depth)
            return open;
    }
    return NULL;
}

static void shield_brackets(struct buf *into, struct yaml_input input) {
    AUTO_FREE char *text = outline_of(input);
    size_t width = unit_bytes(input);
    const char *until = text; /* brackets before this are shielded */
    bool line_is_open = false;
    for (const char *at = text; *at; at++) {
        unsigned char before = at > text ? at[-1] : ' ';
        bool subscripts =
            *at == '[' && (isalnum(before) || before == '_' || (before == ']' && at == until));
        if (at >= until && !line_is_open && (subscripts || (*at == '{' && before == '$'))) {
            const char *close = closing_bracket(at);
            line_is_open = !close;
            until = close ? close + 1 : until;
        }
        line_is_open &= *at != '\n' && *at != '\r';
        const char *bracket = at < until ? strchr(shielded_brackets, *at) : NULL;
        if (bracket)
            put_shield(into, input.encoding, (int)(bracket - shielded_brackets));
        else
            buf_append(into, input.bytes + (at - text) * width, width);
    }
    buf_append(into, input.bytes + input.length - input.length % width, input.length % width);
}

static void restore_brackets(char *text) {
    char *kept = text;
    for (const char *at = text; *at; at++) {
        size_t which = text_starts(at, SHIELD) ? (unsigned char)at[2] - 0x80U : SIZE_MAX;
        bool shielded = which < strlen(shielded_brackets);
        *kept++ = shielded ? shielded_brackets[which] : *at;
        at += shielded ? strlen(SHIELD) : 0;
    }
    *kept = '\0';
}

static int current_line(const struct yaml_reader *reader) {
    return reader->first_line + (int)reader->event.start_mark.line;
}

#define fail_at(reader, line, ...)                                                                 \
    (error_set((reader)->err, ERROR_SPEC, __VA_ARGS__),                                            \
     error_wrap((reader)->err, "%s:%d", (reader)->yaml->path, line))

static const char *next_line(const char *at) {
    at += strcspn(at, "\r\n");
    return at + (*at != '\0') + text_starts(at, "\r\n");
}

static char *line_text(const char *text, size_t line) {
    while (line--)
        text = next_line(text);
    return xstrndup(text, strcspn(text, "\r\n"));
}

static bool explain_encoding(struct yaml_reader *reader, const char *outline) {
    const yaml_parser_t *parser = &reader->parser;
    const char *culprit = outline + parser->problem_offset / unit_bytes(reader->input);
    int line = reader->first_line;
    for (const char *at = outline; *at && at + strcspn(at, "\r\n") < culprit; at = next_line(at))
        line++;
    if (parser->problem_value == 0)
        fail_at(reader, line, "the file holds a NUL byte, so it is not UTF-8 text");
    else if (strstr(parser->problem, "UTF-8"))
        fail_at(reader, line, "this line is not UTF-8, but perhaps Latin-1 or Windows-1252");
    else
        fail_at(reader, line, "not valid YAML: %s", parser->problem);
    return error_hint(reader->err, "save the file as UTF-8, without control characters");
}

static bool refuse_lookalike(struct yaml_reader *reader, int line, const char *at) {
    if (text_false_blank(at)) {
        fail_at(reader, line, "this line holds %s, which YAML does not take for a blank",
                text_false_blank(at));
        return error_hint(reader->err, "replace it with a blank; text from a web page has many");
    }
    fail_at(reader, line, "%.*s is %s", (int)text_utf8_length(at, strlen(at)), at,
            text_lookalike(at));
    return error_hint(reader->err, "type it again in ASCII, which has straight quotes: \" or '");
}

static bool explain_syntax(struct yaml_reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    AUTO_FREE char *outline = outline_of(reader->input);
    if (parser->error == YAML_READER_ERROR)
        return explain_encoding(reader, outline);
    /* A key's missing colon is noticed only on the next line. */
    bool in_key = text_equal(parser->context, "while scanning a simple key");
    yaml_mark_t mark = in_key ? parser->context_mark : parser->problem_mark;
    int line = reader->first_line + (int)mark.line;
    AUTO_FREE char *culprit = line_text(outline, mark.line);
    if (memchr(culprit, '\t', strspn(culprit, " \t"))) {
        fail_at(reader, line, "a tab indents this line");
        return error_hint(reader->err, "YAML is indented with spaces; replace the tab");
    }
    if (strstr(culprit, "```")) {
        fail_at(reader, line, "this line is a Markdown fence");
        return error_hint(reader->err, "remove the lines that start with ```");
    }
    if (text_starts(text_after_mark(outline), "//")) {
        fail_at(reader, reader->first_line, "this line is a // comment");
        return error_hint(reader->err, "a comment starts with '#'");
    }
    for (const char *at = text_after_mark(culprit); *at; at++)
        if (text_lookalike(at))
            return refuse_lookalike(reader, line, at);
    fail_at(reader, line, "not valid YAML: %s%s%s",
            parser->problem ? parser->problem : "unreadable", parser->context ? " " : "",
            parser->context ? parser->context : "");
    return error_hint(reader->err, "check the indentation, and put a value in quotes if it holds "
                                   "': ' or starts with one of [ { * & ! | > %% @");
}

static bool is_curly_quote(const char *at) {
    return text_equal(text_lookalike(at), "a curly quote");
}

/* Whether curly quotes stand where straight ones would quote the whole value. A comma between them
 * leaves the first one alone in its item. */
static bool is_curly_quoted(const char *text) {
    if (!is_curly_quote(text))
        return false;
    const char *last = NULL;
    for (const char *at = text + 1; *at; at++)
        last = is_curly_quote(at) ? at : last;
    return last ? !last[strlen("\u2019")] : !text_starts(text, "\u2019");
}

/* Valid YAML, in which what was meant as a quote or as a blank of the layout became text. */
static bool check_plain(struct yaml_reader *reader, const char *text) {
    if (is_curly_quoted(text))
        return refuse_lookalike(reader, current_line(reader), text);
    for (const char *at = text; *at; at++) {
        if (!text_false_blank(at))
            continue;
        const char *after = at + text_utf8_length(at, strlen(at));
        if (reader->dialect == YAML_STRICT || at == text || strchr(" :-", at[-1]) ||
            strchr(" #", *after))
            return refuse_lookalike(reader, current_line(reader), at);
    }
    return true;
}

static bool advance(struct yaml_reader *reader) {
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return explain_syntax(reader);
    if (reader->event.type != YAML_SCALAR_EVENT)
        return true;
    char *text = (char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length) {
        fail_at(reader, current_line(reader), "an escape in '%.80s...' stands for a NUL byte",
                text);
        return error_hint(reader->err, "within double quotes, write a backslash as \\\\");
    }
    if (reader->shielded)
        restore_brackets(text);
    return reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE || check_plain(reader, text);
}

static void note_line(struct yaml_reader *reader, const json_t *node, int line) {
    if (!json_is_null(node))
        map_put(&reader->yaml->lines, &node, sizeof node, line);
}

static bool refuse_tag(struct yaml_reader *reader, const yaml_char_t *tag) {
    if (!tag || reader->dialect == YAML_ANSIBLE)
        return true;
    fail_at(reader, current_line(reader), "YAML reads '%s' as a tag and would drop it", tag);
    return error_hint(reader->err, "write `not` for a negation, or put the value in quotes");
}

static json_t *read_scalar(const struct yaml_reader *reader) {
    const char *text = (const char *)reader->event.data.scalar.value;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool spells_null = text_equal(text, "~") || strcasecmp(text, "null") == 0;
    if (text_equal(tag, "!vault") || text_equal(tag, "!unsafe"))
        return json_pack("{s+o}", "__ansible_", tag + 1, json_text(text));
    if (plain && (!*text || (spells_null && reader->dialect == YAML_ANSIBLE)))
        return json_null();
    return json_text(text);
}

static bool read_node(struct yaml_reader *reader, int depth, json_t **out);

static bool read_items(struct yaml_reader *reader, int depth, json_t *list) {
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        json_t *item = NULL;
        if (!read_node(reader, depth + 1, &item))
            return false;
        json_array_append_new(list, item);
    }
    return false;
}

static bool merge(struct yaml_reader *reader, int line, json_t *merged, json_t *source) {
    for (size_t i = 0; i < json_array_size(source); i++)
        if (!merge(reader, line, merged, json_array_get(source, i)))
            return false;
    return json_is_array(source) || json_object_update_missing(merged, source) == 0 ||
           fail_at(reader, line, "'<<' merges a mapping, or a list of them");
}

/* Whether the key just read, within braces, has no colon. */
static bool lacks_colon(const struct yaml_reader *reader) {
    return reader->event.type == YAML_SCALAR_EVENT &&
           reader->parser.state == YAML_PARSE_FLOW_MAPPING_EMPTY_VALUE_STATE;
}

/* Without a blank after its colon, `K:128` is one word to YAML. */
static bool check_colon(struct yaml_reader *reader) {
    const char *text = (const char *)reader->event.data.scalar.value;
    const char *colon = text + text_name_length(text);
    while (colon > text && *colon == '-') /* as in a playbook's max-age */
        colon += 1 + text_name_length(colon + 1);
    int length = (int)(colon - text);
    colon += strspn(colon, " ");
    if (!length || *colon != ':' || colon[1] == ':')
        return true;
    fail_at(reader, current_line(reader), "'%.80s' has no blank after its colon, so it is no key",
            text);
    return error_hint(reader->err, "write '%.*s: %s', or quote the whole value that it is part of",
                      length, text, colon + 1);
}

/* In {grid: cdiv(N, 16), 4}, YAML sees the keys "16)" and "4". They are the rest of `value`. */
static bool rejoin(struct yaml_reader *reader, json_t *value) {
    AUTO_BUF struct buf whole = {0};
    buf_puts(&whole, json_string_value(value));
    while (lacks_colon(reader)) {
        if (!check_colon(reader))
            return false;
        buf_printf(&whole, ", %s", reader->event.data.scalar.value);
        if (!refuse_tag(reader, reader->event.data.scalar.tag) || !advance(reader) /* its null */ ||
            !advance(reader))
            return false;
    }
    json_string_set_nocheck(value, buf_text(&whole));
    return true;
}

/* Sets `*unquoted` to the value if that is a plain scalar, and else to NULL. */
static bool read_pair(struct yaml_reader *reader, int depth, json_t *mapping, json_t *merged,
                      json_t **unquoted) {
    int line = current_line(reader);
    if (reader->event.type != YAML_SCALAR_EVENT) {
        fail_at(reader, line, "a key must be a plain word");
        return error_hint(reader->err, "put a value that starts with { or [ in quotes");
    }
    if (reader->dialect == YAML_STRICT && lacks_colon(reader) && !check_colon(reader))
        return false;
    AUTO_FREE char *key = xstrdup((const char *)reader->event.data.scalar.value);
    AUTO_JSON json_t *value = NULL;
    reader->all.bytes += strlen(key);
    if (!refuse_tag(reader, reader->event.data.scalar.tag) || !advance(reader))
        return false;
    bool aliased = reader->event.type == YAML_ALIAS_EVENT;
    bool may_rejoin = reader->dialect == YAML_STRICT && reader->event.type == YAML_SCALAR_EVENT &&
                      reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    *unquoted = NULL;
    if (!read_node(reader, depth + 1, &value))
        return false;
    if (text_equal(key, "<<"))
        return merge(reader, line, merged, value);
    if (reader->dialect == YAML_STRICT && json_object_get(mapping, key)) {
        fail_at(reader, line, "the key '%s' is given twice", key);
        return error_hint(reader->err, "keep one of them, or merge their values");
    }
    if (!aliased)
        note_line(reader, value, line);
    json_object_set(mapping, key, value);
    if (may_rejoin)
        *unquoted = value;
    return true;
}

static bool read_pairs(struct yaml_reader *reader, int depth, json_t *mapping) {
    AUTO_JSON json_t *merged = json_object();
    bool in_braces = reader->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    json_t *unquoted = NULL;
    while (advance(reader)) {
        if (in_braces && json_is_string(unquoted) && !rejoin(reader, unquoted))
            return false;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return json_object_update_missing(mapping, merged) == 0;
        if (!read_pair(reader, depth, mapping, merged, &unquoted))
            return false;
    }
    return false;
}

static bool reach_depth(struct yaml_reader *reader, int depth) {
    reader->deepest = MAX(reader->deepest, depth);
    return depth <= YAML_MAX_DEPTH || fail_at(reader, current_line(reader),
                                              "nested deeper than the limit of %d", YAML_MAX_DEPTH);
}

static bool read_alias(struct yaml_reader *reader, int depth, json_t **out) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    const json_t *anchor = json_object_get(reader->anchors, name);
    if (!anchor) {
        fail_at(reader, current_line(reader), "no anchor '&%s' stands before '*%s'", name, name);
        return error_hint(reader->err, "put a value that starts with * in quotes");
    }
    size_t nodes = json_integer_value(json_array_get(anchor, 1));
    size_t bytes = json_integer_value(json_array_get(anchor, 2));
    reader->all.nodes += nodes;
    reader->all.bytes += bytes;
    if ((reader->aliased.nodes += nodes) > MAX_ALIASED_NODES)
        return fail_at(reader, current_line(reader), "aliases expand past the limit of %d values",
                       MAX_ALIASED_NODES);
    if ((reader->aliased.bytes += bytes) > MAX_ALIASED_BYTES)
        return fail_at(reader, current_line(reader), "aliases expand past the limit of %s",
                       text_of_bytes(MAX_ALIASED_BYTES).text);
    if (!reach_depth(reader, depth + (int)json_integer_value(json_array_get(anchor, 3))))
        return false;
    *out = json_incref(json_array_get(anchor, 0));
    return true;
}

static bool read_node(struct yaml_reader *reader, int depth, json_t **out) {
    const yaml_event_t *event = &reader->event;
    int line = current_line(reader);
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, out);
    int deepest_before = reader->deepest;
    reader->deepest = 0;
    if (!reach_depth(reader, depth))
        return false;

    /* Every kind of node starts with its anchor and its tag. */
    const char *anchor_name = (const char *)event->data.scalar.anchor;
    AUTO_FREE char *anchor = xstrdup_or_null(anchor_name);
    if (!refuse_tag(reader, event->data.scalar.tag))
        return false;
    struct yaml_extent before = reader->all;
    reader->all.nodes++;
    reader->all.bytes += event->type == YAML_SCALAR_EVENT ? event->data.scalar.length : 0;
    AUTO_JSON json_t *node = event->type == YAML_SCALAR_EVENT           ? read_scalar(reader)
                             : event->type == YAML_SEQUENCE_START_EVENT ? json_array()
                                                                        : json_object();
    if (event->type != YAML_SCALAR_EVENT &&
        !(json_is_array(node) ? read_items : read_pairs)(reader, depth, node))
        return false;
    note_line(reader, node, line);
    if (anchor)
        json_object_set_new(
            reader->anchors, anchor,
            json_pack("[OIIi]", node, (json_int_t)(reader->all.nodes - before.nodes),
                      (json_int_t)(reader->all.bytes - before.bytes), reader->deepest - depth));
    reader->deepest = MAX(reader->deepest, deepest_before);
    *out = TAKE(node);
    return true;
}

static bool read_stream(struct yaml_reader *reader) {
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!json_is_null(reader->yaml->root)) {
            fail_at(reader, current_line(reader), "a second YAML document starts here");
            return error_hint(reader->err, "remove the '---'");
        }
        if (!advance(reader) || !read_node(reader, 0, &reader->yaml->root))
            return false;
    }
    return false;
}

bool yaml_read_bytes(const char *bytes, size_t length, const char *path, int first_line,
                     enum yaml_dialect dialect, struct yaml **out, struct error *err) {
    SCOPED(yaml) *yaml = xcalloc(1, sizeof *yaml);
    *yaml = (struct yaml){.root = json_null(), .path = xstrdup(path)};
    AUTO_JSON json_t *anchors = json_object();
    struct yaml_input input = input_of(bytes, length);
    AUTO_BUF struct buf shielded = {0};
    if (dialect == YAML_STRICT &&
        (unit_bytes(input) > 1 || !memmem(bytes, length, SHIELD, strlen(SHIELD)))) {
        shield_brackets(&shielded, input);
        input = (struct yaml_input){buf_text(&shielded), shielded.length, input.encoding};
    }
    struct yaml_reader reader = {.input = input,
                                 .shielded = shielded.length,
                                 .first_line = first_line,
                                 .dialect = dialect,
                                 .anchors = anchors,
                                 .yaml = yaml,
                                 .err = err};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)input.bytes, input.length);
    bool ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (ok)
        *out = TAKE(yaml);
    return ok;
}

bool yaml_read(const char *text, const char *path, int first_line, enum yaml_dialect dialect,
               struct yaml **out, struct error *err) {
    return yaml_read_bytes(text, strlen(text), path, first_line, dialect, out, err);
}

bool yaml_read_file(const char *path, enum yaml_dialect dialect, struct yaml **out,
                    struct error *err) {
    AUTO_BUF struct buf bytes = {0};
    return fs_read(path, MAX_FILE_BYTES, &bytes, err) &&
           yaml_read_bytes(buf_text(&bytes), bytes.length, path, 1, dialect, out, err);
}

void yaml_free(struct yaml *yaml) {
    if (!yaml)
        return;
    json_decref(yaml->root);
    map_release(&yaml->lines);
    free(yaml->path);
    free(yaml);
}

int yaml_line(const struct yaml *yaml, const json_t *node) {
    size_t line = 0;
    map_get(&yaml->lines, &node, sizeof node, &line);
    return (int)line;
}
