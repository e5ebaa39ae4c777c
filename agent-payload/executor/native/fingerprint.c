#include "executor/native/fingerprint.h"

#include "base/map.h"
#include "base/rng.h"
#include "base/text.h"
#include "executor/native/elements.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FINGERPRINT_VERSION = 1, SECTIONS = 64, SAMPLES = 32, WORD_BYTES = 8 };
enum { MOST_KNEE_LOG2 = 1000, MOST_KNEE_OVER_SCALE = 1 << 20 };
/* Of n differences that are each at the tolerance, a sum passes this many times the root of n of
 * them less than once in ten million. */
#define CHANCE_BOUND 5.0

/* One output. Under `reduce` it has only `total` and `scale`. */
struct output_print {
    double scale; /* as for a reference: what the default `atol` is in proportion to */
    struct total total;
    int knee_log2;
    uint64_t checksum, samples[SAMPLES], sums[SECTIONS];
};

/* One that may rightly differ from launch to launch, in more than its partial sums, has no print.
 */
static bool is_output(const struct plan_buffer *buffer) {
    return (buffer->role == ROLE_OUT || buffer->role == ROLE_INOUT) &&
           (buffer->comparison == COMPARE_VALUES || buffer->comparison == COMPARE_SUM);
}

static bool is_checked(const struct plan *plan, size_t index) {
    return plan->point.problem->verify.kind != REFERENCE_OFF && is_output(&plan->buffers[index]);
}

static bool has_reference(const struct plan *plan, size_t index) {
    return is_checked(plan, index) &&
           (plan->buffers[index].expected || !problem_default_is_reference(plan->point.problem));
}

static struct tolerance tolerance_of(const struct plan *plan, size_t index, double scale) {
    return tolerance_for(plan->buffers[index].type.scalar, scale, &plan->point.problem->verify);
}

static uint64_t start_of_part(uint64_t count, size_t parts, size_t part) {
    return count * part / parts;
}

static size_t section_count(const struct inspection *how) {
    return MIN(how->count, SECTIONS);
}

static size_t sample_count(const struct inspection *how) {
    return MIN(how->count, SAMPLES);
}

/* One from each stretch of the buffer. The two ends are where kernels go wrong most often. */
static uint64_t sample_index(const struct inspection *how, size_t sample) {
    size_t count = sample_count(how);
    uint64_t first = start_of_part(how->count, count, sample);
    uint64_t length = start_of_part(how->count, count, sample + 1) - first;
    return sample + 1 == count ? how->count - 1 : first + (sample ? rng_mix(sample) % length : 0);
}

/* Fills all that is compared, given `knee_log2`. */
static bool read_elements(const struct platform *platform, const struct inspection *how,
                          struct output_print *print, struct error *err) {
    struct inspection looks[SECTIONS + 1];
    size_t sections = section_count(how);
    for (size_t i = 0; i < sections; i++) {
        uint64_t first = start_of_part(how->count, sections, i);
        looks[i] = *how;
        looks[i].data += first * how->bytes;
        looks[i].count = start_of_part(how->count, sections, i + 1) - first;
        looks[i].knee = ldexp(1, print->knee_log2);
    }
    looks[sections] = sealed_inspection(&(struct sealed){how->data, how->count * how->bytes});
    if (!platform->inspect(looks, sections + 1, err))
        return false;
    for (size_t i = 0; i < sections; i++)
        print->sums[i] = looks[i].sum;
    print->checksum = looks[sections].sum;
    for (size_t i = 0; i < sample_count(how); i++)
        if (!platform->download(&print->samples[i], how->data + sample_index(how, i) * how->bytes,
                                how->bytes, err))
            return false;
    return true;
}

/* Near where the tolerance turns from absolute to relative. */
static int knee_log2_for(struct tolerance tolerance, double scale) {
    double least = scale > 0 ? scale : 1;
    double knee = fmin(fmax(tolerance.atol / tolerance.rtol, least), least * MOST_KNEE_OVER_SCALE);
    return (int)fmin(fmax(round(log2(knee)), -MOST_KNEE_LOG2), MOST_KNEE_LOG2);
}

static void set_hex(json_t *json, const char *key, const uint64_t *words, size_t count, int bytes) {
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%0*" PRIx64, 2 * bytes, words[i]);
    json_set_text(json, key, buf_text(&text));
}

static bool get_hex(const json_t *json, const char *key, uint64_t *words, size_t count, int bytes) {
    const char *text = json_get_text(json, key, "");
    size_t digits = 2 * (size_t)bytes, length = count * digits;
    if (strspn(text, "0123456789abcdef") != length || text[length])
        return false;
    for (size_t i = 0; i < count; i++) {
        char word[2 * WORD_BYTES + 1] = {0};
        words[i] = strtoull(memcpy(word, text + i * digits, digits), NULL, 16);
    }
    return true;
}

/* What must be equal for two outputs to be compared: "f32[256]", or "sum of f32". */
static char *layout_of(const struct plan_buffer *buffer) {
    const char *type = scalar_name(buffer->type.scalar);
    return buffer->comparison == COMPARE_SUM
               ? xprintf("sum of %s", type)
               : xprintf("%s[%zu]", type, buffer->count * buffer->type.lanes);
}

static json_t *print_to_json(const struct output_print *print, const struct plan_buffer *buffer,
                             const struct inspection *how) {
    AUTO_FREE char *layout = layout_of(buffer);
    json_t *json = json_pack("{so ss}", "name", json_text(buffer->name), "layout", layout);
    json_set_real(json, "scale", print->scale);
    if (buffer->comparison == COMPARE_SUM) {
        uint64_t total[2] = {[1] = print->total.integer};
        memcpy(total, &print->total.real, sizeof print->total.real);
        set_hex(json, "total", total, ARRAY_LEN(total), WORD_BYTES);
        return json;
    }
    json_set_int(json, "knee_log2", print->knee_log2);
    set_hex(json, "checksum", &print->checksum, 1, WORD_BYTES);
    set_hex(json, "samples", print->samples, sample_count(how), how->bytes);
    set_hex(json, "sums", print->sums, section_count(how), WORD_BYTES);
    return json;
}

static bool print_from_json(const json_t *json, const struct plan_buffer *buffer,
                            const struct inspection *how, struct output_print *out) {
    out->scale = json_get_real(json, "scale", 0);
    if (buffer->comparison == COMPARE_SUM) {
        uint64_t total[2] = {0};
        bool ok = get_hex(json, "total", total, ARRAY_LEN(total), WORD_BYTES);
        out->total = (struct total){inspect_double(total[0]), .integer = total[1]};
        return ok;
    }
    int64_t knee_log2 = json_get_int(json, "knee_log2", INT64_MAX);
    out->knee_log2 = (int)knee_log2;
    return knee_log2 >= -MOST_KNEE_LOG2 && knee_log2 <= MOST_KNEE_LOG2 &&
           get_hex(json, "checksum", &out->checksum, 1, WORD_BYTES) &&
           get_hex(json, "samples", out->samples, sample_count(how), how->bytes) &&
           get_hex(json, "sums", out->sums, section_count(how), WORD_BYTES);
}

static bool take_output(const struct workspace *workspace, const struct plan *plan, size_t index,
                        json_t *outputs, struct error *err) {
    const struct platform *platform = workspace->platform;
    struct inspection how = workspace_inspection(workspace, plan, index, INSPECT_WEIGH);
    struct output_print print = {0};
    if (plan->buffers[index].comparison == COMPARE_SUM) {
        if (!elements_add_up(platform, &how, &print.total, err))
            return false;
        print.scale = print.total.magnitude;
    } else {
        if (!elements_measure_scale(platform, &how, &print.scale, err))
            return false;
        print.knee_log2 = knee_log2_for(tolerance_of(plan, index, print.scale), print.scale);
        if (!read_elements(platform, &how, &print, err))
            return false;
    }
    json_array_append_new(outputs, print_to_json(&print, &plan->buffers[index], &how));
    return true;
}

/* The first content of the buffers, and the arguments that hold no address. */
static uint64_t inputs_hash(const struct workspace *workspace, const struct plan *plan) {
    uint64_t hash = 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].fill)
            hash = rng_mix(hash + workspace->slots[i].original.sum);
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        for (size_t i = 0; i < step->arg_count; i++)
            if (!step->args[i].pointer_count)
                hash = rng_mix(hash + map_hash(step->args[i].bytes, step->args[i].size_bytes));
    return hash;
}

bool fingerprint_take(const struct workspace *workspace, const struct plan *plan, json_t **out,
                      struct error *err) {
    AUTO_JSON json_t *outputs = json_array();
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (is_output(&plan->buffers[i]) && !take_output(workspace, plan, i, outputs, err))
            return false;
    *out = json_pack("{si}", "version", FINGERPRINT_VERSION);
    set_hex(*out, "inputs", &(uint64_t){inputs_hash(workspace, plan)}, 1, WORD_BYTES);
    json_set_shared(*out, "outputs", outputs);
    return true;
}

/* Of `mismatches` elements anywhere, few fall on a sample. */
static double excused_samples(const struct inspection *how, int64_t mismatches) {
    double expected = (double)sample_count(how) * (double)mismatches / (double)how->count;
    return fmin((double)mismatches, 5 + 3 * expected);
}

static void compare_samples(const struct inspection *how, const struct plan_buffer *buffer,
                            int64_t mismatches, const struct output_print *then,
                            const struct output_print *now, struct buf *complaint) {
    size_t differing = 0, first = 0;
    for (size_t i = 0; i < sample_count(how); i++)
        if (!inspect_agree(how, now->samples[i], then->samples[i]) && !differing++)
            first = i;
    if (!differing || (double)differing <= excused_samples(how, mismatches))
        return;
    elements_name(complaint, buffer, sample_index(how, first));
    buf_puts(complaint, " is ");
    elements_format(complaint, how, now->samples[first]);
    buf_puts(complaint, ", and was ");
    elements_format(complaint, how, then->samples[first]);
    buf_printf(complaint, "; %zu of %zu sampled values differ", differing, sample_count(how));
}

/* The most that a difference within the tolerance adds to a sum. */
static double most_per_element(const struct inspection *how, int knee_log2) {
    double ratio = fmax(how->rtol, how->atol / ldexp(1, knee_log2));
    if (ratio == 0 || ratio >= 1)
        return ratio == 0 ? 0 : INFINITY;
    double octaves = 2 * ratio / (1 - ratio); /* a rank is twice as steep at an octave's start */
    return (ldexp(octaves, INSPECT_RANK_BITS) + 2) * INSPECT_MOST_WEIGHT;
}

static void compare_sections(const struct inspection *how, const struct plan_buffer *buffer,
                             int64_t mismatches, const struct output_print *then,
                             const struct output_print *now, struct buf *complaint) {
    size_t sections = section_count(how), differing = 0, first = 0;
    for (size_t i = 0; i < sections; i++) {
        double count = (double)(start_of_part(how->count, sections, i + 1) -
                                start_of_part(how->count, sections, i));
        double most =
            most_per_element(how, then->knee_log2) * fmin(count, CHANCE_BOUND * sqrt(count));
        if (fabs((double)(int64_t)(now->sums[i] - then->sums[i])) > most && !differing++)
            first = i;
    }
    if (differing <= (size_t)mismatches)
        return;
    buf_puts(complaint, "values differ between ");
    elements_name(complaint, buffer, start_of_part(how->count, sections, first));
    buf_puts(complaint, " and ");
    elements_name(complaint, buffer, start_of_part(how->count, sections, first + 1) - 1);
    buf_printf(complaint, ", and in %zu of that buffer's %zu sections in all", differing, sections);
}

static bool compare_print(const struct output_print *then, const struct workspace *workspace,
                          const struct plan *plan, size_t index, struct buf *complaint,
                          struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    int64_t mismatches = plan->point.problem->verify.mismatches;
    struct tolerance tolerance = tolerance_of(plan, index, then->scale);
    struct inspection how = workspace_inspection(workspace, plan, index, INSPECT_WEIGH);
    how.rtol = tolerance.rtol;
    how.atol = tolerance.atol;
    if (buffer->comparison == COMPARE_SUM)
        return elements_compare_sums(workspace->platform, &how, &then->total, buffer->name,
                                     complaint, err);
    struct output_print now = {.knee_log2 = then->knee_log2};
    if (!read_elements(workspace->platform, &how, &now, err))
        return false;
    compare_samples(&how, buffer, mismatches, then, &now, complaint);
    if (!complaint->length)
        compare_sections(&how, buffer, mismatches, then, &now, complaint);
    bool exact = !how.mantissa_bits && how.rtol == 0 && how.atol == 0 && !mismatches;
    if (!complaint->length && exact && now.checksum != then->checksum)
        buf_printf(complaint, "some values of '%s' differ", buffer->name);
    return true;
}

static size_t index_of(const struct plan *plan, const json_t *output) {
    size_t index = 0;
    while (index < plan->buffer_count &&
           !text_equal(plan->buffers[index].name, json_get_text(output, "name", "")))
        index++;
    return index;
}

/* Unless it is ANSWER_SAME, `complaint` says why. */
static bool compare_output(const json_t *output, const struct workspace *workspace,
                           const struct plan *plan, enum answer_status *likeness,
                           struct buf *complaint, struct error *err) {
    size_t index = index_of(plan, output);
    const char *name = json_get_text(output, "name", "");
    *likeness = ANSWER_INCOMPARABLE;
    if (index == plan->buffer_count || !is_output(&plan->buffers[index])) {
        buf_printf(complaint, "'%s' is not among today's outputs", name);
        return true;
    }
    AUTO_FREE char *layout = layout_of(&plan->buffers[index]);
    const char *old_layout = json_get_text(output, "layout", "");
    struct inspection how = workspace_inspection(workspace, plan, index, INSPECT_WEIGH);
    struct output_print then = {0};
    if (has_reference(plan, index)) {
        *likeness = ANSWER_SAME;
    } else if (!text_equal(layout, old_layout)) {
        buf_printf(complaint, "'%s' is %s, and was %s", name, layout, old_layout);
    } else if (!print_from_json(output, &plan->buffers[index], &how, &then)) {
        buf_printf(complaint, "the fingerprint of '%s' is damaged", name);
    } else {
        if (!compare_print(&then, workspace, plan, index, complaint, err))
            return false;
        *likeness = complaint->length ? ANSWER_CHANGED : ANSWER_SAME;
    }
    return true;
}

bool fingerprint_needs_second_launch(const struct plan *plan) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (is_output(&plan->buffers[i]) && !is_checked(plan, i))
            return true;
    return false;
}

bool fingerprint_drop_unsteady(json_t *fingerprint, const struct workspace *workspace,
                               const struct plan *plan, struct error *err) {
    json_t *outputs = json_object_get(fingerprint, "outputs");
    for (size_t i = json_array_size(outputs); i-- > 0;) {
        const json_t *output = json_array_get(outputs, i);
        AUTO_BUF struct buf complaint = {0};
        enum answer_status likeness = ANSWER_SAME;
        if (!is_checked(plan, index_of(plan, output)) &&
            !compare_output(output, workspace, plan, &likeness, &complaint, err))
            return false;
        if (likeness != ANSWER_SAME)
            json_array_remove(outputs, i);
    }
    return true;
}

static bool has_only_references(const struct plan *plan) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (is_output(&plan->buffers[i]) && !has_reference(plan, i))
            return false;
    return true;
}

bool fingerprint_compare(const json_t *fingerprint, const struct workspace *workspace,
                         const struct plan *plan, enum answer_status *status,
                         struct buf *difference, struct error *err) {
    const json_t *outputs = json_object_get(fingerprint, "outputs");
    uint64_t inputs = 0;
    *status = ANSWER_SAME;
    if (has_only_references(plan))
        return true;
    if (json_get_int(fingerprint, "version", 0) != FINGERPRINT_VERSION || !json_is_array(outputs) ||
        !get_hex(fingerprint, "inputs", &inputs, 1, WORD_BYTES)) {
        *status = ANSWER_INCOMPARABLE;
        buf_puts(difference, "its fingerprint is damaged, or from a later tunectl");
        return true;
    }
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        AUTO_BUF struct buf complaint = {0};
        enum answer_status likeness = ANSWER_SAME;
        if (!compare_output(json_array_get(outputs, i), workspace, plan, &likeness, &complaint,
                            err))
            return false;
        if (likeness == ANSWER_SAME)
            continue;
        bool has_other_inputs =
            likeness == ANSWER_CHANGED && inputs != inputs_hash(workspace, plan);
        *status = has_other_inputs ? ANSWER_INCOMPARABLE : likeness;
        buf_truncate(difference, 0);
        buf_puts(difference, has_other_inputs ? "its inputs have changed, and so has its answer"
                                              : buf_text(&complaint));
        if (likeness == ANSWER_CHANGED)
            break;
    }
    return true;
}
