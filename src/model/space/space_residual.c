#include "model/space/space_residual.h"

enum { MAX_NODES = 256 };

struct residual {
    const struct expr *original;
    struct expr *nodes;           /* the copy, its root first */
    const struct expr **sources;  /* by node: what its constant stands for, or NULL */
    const struct expr **operands; /* of all nodes */
    size_t count, operand_count;
};

static size_t count_nodes(const struct expr *expr) {
    size_t count = 1;
    for (unsigned i = 0; i < expr->count && count <= MAX_NODES; i++)
        count += count_nodes(expr->operands[i]);
    return count;
}

static const struct expr *copy(struct residual *residual, const struct expr *expr, size_t param) {
    size_t number = residual->count++;
    struct expr *node = &residual->nodes[number];
    if (expr->op != EXPR_CONSTANT && !(expr->reads.params >> param & 1)) {
        residual->sources[number] = expr;
        *node = (struct expr){.op = EXPR_CONSTANT};
        return node;
    }
    *node = *expr;
    node->operands = residual->operands + residual->operand_count;
    residual->operand_count += expr->count;
    for (unsigned i = 0; i < expr->count; i++)
        node->operands[i] = copy(residual, expr->operands[i], param);
    return node;
}

struct residual *residual_new(const struct expr *expr, size_t param) {
    size_t count = count_nodes(expr);
    if (count > MAX_NODES)
        return NULL;
    struct residual *residual = xcalloc(1, sizeof *residual);
    residual->original = expr;
    residual->nodes = xcalloc(count, sizeof *residual->nodes);
    residual->sources = xcalloc(count, sizeof *residual->sources);
    residual->operands = xcalloc(count, sizeof *residual->operands);
    copy(residual, expr, param);
    return residual;
}

void residual_free(struct residual *residual) {
    if (!residual)
        return;
    free(residual->nodes);
    free(residual->sources);
    free(residual->operands);
    free(residual);
}

/* A part that fails may be one that `and`, `or` or `if` would skip; then the original decides. */
const struct expr *residual_refresh(struct residual *residual, const struct expr_env *env) {
    struct error ignored;
    for (size_t i = 0; i < residual->count; i++)
        if (residual->sources[i] &&
            !expr_eval(residual->sources[i], env, &residual->nodes[i].constant, &ignored))
            return residual->original;
    return residual->nodes;
}
