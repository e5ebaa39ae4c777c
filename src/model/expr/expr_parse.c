/* Python's expression grammar, by recursive descent. Each rule gives NULL once it has failed. */
#include "model/expr/expr_lexer.h"

#include "base/text.h"

#include <string.h>

enum { BYTES_PER_TERM = 64 };

struct expr_parser {
    const struct expr_scope *scope;
    struct lexeme last, next;
    unsigned *depth;
    const struct expr *bare_bitwise; /* the latest &, | or ^, until brackets close round it */
    struct error *err;
};

struct operands {
    const struct expr **items;
    size_t count;
};

static void operands_release(struct operands *list) {
    free((void *)list->items);
}
#define AUTO_OPERANDS __attribute__((cleanup(operands_release)))

static const struct expr *parse_conditional(struct expr_parser *parser);
static const struct expr *parse_unary(struct expr_parser *parser);

const struct expr *expr_leaf(struct arena *arena, enum expr_op op, unsigned slot,
                             const char *name) {
    struct expr *leaf = ARENA_NEW(arena, struct expr, 1);
    *leaf = (struct expr){op, slot, .name = name, .depth = 1, .nodes = 1};
    leaf->reads = (struct expr_reads){
        .params = op == EXPR_PARAM ? UINT64_C(1) << slot : 0,
        .shape = op == EXPR_SHAPE ? UINT64_C(1) << slot : 0,
        .buffers = op == EXPR_ELEMENT ? UINT64_C(1) << slot : 0,
        .device = op == EXPR_DEVICE,
        .element = op == EXPR_INDEX || op == EXPR_ELEMENT,
    };
    return leaf;
}

const struct expr *expr_constant(struct arena *arena, struct value value) {
    struct expr *leaf = ARENA_NEW(arena, struct expr, 1);
    *leaf = (struct expr){EXPR_CONSTANT, .constant = value, .depth = 1, .nodes = 1};
    if (value.kind == VALUE_TOKEN) /* or `let` could repeat a long text without limit */
        leaf->nodes += strlen(value.token) / BYTES_PER_TERM;
    return leaf;
}

static bool refuse_depth(struct expr_parser *parser) {
    return error_set(parser->err, ERROR_SPEC, "it nests deeper than the limit of %d levels",
                     MAX_EXPR_DEPTH);
}

void expr_reads_add(struct expr_reads *into, struct expr_reads more) {
    into->params |= more.params;
    into->shape |= more.shape;
    into->buffers |= more.buffers;
    into->device |= more.device;
    into->element |= more.element;
}

/* A copy of `head` over the operands, any of which may have failed. */
static const struct expr *join(struct expr_parser *parser, struct expr head,
                               const struct expr *const *operands, size_t count) {
    struct arena *arena = parser->scope->arena;
    head.operands = ARENA_NEW(arena, const struct expr *, count);
    head.count = (unsigned)count;
    head.nodes = 1;
    for (size_t i = 0; i < count && head.nodes <= MAX_EXPR_NODES; i++) {
        if (!operands[i])
            return NULL;
        head.operands[i] = operands[i];
        head.depth = MAX(head.depth, operands[i]->depth + 1);
        head.nodes += operands[i]->nodes;
        expr_reads_add(&head.reads, operands[i]->reads);
    }
    if (head.nodes > MAX_EXPR_NODES) {
        error_set(parser->err, ERROR_SPEC, "it has more than the limit of %d terms",
                  MAX_EXPR_NODES);
        return NULL;
    }
    if (head.depth > MAX_EXPR_DEPTH) {
        refuse_depth(parser);
        return NULL;
    }
    return memcpy(ARENA_NEW(arena, struct expr, 1), &head, sizeof head);
}

static const struct expr *join_one(struct expr_parser *parser, enum expr_op op,
                                   const struct expr *a) {
    return join(parser, (struct expr){op}, &a, 1);
}

static const struct expr *join_two(struct expr_parser *parser, enum expr_op op,
                                   const struct expr *a, const struct expr *b) {
    return join(parser, (struct expr){op}, (const struct expr *[]){a, b}, 2);
}

static bool sees(const struct expr_parser *parser, const char *text) {
    return lexeme_is(&parser->next, text);
}

static bool advance(struct expr_parser *parser) {
    parser->last = parser->next;
    return lexeme_read(parser->next.start + parser->next.length, parser->scope->arena,
                       &parser->next, parser->err);
}

static bool refuse_next(struct expr_parser *parser, const char *wanted) {
    if (parser->next.kind == LEXEME_END)
        return error_set(parser->err, ERROR_SPEC, "expected %s at the end", wanted);
    return error_set(parser->err, ERROR_SPEC, "expected %s, not '%.*s'", wanted,
                     (int)parser->next.length, parser->next.start);
}

static bool expect(struct expr_parser *parser, const char *text) {
    if (sees(parser, text))
        return advance(parser);
    AUTO_FREE char *quoted = xprintf("'%s'", text);
    return refuse_next(parser, quoted);
}

typedef const struct expr *grammar_rule(struct expr_parser *parser);

/* Passes the current word and parses what follows it, guarding the stack. */
static const struct expr *descend(struct expr_parser *parser, grammar_rule *rule) {
    if (!(*parser->depth < MAX_EXPR_DEPTH ? advance(parser) : refuse_depth(parser)))
        return NULL;
    ++*parser->depth;
    const struct expr *inner = rule(parser);
    --*parser->depth;
    return inner;
}

/* From an opening bracket to its closing one. */
static bool parse_list(struct expr_parser *parser, struct operands *into) {
    const char *close = sees(parser, "[") ? "]" : ")";
    do {
        const char *after = parser->next.start + parser->next.length;
        if (after[strspn(after, " \t\n")] == *close)
            return advance(parser) && expect(parser, close);
        const struct expr *item = descend(parser, parse_conditional);
        if (!item)
            return false;
        *APPEND(into->items, into->count) = item;
    } while (sees(parser, ","));
    return expect(parser, close);
}

static bool find_function(struct expr_parser *parser, const char *name, enum expr_op *out) {
    struct nearest nearest = {.typed = name};
    for (size_t op = 0; op < EXPR_OPS; op++) {
        if (!expr_spellings[op].most)
            continue;
        *out = op;
        if (text_equal(name, expr_spellings[op].text))
            return true;
        nearest_offer(&nearest, expr_spellings[op].text);
    }
    error_set(parser->err, ERROR_SPEC, "unknown function '%s'", name);
    if (text_equal(name, "file") || text_equal(name, "sorted"))
        return error_hint(parser->err, "%s(...) must be the whole of a buffer's fill", name);
    if (nearest.best)
        return error_hint(parser->err, "did you mean '%s'?", nearest.best);
    return error_hint(parser->err, "the functions are cdiv, round_up, min, max, abs, int, float, "
                                   "floor, ceil, log2, sqrt, exp, sin, cos and sizeof");
}

static bool check_call(struct expr_parser *parser, struct expr *head, size_t count) {
    const struct expr_spelling *function = &expr_spellings[head->op];
    if (count < function->least || count > function->most)
        return error_set(parser->err, ERROR_SPEC, "%s() takes %s%u argument%s, not %zu",
                         function->text, function->most > function->least ? "at least " : "",
                         function->least, function->least == 1 ? "" : "s", count);
    if (head->op != EXPR_UNIFORM && head->op != EXPR_NORMAL && head->op != EXPR_RANDINT)
        return true;
    if (!parser->scope->in_fill)
        return error_set(parser->err, ERROR_SPEC, "%s() can only fill a buffer", function->text);
    head->slot = (*parser->scope->draws)++;
    head->reads.element = true;
    return true;
}

static const struct expr *parse_call(struct expr_parser *parser, const char *name) {
    struct expr head = {0};
    AUTO_OPERANDS struct operands arguments = {0};
    if (!find_function(parser, name, &head.op) || !parse_list(parser, &arguments) ||
        !check_call(parser, &head, arguments.count))
        return NULL;
    return join(parser, head, arguments.items, arguments.count);
}

static const struct expr *parse_name(struct expr_parser *parser) {
    const struct expr_scope *scope = parser->scope;
    const char *name = arena_text(scope->arena, parser->next.start, parser->next.length);
    if (!advance(parser))
        return NULL;
    if (sees(parser, "("))
        return parse_call(parser, name);
    if (value_of_text(name).kind == VALUE_BOOL)
        return expr_constant(scope->arena, value_of_text(name));
    bool subscripted = sees(parser, "[");
    const struct expr *found = NULL;
    if (scope->resolve && !scope->resolve(scope->context, name, subscripted, &found, parser->err))
        return NULL;
    if (!found)
        error_set(parser->err, ERROR_SPEC, "unknown name '%s'", name);
    if (!found || !subscripted)
        return found;
    const struct expr *index = descend(parser, parse_conditional);
    return index && expect(parser, "]") ? join(parser, *found, &index, 1) : NULL;
}

static bool sees_keyword(const struct expr_parser *parser) {
    static const char *const keywords[] = {"and", "or", "not", "if", "else", "in"};
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (sees(parser, keywords[i]))
            return true;
    return false;
}

static const struct expr *parse_primary(struct expr_parser *parser) {
    if (parser->next.kind == LEXEME_LITERAL) {
        const struct expr *literal = expr_constant(parser->scope->arena, parser->next.literal);
        return advance(parser) ? literal : NULL;
    }
    if (parser->next.kind == LEXEME_NAME && !sees_keyword(parser))
        return parse_name(parser);
    if (!sees(parser, "(")) {
        refuse_next(parser, "a value");
        return NULL;
    }
    const struct expr *inner = descend(parser, parse_conditional);
    parser->bare_bitwise = NULL;
    return inner && expect(parser, ")") ? inner : NULL;
}

static const struct expr *parse_unary(struct expr_parser *parser) {
    for (enum expr_op op = EXPR_NEGATE; op <= EXPR_INVERT; op++)
        if (sees(parser, expr_spellings[op].text))
            return join_one(parser, op, descend(parser, parse_unary));
    const struct expr *base = parse_primary(parser);
    if (!base || !sees(parser, "**"))
        return base;
    return join_two(parser, EXPR_POWER, base, descend(parser, parse_unary));
}

static bool sees_operator(const struct expr_parser *parser, enum precedence level,
                          enum expr_op *out) {
    for (*out = EXPR_LESS; *out <= EXPR_SHIFT_RIGHT; ++*out)
        if (expr_spellings[*out].level == level && sees(parser, expr_spellings[*out].text))
            return true;
    return false;
}

static bool is_bit_pattern(struct lexeme word) {
    return word.kind == LEXEME_LITERAL && *word.start == '0' && strchr("xXoObB", word.start[1]) &&
           word.length > 1;
}

/* The value of an integer that is written in decimal, or -1. */
static int64_t decimal_of(struct lexeme word) {
    bool is_integer = word.kind == LEXEME_LITERAL && word.literal.kind == VALUE_INT;
    return is_integer && !is_bit_pattern(word) ? word.literal.integer : -1;
}

static bool works_on_bits(const struct expr *expr) {
    return expr->reads.element || expr->op == EXPR_MODULO || expr->op == EXPR_INVERT ||
           (expr->op >= EXPR_BIT_AND && expr->op <= EXPR_SHIFT_RIGHT);
}

/* Whether the `^` that comes next is as in 2^k, 4^10 or N^2, and not as in i ^ 2, A ^ B or 5 ^ 3.
 */
static bool means_power(const struct expr_parser *parser, const struct expr *left) {
    struct expr_parser ahead = *parser;
    if (!advance(&ahead) || works_on_bits(left) || is_bit_pattern(parser->last) ||
        is_bit_pattern(ahead.next))
        return false;
    int64_t base = decimal_of(parser->last), exponent = decimal_of(ahead.next);
    bool is_tight = ahead.next.start == parser->last.start + parser->last.length + 1;
    if (base == 2 || base == 10 || base == 1000 || base == 1024)
        return true;
    if (base > 1 && is_tight)
        return true;
    return (exponent == 2 || exponent == 3) && (is_tight || left->reads.shape);
}

static bool check_xor(struct expr_parser *parser, const struct expr *left) {
    if (!parser->scope->misread || !means_power(parser, left))
        return true;
    *parser->scope->misread = true;
    struct expr_parser ahead = *parser;
    bool is_short = advance(&ahead) && parser->last.kind != LEXEME_SYMBOL &&
                    ahead.next.kind != LEXEME_SYMBOL && ahead.next.kind != LEXEME_END;
    struct lexeme base = is_short ? parser->last : (struct lexeme){.start = "a", 1};
    struct lexeme exponent = is_short ? ahead.next : (struct lexeme){.start = "b", 1};
    error_set(parser->err, ERROR_SPEC, "'^' is exclusive or, not a power");
    return error_hint(parser->err,
                      "write %.*s ** %.*s; for exclusive or, write its number in hexadecimal: 0x2",
                      (int)base.length, base.start, (int)exponent.length, exponent.start);
}

static const struct expr *parse_binary(struct expr_parser *parser, enum precedence level) {
    if (level == LEVEL_UNARY)
        return parse_unary(parser);
    const struct expr *left = parse_binary(parser, level + 1);
    for (enum expr_op op; left && sees_operator(parser, level, &op);) {
        if (op == EXPR_BIT_XOR && !check_xor(parser, left))
            return NULL;
        left = advance(parser) ? join_two(parser, op, left, parse_binary(parser, level + 1)) : NULL;
        if (level <= LEVEL_BIT_AND)
            parser->bare_bitwise = left;
    }
    return left;
}

/* C and Python group `a & b == c` differently, so neither reading is safe. */
static bool check_compared(struct expr_parser *parser, const struct expr *operand) {
    if (!operand || operand != parser->bare_bitwise)
        return operand;
    const char *symbol = expr_spellings[operand->op].text;
    error_set(parser->err, ERROR_SPEC, "'%s' stands beside a comparison without parentheses",
              symbol);
    return error_hint(parser->err, "write '(a %s b) == c' for bits, or '%s' between conditions",
                      symbol, operand->op == EXPR_BIT_AND ? "and" : "or");
}

static const struct expr *parse_membership(struct expr_parser *parser, const struct expr *sought) {
    bool negated = sees(parser, "not");
    if ((negated && !advance(parser)) || !expect(parser, "in"))
        return NULL;
    AUTO_OPERANDS struct operands list = {0};
    *APPEND(list.items, list.count) = sought;
    bool opens = sees(parser, "(") || sees(parser, "[");
    if (!(opens ? parse_list(parser, &list) : refuse_next(parser, "a list such as (1, 2)")))
        return NULL;
    const struct expr *found = join(parser, (struct expr){EXPR_IN}, list.items, list.count);
    return negated ? join_one(parser, EXPR_NOT, found) : found;
}

/* `a < b < c` becomes `a < b and b < c`; nothing has side effects, so b may be read twice. */
static const struct expr *parse_comparison(struct expr_parser *parser) {
    const struct expr *left = parse_binary(parser, LEVEL_BIT_OR), *chain = NULL;
    enum expr_op op;
    while (left && (sees_operator(parser, LEVEL_COMPARE, &op) || sees(parser, "in") ||
                    sees(parser, "not"))) {
        if (!check_compared(parser, left))
            return NULL;
        bool is_membership = parser->next.kind == LEXEME_NAME;
        const struct expr *right = NULL;
        if (!is_membership) {
            right = advance(parser) ? parse_binary(parser, LEVEL_BIT_OR) : NULL;
            if (!check_compared(parser, right))
                return NULL;
        }
        const struct expr *link =
            is_membership ? parse_membership(parser, left) : join_two(parser, op, left, right);
        chain = chain ? join_two(parser, EXPR_AND, chain, link) : link;
        if (!chain)
            return NULL;
        left = right;
    }
    return chain ? chain : left;
}

static const struct expr *parse_not(struct expr_parser *parser) {
    if (sees(parser, "not"))
        return join_one(parser, EXPR_NOT, descend(parser, parse_not));
    return parse_comparison(parser);
}

static const struct expr *parse_and(struct expr_parser *parser) {
    const struct expr *left = parse_not(parser);
    while (left && (sees(parser, "and") || sees(parser, "&&")))
        left = join_two(parser, EXPR_AND, left, descend(parser, parse_not));
    return left;
}

static const struct expr *parse_or(struct expr_parser *parser) {
    const struct expr *left = parse_and(parser);
    while (left && (sees(parser, "or") || sees(parser, "||")))
        left = join_two(parser, EXPR_OR, left, descend(parser, parse_and));
    return left;
}

static const struct expr *parse_conditional(struct expr_parser *parser) {
    const struct expr *chosen = parse_or(parser);
    if (!chosen || !sees(parser, "if"))
        return chosen;
    const struct expr *condition = descend(parser, parse_or);
    if (!condition || !(sees(parser, "else") || refuse_next(parser, "'else'")))
        return NULL;
    const struct expr *parts[] = {condition, chosen, descend(parser, parse_conditional)};
    return join(parser, (struct expr){EXPR_IF}, parts, ARRAY_LEN(parts));
}

/* Characters are checked first, so that `a ? b : c` is explained even where `a` is unknown. */
static bool check_words(struct expr_parser parser) {
    do {
        if (!advance(&parser))
            return false;
    } while (parser.next.kind != LEXEME_END);
    return true;
}

bool expr_parse(const char *text, const struct expr_scope *scope, const struct expr **out,
                struct error *err) {
    enum { LONGEST_QUOTE = 200 };
    unsigned own_depth = 0;
    struct expr_parser parser = {scope, .next.start = text,
                                 .depth = scope->depth ? scope->depth : &own_depth, .err = err};
    const struct expr *whole = check_words(parser) ? descend(&parser, parse_conditional) : NULL;
    if (!whole || !(parser.next.kind == LEXEME_END || refuse_next(&parser, "an operator")))
        return error_wrap(err, "in '%.*s%s'", LONGEST_QUOTE, text,
                          strlen(text) > LONGEST_QUOTE ? "..." : "");
    *out = whole;
    return true;
}

bool expr_eval_text(const char *text, struct arena *arena, struct value *out, struct error *err) {
    const struct expr *expr = NULL;
    if (!expr_parse(text, &(struct expr_scope){arena}, &expr, err))
        return false;
    return expr_eval(expr, NULL, out, err) || error_wrap(err, "in '%s'", text);
}

void expr_format(struct buf *into, const struct expr *expr) {
    if (expr->op == EXPR_CONSTANT) {
        const char *quote = expr->constant.kind == VALUE_TOKEN ? "\"" : "";
        buf_puts(into, quote);
        value_format(into, expr->constant);
        buf_puts(into, quote);
        return;
    }
    buf_puts(into, expr->name ? expr->name : expr_spellings[expr->op].text);
    for (unsigned i = 0; i < expr->count; i++) {
        buf_putc(into, i ? ',' : '(');
        expr_format(into, expr->operands[i]);
    }
    if (expr->count)
        buf_putc(into, ')');
}
