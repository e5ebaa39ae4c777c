#include "export/finality.h"

#include "base/text.h"
#include "model/space/space.h"

enum { MOST_LISTED_BYTES = 1500 }; /* of an error's message */

/* What keeps a selection from being final. */
struct gaps {
    struct buf text;
    size_t count, listed;
    char *subject; /* of the one listed last */
};

static void gaps_release(struct gaps *gaps) {
    buf_release(&gaps->text);
    free(gaps->subject);
}

static bool is_listed(const struct pick *pick) {
    const json_t *shapes = pick->spec->problem->shapes;
    for (size_t i = 0; i < json_array_size(shapes); i++)
        if (json_equal(json_array_get(shapes, i), pick->shape))
            return true;
    /* A program lists no shapes, and needs all that it calls. */
    return !pick->spec->problem->kind->has_spec;
}

static void drop_unlisted_provisional(struct selection *selection, struct strings *notices) {
    size_t kept = 0;
    for (size_t i = 0; i < selection->count; i++) {
        const struct pick *pick = &selection->picks[i];
        if (!pick->champion->winner.provisional || is_listed(pick)) {
            selection->picks[kept++] = *pick;
            continue;
        }
        AUTO_FREE char *shape = assignments_text(pick->shape);
        strings_adopt(notices, xprintf("%s on %s is left out: its winner is provisional", shape,
                                       pick->champion->device.name));
    }
    selection->count = kept;
}

static void add_gap(struct gaps *gaps, const char *kernel, const struct device *device,
                    const char *lack, const json_t *shape) {
    gaps->count++;
    if (gaps->text.length > MOST_LISTED_BYTES)
        return;
    gaps->listed++;
    AUTO_FREE char *subject = xprintf("'%s' on %s has %s", kernel, device->name, lack);
    AUTO_FREE char *sizes = assignments_text(shape);
    if (text_equal(subject, gaps->subject))
        buf_printf(&gaps->text, "; %s", sizes);
    else
        buf_printf(&gaps->text, "\n  %s%s%s", subject, *sizes ? " for " : "", sizes);
    free(gaps->subject);
    gaps->subject = TAKE(subject);
}

static bool has_pick(const struct selection *selection, const struct spec *spec,
                     const struct device *device, const json_t *shape) {
    for (const struct pick *pick = selection->picks; pick < selection->picks + selection->count;
         pick++)
        if (pick->spec == spec && json_equal(pick->shape, shape) &&
            device_equal(&pick->champion->device, device))
            return true;
    return false;
}

static bool find_untuned(const struct selection *selection, const struct spec *spec,
                         const struct device *device, struct gaps *gaps, struct error *err) {
    const struct problem *problem = spec->problem;
    for (size_t i = 0; problem->kind->has_spec && i < json_array_size(problem->shapes); i++) {
        const json_t *shape = json_array_get(problem->shapes, i);
        SCOPED(space) *space = NULL;
        if (has_pick(selection, spec, device, shape))
            continue;
        if (!space_new(problem, shape, device->traits, &space, err))
            return spec_blame(spec, "require", err);
        if (!space_why_empty(space))
            add_gap(gaps, problem->name, device, "no winner", shape);
    }
    return true;
}

static bool is_first_on_device(const struct selection *selection, size_t index) {
    for (size_t i = index; i--;)
        if (device_equal(&selection->picks[i].champion->device,
                         &selection->picks[index].champion->device))
            return false;
    return true;
}

static bool find_gaps(const struct selection *selection, struct gaps *gaps, struct error *err) {
    for (size_t i = 0; i < selection->count; i++) {
        const struct ranked_winner *ranked = selection->picks[i].champion;
        if (ranked->winner.provisional)
            add_gap(gaps, ranked->kernel, &ranked->device, "only a provisional winner",
                    ranked->shape);
    }
    for (size_t i = 0; i < selection->count; i++)
        for (size_t k = 0; k < selection->specs.count && is_first_on_device(selection, i); k++)
            if (!find_untuned(selection, &selection->specs.items[k],
                              &selection->picks[i].champion->device, gaps, err))
                return false;
    return true;
}

bool selection_need_final(struct cache *cache, const struct selection_request *request,
                          struct selection *selection, struct strings *notices, struct error *err) {
    drop_unlisted_provisional(selection, notices);
    if (!selection->count)
        return selection_check(cache, request, selection, notices, err);
    __attribute__((cleanup(gaps_release))) struct gaps gaps = {0};
    if (!find_gaps(selection, &gaps, err))
        return false;
    if (!gaps.count)
        return true;
    if (gaps.count > gaps.listed)
        buf_printf(&gaps.text, "\n  and %zu more", gaps.count - gaps.listed);
    error_set(err, ERROR_MISSING, "nothing is exported, because the tuning is not finished:%s",
              buf_text(&gaps.text));
    bool has_shapes = selection->specs.items->problem->kind->has_spec;
    return error_hint(err,
                      "finish it with `tunectl run %s`, or export only what is final with "
                      "%s--device or --kernel",
                      request->spec.path, has_shapes ? "--shape, " : "");
}
