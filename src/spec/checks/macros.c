#include "spec/checks/macros.h"

#include "csource/ctext.h"

/* Ordered so that `and` is MIN and `or` is MAX. */
enum truth { NEVER, MAYBE, ALWAYS };

enum { MAX_CONDITION_DEPTH = 64 };

struct macro_checker {
    const struct sources *sources;
    const struct macro_names *names;
    struct map sources_define;
    size_t *pending, pending_count; /* sources, in the order in which they were reached */
    bool *reached;
};

struct if_branch {
    bool outer_live, live;
    enum truth taken; /* by an earlier branch of this #if */
};

static bool is_listed(const struct strings *names, struct ctoken name) {
    for (size_t i = 0; i < names->count; i++)
        if (ctoken_is(name, names->items[i]))
            return true;
    return false;
}

static enum truth is_defined(const struct macro_checker *checker, struct ctoken name) {
    if (is_listed(&checker->names->defined, name))
        return ALWAYS;
    bool compilers_own = *name.start == '_';
    return compilers_own || map_get(&checker->sources_define, name.start, name.length, NULL)
               ? MAYBE
               : NEVER;
}

/* The first `sign` doubled, outside parentheses; or `count`. */
static size_t find_operator(const struct ctoken *at, size_t count, const char *sign) {
    int depth = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        depth += ctoken_is(at[i], "(") - ctoken_is(at[i], ")");
        if (!depth && ctoken_is(at[i], sign) && ctoken_is(at[i + 1], sign))
            return i;
    }
    return count;
}

/* Knows `defined`, `!`, `&&` and `||`. All else may go either way. */
static enum truth truth_of(const struct macro_checker *checker, const struct ctoken *at,
                           size_t count, int depth) {
    if (!count || depth++ > MAX_CONDITION_DEPTH)
        return MAYBE;
    size_t either = find_operator(at, count, "|");
    size_t split = either < count ? either : find_operator(at, count, "&");
    if (split < count) {
        enum truth left = truth_of(checker, at, split, depth);
        enum truth right = truth_of(checker, at + split + 2, count - split - 2, depth);
        return either < count ? MAX(left, right) : MIN(left, right);
    }
    if (ctoken_is(at[0], "!"))
        return ALWAYS - truth_of(checker, at + 1, count - 1, depth);
    if (count > 2 && ctoken_is(at[0], "(") && ctoken_is(at[count - 1], ")"))
        return truth_of(checker, at + 1, count - 2, depth);
    if (ctoken_is(at[0], "defined") && (count == 2 || count == 4))
        return is_defined(checker, at[count / 2]);
    if (count > 1)
        return MAYBE;
    if (ctoken_is_any(at[0], "1 TUNECTL kernel_tuner"))
        return at[0].kind == CTOKEN_NUMBER ? ALWAYS : is_defined(checker, at[0]);
    if (ctoken_is(at[0], "0"))
        return NEVER;
    return at[0].kind == CTOKEN_NAME ? MIN(is_defined(checker, at[0]), MAYBE) : MAYBE;
}

static enum truth truth_of_directive(const struct macro_checker *checker,
                                     const struct ctokens *words) {
    if (ctoken_is(words->items[0], "else"))
        return ALWAYS;
    if (ctoken_is_any(words->items[0], "if elif") || words->count < 2)
        return truth_of(checker, words->items + 1, words->count - 1, 0);
    enum truth defined = is_defined(checker, words->items[1]);
    return ctoken_is_any(words->items[0], "ifdef elifdef") ? defined : ALWAYS - defined;
}

static void reach(struct macro_checker *checker, size_t index) {
    if (!checker->reached[index])
        *APPEND(checker->pending, checker->pending_count) = index;
    checker->reached[index] = true;
}

static void reach_includes(struct macro_checker *checker, const struct source_file *source,
                           int line) {
    for (size_t i = 0; i < source->include_count; i++)
        if (source->includes[i].line == line)
            reach(checker, source->includes[i].source);
}

static bool explain(const struct source_file *source, const struct ctokens *words,
                    struct error *err) {
    AUTO_FREE char *path = source_shown_path(source), *name = ctokens_text(words->items + 1, 1);
    error_set(err, ERROR_SPEC, "%s:%d: the source %s '%s', which the spec sets", path,
              words->items[0].line, ctoken_is(words->items[0], "undef") ? "undefines" : "redefines",
              name);
    return error_hint(
        err, "put the line between `#ifndef %s` and `#endif`, or take '%s' out of the spec",
        ctoken_is(words->items[0], "undef") ? "TUNECTL" : name, name);
}

static bool check_source(struct macro_checker *checker, const struct source_file *source,
                         struct error *err) {
    AUTO_FREE struct if_branch *branches = NULL;
    size_t depth = 0;
    AUTO_CTOKENS struct ctokens words = {0};
    reach_includes(checker, source, 0); /* the prelude's */
    for (struct clexer lexer = clexer_of(source->text); clexer_next_directive(&lexer, &words);) {
        struct ctoken verb = words.items[0];
        bool live = !depth || branches[depth - 1].live;
        if (ctoken_is_any(verb, "if ifdef ifndef"))
            *APPEND(branches, depth) = (struct if_branch){.outer_live = live};
        if (depth && ctoken_is_any(verb, "if ifdef ifndef elif elifdef elifndef else")) {
            struct if_branch *branch = &branches[depth - 1];
            enum truth truth = truth_of_directive(checker, &words);
            branch->live = branch->outer_live && branch->taken != ALWAYS && truth != NEVER;
            branch->taken = MAX(branch->taken, truth);
        } else if (depth && ctoken_is(verb, "endif")) {
            depth--;
        } else if (live && ctoken_is(verb, "include")) {
            reach_includes(checker, source, verb.line);
        } else if (live && words.count > 1 && ctoken_is_any(verb, "define undef") &&
                   is_listed(&checker->names->tuned, words.items[1])) {
            return explain(source, &words, err);
        }
    }
    return true;
}

static void list_definitions(struct macro_checker *checker, const char *text) {
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); clexer_next_directive(&lexer, &words);)
        if (words.count > 1 && ctoken_is(words.items[0], "define"))
            map_put(&checker->sources_define, words.items[1].start, words.items[1].length, 0);
}

bool macros_check(const struct sources *sources, size_t index, const struct macro_names *names,
                  struct error *err) {
    AUTO_FREE bool *reached = xcalloc(sources->count, sizeof *reached);
    struct macro_checker checker = {.sources = sources, .names = names, .reached = reached};
    for (size_t i = 0; i < sources->count; i++)
        list_definitions(&checker, sources->items[i].text);
    reach(&checker, index);
    bool ok = true;
    for (size_t i = 0; ok && i < checker.pending_count; i++)
        ok = check_source(&checker, &sources->items[checker.pending[i]], err);
    free(checker.pending);
    map_release(&checker.sources_define);
    return ok;
}
