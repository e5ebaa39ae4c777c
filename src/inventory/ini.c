/* INI inventories. */
#include "inventory/readers.h"

#include "base/text.h"
#include "inventory/words.h"

#include <ctype.h>
#include <string.h>

enum section { SECTION_HOSTS, SECTION_VARS, SECTION_CHILDREN };

/* A group that was mentioned before it was declared. */
struct forward_group {
    char *name;
    size_t line;
    struct indexes parents; /* none if it was given variables */
    bool declared;
};

struct ini_reader {
    struct inventory *graph;
    const char *path;
    size_t line, group;
    enum section section;
    struct forward_group *forwards;
    size_t forward_count;
    struct map forward_by_name;
};

static const char BLANKS[] = " \t";

static const char *skip_string(const char *at) {
    for (char quote = *at++; *at != quote; at += 1 + (at[0] == '\\' && at[1]))
        if (!*at)
            return NULL;
    return at + 1;
}

static const char *skip_scalar(const char *at) {
    if (*at == '"' || *at == '\'')
        return skip_string(at);
    size_t length = strcspn(at, " \t#,:[](){}");
    AUTO_FREE char *word = xstrndup(at, length);
    char *end = word;
    if (isdigit((unsigned char)word[strspn(word, "+-.")]))
        (void)strtod(word, &end);
    bool is_number = end > word && !end[strspn(end, "0123456789_")];
    return is_number || text_is_any(word, "True False None") ? at + length : NULL;
}

/* Gives the end of the Python literal that is all of `text` but a comment, or NULL. */
static const char *find_literal_end(const char *text) {
    const char *end = NULL;
    for (const char *at = text; *at && *at != '#'; at = end + strspn(end, BLANKS)) {
        bool is_mark = strchr("[](){},", *at) || (*at == ':' && *text == '{');
        end = is_mark ? at + 1 : skip_scalar(at);
        if (!end)
            return NULL;
    }
    return end;
}

static json_t *unquote(const char *text, const char *end) {
    AUTO_BUF struct buf plain = {0};
    for (const char *at = text + 1; at < end - 1; at++) {
        bool escape = at[0] == '\\' && strchr("\\'\"nt", at[1]);
        at += escape;
        buf_putc(&plain, (char)(escape && *at == 'n' ? '\n' : escape && *at == 't' ? '\t' : *at));
    }
    return json_text(buf_text(&plain));
}

/* Ansible reads a value as Python where it can. That drops a string's quotes and a literal's
 * comment, and so do we; but 12.10 and 0,1 stay as they are written. */
static json_t *read_value(const char *text) {
    const char *end = find_literal_end(text);
    if (end && (*text == '"' || *text == '\'') && skip_string(text) == end)
        return unquote(text, end);
    AUTO_FREE char *kept = xstrndup(text, end ? (size_t)(end - text) : strlen(text));
    return json_text(kept);
}

static bool read_assignment(char *text, bool trim, json_t *vars, struct error *err) {
    char *equals = strchr(text, '=');
    if (!equals) {
        error_set(err, ERROR_USAGE, "expected NAME=VALUE, not '%s'", text);
        return error_hint(err, "%s",
                          *text == ';' ? "a comment after a host starts with '#'"
                          : trim       ? "hosts go under [GROUP], and variables under [GROUP:vars]"
                                 : "put one host on a line, no blanks around '=', and a value with "
                                   "blanks in quotes");
    }
    *equals = '\0';
    const char *name = text_trim(text), *value = trim ? text_trim(equals + 1) : equals + 1;
    return (*name && json_object_set_new(vars, name, read_value(value)) == 0) ||
           error_set(err, ERROR_USAGE, "'%s' cannot be the name of a variable", name);
}

static bool read_hosts(struct ini_reader *reader, const char *line, struct error *err) {
    AUTO_STRINGS struct strings words = {0};
    AUTO_JSON json_t *vars = json_object();
    if (!words_split(line, true, &words, err))
        return false;
    const char *name = words.items[0];
    if (strchr(name, '=') || (text_ends(name, ":") && !text_ends(name, "::"))) {
        error_set(err, ERROR_USAGE, "'%s' is not the name of a host", name);
        return error_hint(err, "variables follow a host's name, or go under [GROUP:vars]; a YAML "
                               "inventory is named *.yml");
    }
    for (size_t i = 1; i < words.count; i++)
        if (!read_assignment(words.items[i], false, vars, err))
            return false;
    return graph_add_hosts(reader->graph, reader->group, name, vars, err);
}

static bool read_variable(struct ini_reader *reader, char *line, struct error *err) {
    AUTO_JSON json_t *vars = json_object();
    const char *written = line + strcspn(line, "=");
    bool is_literal = find_literal_end(written + strspn(written, "= \t"));
    if (!read_assignment(line, true, vars, err))
        return false;
    const char *name = line, *value = json_get_text(vars, name, "");
    if ((text_starts(name, "ansible_") || text_starts(name, "tunectl_")) && !is_literal &&
        (strstr(value, " #") || strstr(value, "\t#")))
        strings_adopt(&reader->graph->warnings,
                      xprintf("%s:%zu: as in Ansible, the comment is part of %s: '%s'",
                              reader->path, reader->line, name, host_shown_text(name, value)));
    return graph_set_group_vars(reader->graph, reader->group, vars, err);
}

static struct forward_group *mention_group(struct ini_reader *reader, const char *name) {
    size_t index = reader->forward_count;
    if (!map_get_text(&reader->forward_by_name, name, &index)) {
        *APPEND(reader->forwards, reader->forward_count) =
            (struct forward_group){.name = xstrdup(name), .line = reader->line};
        map_put_text(&reader->forward_by_name, name, index);
    }
    return &reader->forwards[index];
}

static bool is_end_of_line(const char *rest) {
    rest += strspn(rest, BLANKS);
    return !*rest || *rest == '#';
}

static bool read_child(struct ini_reader *reader, char *line, struct error *err) {
    size_t length = strcspn(line, ":] \t"), child;
    if (!length || !is_end_of_line(line + length))
        return error_set(err, ERROR_USAGE, "expected the name of a group, not '%s'", line);
    line[length] = '\0';
    if (map_get_text(&reader->graph->groups.by_name, line, &child))
        graph_add_child(reader->graph, reader->group, child);
    else
        indexes_add(&mention_group(reader, line)->parents, reader->group);
    return true;
}

static void open_section(struct ini_reader *reader, const char *name) {
    if (reader->section == SECTION_VARS &&
        !map_get_text(&reader->graph->groups.by_name, name, NULL))
        mention_group(reader, name);
    reader->group = graph_add_group(reader->graph, name);
    size_t index;
    if (reader->section == SECTION_VARS || !reader->forwards ||
        !map_get_text(&reader->forward_by_name, name, &index))
        return;
    struct forward_group *forward = &reader->forwards[index];
    for (size_t i = 0; i < forward->parents.count; i++)
        graph_add_child(reader->graph, forward->parents.items[i], reader->group);
    forward->declared = true;
}

static bool read_header(struct ini_reader *reader, const char *line, struct error *err) {
    AUTO_FREE char *name = xstrndup(line + 1, strcspn(line + 1, "]"));
    char *kind = name;
    strsep(&kind, ":");
    if (!*name || strpbrk(name, BLANKS)) {
        error_set(err, ERROR_USAGE, "'%s' is not a section", line);
        return error_hint(err, "a group's name has no blanks, as in [gpu] or [gpu:vars]");
    }
    reader->section = text_equal(kind, "vars")       ? SECTION_VARS
                      : text_equal(kind, "children") ? SECTION_CHILDREN
                                                     : SECTION_HOSTS;
    if (kind && reader->section == SECTION_HOSTS && !text_equal(kind, "hosts")) {
        error_set(err, ERROR_USAGE, "a section cannot be of the kind '%s'", kind);
        return error_hint(err, "write [%s], [%s:vars] or [%s:children]", name, name, name);
    }
    open_section(reader, name);
    return true;
}

/* Each of these would become part of a host's name or of a value. */
static bool check_pasted(const char *line, struct error *err) {
    if (text_starts(line, "```") || text_starts(line, "//")) {
        error_set(err, ERROR_USAGE, "this line is %s",
                  *line == '`' ? "a Markdown fence" : "a // comment");
        return error_hint(err, "remove it; a comment starts with '#'");
    }
    for (const char *at = line; at && *at && *at != '#';
         at = *at == '"' || *at == '\'' ? skip_string(at) : at + 1) {
        bool opens_value = at > line && strchr("= ", at[-1]);
        if (!text_false_blank(at) && !(opens_value && text_starts(at, "\u201c")))
            continue;
        error_set(err, ERROR_USAGE, "this line holds %s", text_lookalike(at));
        return error_hint(err, "type it again in ASCII, or put the value in straight quotes");
    }
    return true;
}

static bool read_line(struct ini_reader *reader, char *line, struct error *err) {
    if (!*line || *line == '#' || *line == ';')
        return true;
    if (!check_pasted(line, err))
        return false;
    const char *close = *line == '[' ? strchr(line, ']') : NULL;
    if (close && is_end_of_line(close + 1))
        return read_header(reader, line, err);
    if (reader->section == SECTION_VARS)
        return read_variable(reader, line, err);
    return reader->section == SECTION_HOSTS ? read_hosts(reader, line, err)
                                            : read_child(reader, line, err);
}

static bool check_forward_groups(struct ini_reader *reader, struct error *err) {
    for (size_t i = 0; i < reader->forward_count; i++) {
        const struct forward_group *forward = &reader->forwards[i];
        if (forward->declared)
            continue;
        reader->line = forward->line;
        struct nearest nearest = {.typed = forward->name};
        for (size_t group = 0; group < reader->graph->groups.count; group++)
            if (!text_equal(reader->graph->groups.items[group].name, forward->name))
                nearest_offer(&nearest, reader->graph->groups.items[group].name);
        error_set(err, ERROR_USAGE, "the group '%s' is %s, and never declared", forward->name,
                  forward->parents.count ? "listed as a child" : "given variables");
        return nearest.best ? error_hint(err, "did you mean '%s'?", nearest.best)
                            : error_hint(err, "add a section [%s]", forward->name);
    }
    return true;
}

/* No more than read_line() would find: one in NAME=VALUE, else each word after the first. */
static size_t count_variables(const char *line) {
    const char *end = line + strcspn(line, " \t\n=");
    if (*line == '#' || *line == ';')
        return 0;
    return end[strspn(end, BLANKS)] == '=' ? 1 : MAX(words_count(line), 1U) - 1;
}

/* Storing variables up to the limit takes seconds, and counting them does not. */
static bool check_size(const struct inventory *graph, const char *text, struct error *err) {
    size_t variables = 0;
    for (; *(text += strspn(text, " \t\n")); text += strcspn(text, "\n"))
        variables += count_variables(text);
    return graph_has_room(graph, variables, err);
}

bool ini_read(struct inventory *graph, const char *path, struct buf *text, struct error *err) {
    if (!check_size(graph, buf_text(text), err))
        return error_wrap(err, "%s", path);
    struct ini_reader reader = {.graph = graph, .path = path, .group = GROUP_UNGROUPED};
    buf_putc(text, '\n');
    bool ok = true;
    for (char *line; ok && (line = buf_next_line(text));) {
        reader.line++;
        ok = read_line(&reader, text_trim(line), err);
    }
    ok = ok && check_forward_groups(&reader, err);
    for (size_t i = 0; i < reader.forward_count; i++) {
        free(reader.forwards[i].name);
        indexes_release(&reader.forwards[i].parents);
    }
    free(reader.forwards);
    map_release(&reader.forward_by_name);
    return ok || error_wrap(err, "%s:%zu", path, reader.line);
}
