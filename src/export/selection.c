#include "export/selection.h"

#include "base/map.h"
#include "base/text.h"
#include "cache/history/assurance.h"
#include "cache/history/shape.h"
#include "model/expr/phrase.h"
#include "model/space/space.h"

#include <limits.h>

enum { MOST_LISTED = 40 };

/* What is asked of the cache about one kernel. */
struct kernel_lookup {
    struct cache *cache;
    const struct selection_request *request;
    const struct spec *spec;
    struct strings *notices;
    const struct unfit_configs *unfit; /* or NULL */
};

char *assignments_text(const json_t *object) {
    struct buf text = {0};
    assignments_format(&text, object);
    return buf_take(&text);
}

static bool find_winners(const struct kernel_lookup *lookup, const char *device,
                         const char *toolchain, struct ranked_winners *into, struct error *err) {
    struct catalog_query query = {lookup->spec->problem, device, toolchain, lookup->request->tag};
    return catalog_rank_winners(lookup->cache, &query, lookup->unfit, into, err);
}

/* For an architecture, the tuned one whose number is closest; for a name, every device. */
static bool stand_in_for_device(const struct kernel_lookup *lookup, struct selected_kernel *kernel,
                                struct error *err) {
    const struct selection_request *request = lookup->request;
    AUTO_RANKED_WINNERS struct ranked_winners all = {0};
    if (!find_winners(lookup, NULL, request->toolchain, &all, err))
        return false;
    const char *closest = NULL;
    int wanted = arch_number(request->device), least = INT_MAX;
    for (size_t i = 0; wanted && i < all.count; i++) {
        const struct device *device = &all.items[i].device;
        if (abs(device->traits.arch - wanted) < least) {
            least = abs(device->traits.arch - wanted);
            closest = device->arch;
        }
    }
    kernel->other_device = true;
    if (all.count)
        strings_adopt(lookup->notices,
                      xprintf("'%s' is not tuned; these are the winners of the nearest that is",
                              request->device));
    return find_winners(lookup, closest, request->toolchain, &kernel->winners, err);
}

static void add_pick(const struct kernel_lookup *lookup, struct pick pick, struct selection *into) {
    *APPEND(into->picks, into->count) = pick;
    const struct ranked_winner *ranked = pick.ranked;
    AUTO_FREE char *tuned = assignments_text(ranked->shape);
    AUTO_FREE char *wanted = assignments_text(pick.shape);
    AUTO_FREE char *toolchain = toolchain_full_label(ranked->toolchain);
    if (ranked->passed_over)
        strings_adopt(lookup->notices,
                      xprintf("%s: showing %s for %s; --toolchain selects another",
                              ranked->device.name, toolchain, *tuned ? tuned : "its one shape"));
    if (shape_distance(pick.shape, ranked->shape) <= 0)
        return;
    strings_adopt(
        lookup->notices,
        xprintf("%s is not tuned on %s; the nearest shape is %s, and the time is its own. "
                "The config is not verified for %s",
                wanted, ranked->device.name, tuned, wanted));
    const json_t *passed = json_object_get(ranked->event, "instead_of");
    AUTO_FREE char *winner = assignments_text(passed);
    if (passed)
        strings_adopt(lookup->notices,
                      xprintf("the winner of %s, %s, failed on another size, so this is the best "
                              "config there that failed on none",
                              tuned, winner));
}

static const struct ranked_winner *find_exactly(const struct ranked_winners *winners,
                                                const struct device *device, const json_t *shape) {
    for (size_t i = 0; i < winners->count; i++)
        if (json_equal(winners->items[i].shape, shape) &&
            device_equal(&winners->items[i].device, device))
            return &winners->items[i];
    return NULL;
}

/* A shape that the spec does not list is the cache's word alone, and its tokens may become code. */
static bool is_plain(json_t *shape) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (shape, name, value)
        if (json_is_string(value) && !text_is_name(json_string_value(value)))
            return false;
    return true;
}

/* Marks in `answered` the spec's shapes that this device has an answer for. */
static void pick_for_device(const struct kernel_lookup *lookup,
                            const struct selected_kernel *kernel, const struct device *device,
                            bool *answered, struct selection *into) {
    const struct spec *spec = lookup->spec;
    const struct ranked_winners *winners = &kernel->winners;
    AUTO_FREE bool *picked = xcalloc(winners->count, sizeof *picked);
    for (size_t i = 0; i < json_array_size(spec->problem->shapes); i++) {
        const json_t *shape = json_array_get(spec->problem->shapes, i);
        const struct ranked_winner *ranked = find_exactly(winners, device, shape);
        if (!ranked && lookup->request->nearest)
            ranked = ranked_winners_nearest(winners, spec->problem, device, shape);
        if (!ranked)
            continue;
        add_pick(lookup, (struct pick){spec, ranked, shape, kernel->other_device}, into);
        answered[i] = true;
        if (ranked == find_exactly(winners, device, ranked->shape)) /* else it is a stand-in */
            picked[ranked - winners->items] = true;
    }
    for (size_t i = 0; i < winners->count && !lookup->request->spec.shapes.count; i++) {
        const struct ranked_winner *other = &winners->items[i];
        if (!picked[i] && device_equal(&other->device, device) &&
            (lookup->request->only_shown || !spec->problem->kind->has_spec ||
             is_plain(other->shape)))
            add_pick(lookup, (struct pick){spec, other, other->shape, kernel->other_device}, into);
    }
}

static bool is_new_device(struct map *seen, const struct device *device) {
    AUTO_FREE char *key = json_canonical(device->description);
    return map_add_text(seen, key);
}

static bool select_kernel(const struct kernel_lookup *lookup, struct selected_kernel *kernel,
                          struct selection *into, struct error *err) {
    const struct selection_request *request = lookup->request;
    struct ranked_winners *winners = &kernel->winners;
    if (!find_winners(lookup, request->device, request->toolchain, winners, err) ||
        (!winners->count && request->device && request->nearest &&
         !stand_in_for_device(lookup, kernel, err)))
        return false;
    const json_t *shapes = lookup->spec->problem->shapes;
    AUTO_FREE bool *answered = xcalloc(json_array_size(shapes), sizeof *answered);
    AUTO_MAP struct map seen = {0};
    for (size_t i = 0; i < winners->count; i++)
        if (is_new_device(&seen, &winners->items[i].device))
            pick_for_device(lookup, kernel, &winners->items[i].device, answered, into);
    for (size_t i = 0; i < json_array_size(shapes); i++)
        if (!answered[i])
            strings_adopt(&kernel->missing, assignments_text(json_array_get(shapes, i)));
    return true;
}

bool selection_make(struct cache *cache, const struct selection_request *request,
                    struct selection *into, struct strings *notices, struct error *err) {
    if (!spec_load(&request->spec, &into->specs, err))
        return false;
    into->kernels = xcalloc(into->specs.count, sizeof *into->kernels);
    for (size_t i = 0; i < into->specs.count; i++) {
        struct kernel_lookup lookup = {cache, request, &into->specs.items[i], notices};
        struct catalog_query of_any_device = {lookup.spec->problem, .tag = request->tag};
        if (request->nearest || request->for_any_shape) {
            lookup.unfit = &into->kernels[i].unfit;
            if (!unfit_configs_find(cache, &of_any_device, &into->kernels[i].unfit, err))
                return false;
        }
        if (!select_kernel(&lookup, &into->kernels[i], into, err))
            return false;
    }
    return true;
}

static void list_winner(const char *label, const struct ranked_winner *ranked,
                        struct strings *notices) {
    AUTO_FREE char *shape = assignments_text(ranked->shape);
    AUTO_FREE char *toolchain = toolchain_label(ranked->toolchain);
    strings_adopt(notices, xprintf("  %s: %s (%s), %s%s%s", label, ranked->device.name,
                                   ranked->device.arch, toolchain, *shape ? ", " : "", shape));
}

static void list_rest(size_t count, struct strings *notices) {
    if (count > MOST_LISTED)
        strings_adopt(notices, xprintf("  and %zu more", count - MOST_LISTED));
}

/* `shape` is NULL where the kernel has no answer at all. Gives false. */
static bool explain_missing(const struct kernel_lookup *lookup, const char *shape,
                            struct error *err) {
    const struct selection_request *request = lookup->request;
    AUTO_RANKED_WINNERS struct ranked_winners all = {0};
    if (!find_winners(lookup, NULL, NULL, &all, err))
        return false;
    for (size_t i = 0; i < MIN(all.count, MOST_LISTED); i++)
        list_winner("tuned", &all.items[i], lookup->notices);
    list_rest(all.count, lookup->notices);

    AUTO_BUF struct buf what = {0};
    const char *const asked[][2] = {{" for %s", shape},
                                    {" on '%s'", request->device},
                                    {" with '%s'", request->toolchain},
                                    {" under the tag '%s'", request->tag}};
    for (size_t i = 0; i < ARRAY_LEN(asked); i++)
        if (asked[i][1])
            buf_printf(&what, asked[i][0], asked[i][1]);
    error_set(err, ERROR_MISSING, "the cache has no winner of '%s'%s", lookup->spec->problem->name,
              buf_text(&what));
    const char *path = lookup->spec->path;
    if (all.count && !request->nearest)
        return error_hint(err, "tune it with `tunectl run %s`, or add --nearest", path);
    if (all.count && shape && !request->toolchain)
        return error_hint(err,
                          "what the tuned shapes offer has failed on another size, or `require` "
                          "rules it out here; tune this one with `tunectl run %s`",
                          path);
    if (!all.count && all.without_winner)
        return error_hint(err,
                          "no cached trial passes today's `require` and verification; "
                          "`tunectl run %s` tries what is missing",
                          path);
    return error_hint(err, "tune it with `tunectl run %s`", path);
}

bool selection_check(struct cache *cache, const struct selection_request *request,
                     const struct selection *selection, struct strings *notices,
                     struct error *err) {
    bool by_name = request->spec.shapes.count;
    for (size_t i = 0; i < selection->specs.count; i++) {
        struct kernel_lookup lookup = {cache, request, &selection->specs.items[i], notices};
        if (!selection->kernels[i].missing.count)
            continue;
        AUTO_FREE char *listed = strings_join(&selection->kernels[i].missing, "; ");
        if (by_name || !selection->count)
            return explain_missing(&lookup, by_name ? listed : NULL, err);
        if (lookup.spec->problem->kind->has_spec) /* a program lists no shapes */
            strings_adopt(notices, xprintf("%s is not tuned%s%.500s", lookup.spec->problem->name,
                                           *listed ? " for " : "", listed));
    }
    return true;
}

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
        if (!pick->ranked->winner.provisional || is_listed(pick)) {
            selection->picks[kept++] = *pick;
            continue;
        }
        AUTO_FREE char *shape = assignments_text(pick->shape);
        strings_adopt(notices, xprintf("%s on %s is left out: its winner is provisional", shape,
                                       pick->ranked->device.name));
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
            device_equal(&pick->ranked->device, device))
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

static bool find_gaps(const struct selection *selection, struct gaps *gaps, struct error *err) {
    for (size_t i = 0; i < selection->count; i++) {
        const struct ranked_winner *ranked = selection->picks[i].ranked;
        if (ranked->winner.provisional)
            add_gap(gaps, ranked->kernel, &ranked->device, "only a provisional winner",
                    ranked->shape);
    }
    AUTO_MAP struct map seen = {0};
    for (size_t i = 0; i < selection->count; i++) {
        const struct device *device = &selection->picks[i].ranked->device;
        bool is_new = is_new_device(&seen, device);
        for (size_t k = 0; is_new && k < selection->specs.count; k++)
            if (!find_untuned(selection, &selection->specs.items[k], device, gaps, err))
                return false;
    }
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

bool selection_need_one(const struct selection *selection, const char *format,
                        struct strings *notices, struct error *err) {
    if (selection->count == 1)
        return true;
    for (size_t i = 0; i < MIN(selection->count, MOST_LISTED); i++)
        list_winner(selection->picks[i].spec->problem->name, selection->picks[i].ranked, notices);
    list_rest(selection->count, notices);
    error_set(err, ERROR_USAGE, "'%s' holds one kernel, device and shape, and %zu are selected",
              format, selection->count);
    return error_hint(err, "choose one with --kernel, --device and --shape");
}

json_t *pick_event(const struct pick *pick) {
    json_t *event = json_copy(pick->ranked->event);
    if (pick->other_device || shape_distance(pick->shape, pick->ranked->shape) > 0)
        assurance_for_stand_in(event);
    return event;
}

void selection_note_doubts(const struct selection *selection, struct strings *warnings,
                           struct strings *notices) {
    for (const struct pick *pick = selection->picks; pick < selection->picks + selection->count;
         pick++) {
        const struct ranked_winner *ranked = pick->ranked;
        AUTO_FREE char *doubt = assurance_doubt(ranked->event);
        AUTO_FREE char *unaudited =
            xprintf("'%s' has winners that were not audited; `tunectl run %s` audits them "
                    "without a new search",
                    ranked->kernel, pick->spec->path);
        if (doubt)
            strings_add_once(warnings, doubt);
        else if (assurance_lacks_audit(ranked->event))
            strings_add_once(notices, unaudited);
    }
}

struct point pick_point(const struct pick *pick) {
    return (struct point){pick->spec->problem, pick->shape, pick->ranked->device.traits,
                          pick->ranked->winner.config};
}

void selection_release(struct selection *selection) {
    for (size_t i = 0; selection->kernels && i < selection->specs.count; i++) {
        ranked_winners_release(&selection->kernels[i].winners);
        unfit_configs_release(&selection->kernels[i].unfit);
        strings_release(&selection->kernels[i].missing);
    }
    free(selection->kernels);
    free(selection->picks);
    spec_list_release(&selection->specs);
    *selection = (struct selection){0};
}
