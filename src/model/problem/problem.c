#include "model/problem/problem_parts.h"

const struct kind *kind_of(const json_t *document) {
    const struct kind *kind = program_kind_of(document);
    return kind ? kind : &spec_kind;
}

static bool make_problem(json_t *document, bool from_user, struct problem **out,
                         const json_t **culprit, struct error *err) {
    SCOPED(problem) *problem = xcalloc(1, sizeof *problem);
    problem->kind = kind_of(document);
    problem->document = json_incref(document);
    problem->parts = xcalloc(1, sizeof *problem->parts);
    /* Reading tries some texts as expressions first, and those errors are not the caller's. */
    struct error attempt = {0};
    const json_t *blamed = NULL;
    if (problem->kind->read(problem, from_user, &blamed, &attempt)) {
        *out = TAKE(problem);
        return true;
    }
    *err = attempt;
    if (culprit)
        *culprit = blamed ? blamed : document;
    return false;
}

bool problem_new(json_t *document, struct problem **out, const json_t **culprit,
                 struct error *err) {
    return make_problem(document, false, out, culprit, err);
}

bool problem_new_from_user(json_t *document, struct problem **out, const json_t **culprit,
                           struct error *err) {
    return make_problem(document, true, out, culprit, err);
}

void problem_free(struct problem *problem) {
    if (!problem)
        return;
    if (problem->kind->release)
        problem->kind->release(problem);
    arena_release(&problem->parts->arena);
    free(problem->parts);
    json_decref(problem->shapes);
    json_decref(problem->document);
    free(problem);
}
