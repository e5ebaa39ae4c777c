#include "executor/native/kept_outputs.h"

#include "executor/native/elements.h"
#include "executor/native/fill.h"

#include <math.h>
#include <stdio.h>

struct kept_outputs {
    const struct platform *platform;
    size_t count;
    struct kept_output {
        size_t buffer;
        struct sealed copy; /* empty for one that is ignored */
        struct yardstick weighed_by;
        double rr; /* under that yardstick */
    } items[MAX_OUTPUTS];
};

static bool measure_scales(const struct platform *platform, struct inspection how,
                           struct output *output, struct error *err) {
    if (output->largest > 0 && !elements_measure_scale(platform, &how, &output->scale, err))
        return false;
    how.on_change = true;
    return output->largest_change <= 0 ||
           elements_measure_scale(platform, &how, &output->change_scale, err);
}

static int64_t longest_input(const struct plan *plan) {
    size_t most = 0;
    for (const struct plan_buffer *each = plan->buffers; each < plan->buffers + plan->buffer_count;
         each++)
        most = MAX(most, fill_is_input(each) ? each->count * each->type.lanes : 0);
    return (int64_t)most;
}

static bool survey_buffer(const struct workspace *workspace, const struct plan *plan, size_t index,
                          bool wants_scales, struct output *out, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    const struct inspection asked = workspace_inspection(workspace, plan, index, INSPECT_SURVEY);
    struct inspection found = asked;
    if (!workspace->platform->inspect(&found, 1, err))
        return false;
    if (found.largest > 1e100 || (found.largest > 1e-300 && found.largest < 1e-100)) {
        double unit = 1 / found.largest; /* such squares would not fit a double */
        found = asked;
        found.unit = unit;
        if (!workspace->platform->inspect(&found, 1, err))
            return false;
    }
    *out = (struct output){
        .type = buffer->type.scalar,
        .precision = buffer->type.scalar,
        .comparison = buffer->comparison,
        .is_inout = asked.before,
        .from_reals = fill_has_real_input(plan),
        .from_default = !buffer->expected && problem_default_is_reference(plan->point.problem),
        .longest_input = longest_input(plan),
        .count = (int64_t)found.count,
        .unwritten = (int64_t)found.unwritten,
        .nans = (int64_t)found.nans,
        .infinities = (int64_t)found.infinities,
        .zeros = (int64_t)found.zeros,
        .changed = (int64_t)found.changed,
        .largest = found.largest,
        .largest_change = found.largest_change,
        .sum = found.total,
        .norm = sqrt(found.ee) / found.unit,
        .integer_sum = (int64_t)(found.integer_sum & UINT64_MAX >> (64 - 8 * found.bytes)),
        .bag = (int64_t)found.sum};
    snprintf(out->name, sizeof out->name, "%s", buffer->name);
    return !wants_scales || measure_scales(workspace->platform, asked, out, err);
}

bool outputs_survey(const struct workspace *workspace, const struct plan *plan, bool wants_scales,
                    struct outputs *out, struct error *err) {
    out->count = 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (buffer_is_output(&plan->buffers[i]) &&
            !survey_buffer(workspace, plan, i, wants_scales, &out->items[out->count++], err))
            return false;
    return true;
}

void kept_outputs_free(struct kept_outputs *kept) {
    for (size_t i = 0; kept && i < kept->count; i++)
        if (kept->items[i].copy.address)
            kept->platform->release(kept->items[i].copy.address, kept->items[i].copy.size_bytes);
    free(kept);
}

DEFINE_SCOPED(kept_outputs);

bool outputs_keep(const struct workspace *workspace, const struct plan *plan,
                  struct kept_outputs **out, struct error *err) {
    const struct platform *platform = workspace->platform;
    SCOPED(kept_outputs) *kept = xcalloc(1, sizeof *kept);
    kept->platform = platform;
    for (size_t i = 0; i < plan->buffer_count; i++) {
        if (!buffer_is_output(&plan->buffers[i]))
            continue;
        kept->items[kept->count].buffer = i;
        struct sealed *copy = &kept->items[kept->count++].copy;
        if (plan->buffers[i].comparison == COMPARE_NOTHING)
            continue;
        copy->size_bytes = plan->buffers[i].size_bytes;
        if (!platform->allocate(copy->size_bytes, MEMORY_COPY, &copy->address, err) ||
            !platform->copy(copy->address, workspace->buffers[i], copy->size_bytes, err))
            return false;
        struct inspection checksum = sealed_inspection(copy);
        if (!platform->inspect(&checksum, 1, err))
            return false;
        copy->sum = checksum.sum;
    }
    *out = TAKE(kept);
    return true;
}

static void let_ties_agree(struct inspection *how, const struct workspace *workspace,
                           const struct plan *plan, size_t scores) {
    const struct plan_buffer *buffer = &plan->buffers[scores];
    how->scores = workspace->buffers[scores];
    how->score_bytes = (int)scalar_bytes(buffer->type.scalar);
    how->score_count = buffer->size_bytes / how->score_bytes;
}

static bool give_example(const struct platform *platform, const struct inspection *how,
                         const struct plan_buffer *buffer, struct difference *out,
                         struct error *err) {
    uint64_t got = 0, wanted = 0, offset = how->first * how->bytes;
    AUTO_BUF struct buf text = {0};
    if (!platform->download(&got, how->data + offset, how->bytes, err) ||
        !platform->download(&wanted, how->expected + offset, how->bytes, err))
        return false;
    elements_name(&text, buffer, how->first);
    buf_puts(&text, " is ");
    elements_format(&text, how, got);
    buf_puts(&text, ", expected ");
    elements_format(&text, how, wanted);
    snprintf(out->example, sizeof out->example, "%s", text.data);
    return true;
}

static bool compare_output(struct kept_output *kept, const struct workspace *workspace,
                           const struct plan *plan, const struct yardstick *yardstick,
                           struct difference *out, bool *damaged, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[kept->buffer];
    struct inspection how = workspace_inspection(workspace, plan, kept->buffer, INSPECT_COMPARE);
    if (buffer->size_bytes != kept->copy.size_bytes) {
        snprintf(
            out->misfit, sizeof out->misfit,
            "'%.60s' has %zu bytes, but the reference's has %zu; use `per` or `reduce` in `verify`",
            buffer->name, buffer->size_bytes, kept->copy.size_bytes);
        return true;
    }
    how.expected = kept->copy.address;
    how.rtol = yardstick->rtol;
    how.atol = yardstick->atol;
    how.unit = yardstick->unit;
    how.slack = yardstick->slack;
    how.on_change = yardstick->on_change;
    how.skips_nonfinite = yardstick->skips_nonfinite;
    how.wants_rr = yardstick->unit != kept->weighed_by.unit ||
                   yardstick->on_change != kept->weighed_by.on_change;
    if (buffer->comparison == COMPARE_TIES)
        let_ties_agree(&how, workspace, plan, buffer->tie_scores);
    if (!workspace->platform->inspect(&how, 1, err))
        return false;
    kept->rr = how.wants_rr ? how.rr : kept->rr;
    kept->weighed_by = *yardstick;
    *out = (struct difference){.unequal = (int64_t)how.unequal,
                               .outliers = (int64_t)how.outliers,
                               .near_misses = (int64_t)how.near_misses,
                               .skipped = (int64_t)how.skipped,
                               .extra = (int64_t)how.extra,
                               .spoiled = (int64_t)how.spoiled,
                               .mended = (int64_t)how.mended,
                               .ee = how.ee,
                               .near_ee = how.near_ee,
                               .whole_ee = how.whole_ee,
                               .er = how.er,
                               .rr = kept->rr,
                               .worst = how.worst,
                               .first = how.outliers ? (int64_t)how.first : 0};
    if (!how.outliers)
        return true;
    struct inspection checksum = sealed_inspection(&kept->copy);
    if (!workspace->platform->inspect(&checksum, 1, err))
        return false;
    *damaged |= checksum.sum != kept->copy.sum;
    return give_example(workspace->platform, &how, buffer, out, err);
}

bool outputs_compare(struct kept_outputs *kept, const struct workspace *workspace,
                     const struct plan *plan, const struct yardstick *yardsticks,
                     struct difference *out, bool *damaged, struct error *err) {
    for (size_t i = 0; i < kept->count; i++)
        if (yardsticks[i].is_used && !compare_output(&kept->items[i], workspace, plan,
                                                     &yardsticks[i], &out[i], damaged, err))
            return false;
    return true;
}

bool outputs_find_ties(const struct kept_outputs *kept, const struct workspace *workspace,
                       const struct plan *plan, size_t output, char scores[64], struct error *err) {
    const struct kept_output *item = &kept->items[output];
    *scores = '\0';
    if (plan->buffers[item->buffer].size_bytes != item->copy.size_bytes)
        return true;
    for (size_t i = 0; !*scores && i < plan->buffer_count; i++) {
        if (plan->buffers[i].role != ROLE_IN)
            continue;
        struct inspection how =
            workspace_inspection(workspace, plan, item->buffer, INSPECT_COMPARE);
        how.expected = item->copy.address;
        let_ties_agree(&how, workspace, plan, i);
        if (!workspace->platform->inspect(&how, 1, err))
            return false;
        if (!how.outliers)
            snprintf(scores, 64, "%s", plan->buffers[i].name);
    }
    return true;
}
