#include "executor/native/workspace.h"

#include "base/rng.h"
#include "executor/native/fill.h"

#include <math.h>
#include <string.h>

enum { GUARD_BYTES = 64 << 10, SEALS_PER_SLOT = 3 };

#define MOST_KEPT_BYTES ((size_t)1 << 30) /* of a plan whose other contents are kept */

static void release_copy(const struct workspace *workspace, struct kept_content *kept) {
    if (kept->copy.address)
        workspace->platform->release(kept->copy.address, kept->copy.size_bytes);
    *kept = (struct kept_content){0};
}

static void release_area(const struct workspace *workspace, struct workspace_slot *slot) {
    if (slot->area)
        workspace->platform->release(slot->area, slot->area_bytes);
    slot->area = slot->area_bytes = 0;
}

static void release_slot(const struct workspace *workspace, struct workspace_slot *slot) {
    release_area(workspace, slot);
    for (size_t i = 0; i < INPUT_KINDS; i++)
        release_copy(workspace, &slot->kept[i]);
}

void workspace_release(struct workspace *workspace) {
    for (size_t i = 0; i < workspace->count; i++)
        release_slot(workspace, &workspace->slots[i]);
    free(workspace->slots);
    free(workspace->buffers);
    *workspace = (struct workspace){.platform = workspace->platform, .root = workspace->root};
}

/* Around what a kernel writes lie ordinary values that differ between buffers, so that a stray
 * `y[n] = x[n]` or `y[n] += x[n]` changes them. Around real inputs lies what no sum, maximum or
 * minimum can swallow. The caller frees them. */
static char *guard_content(const struct plan *plan, size_t index) {
    static const double poisons[] = {NAN, INFINITY, NAN, -INFINITY};
    const struct plan_buffer *buffer = &plan->buffers[index];
    enum scalar_type type = buffer->type.scalar;
    bool is_poison = buffer->role == ROLE_IN && scalar_is_real(type) &&
                     !(plan->point.problem->verify.waived & AUDIT_BIT(AUDIT_BOUNDS));
    size_t bytes = scalar_bytes(type), pattern_bytes = 512;
    char *content = xmalloc(GUARD_BYTES);
    struct rng rng = {index};
    for (size_t at = 0; at < pattern_bytes; at += bytes) {
        double number = (double)(37 + rng_below(&rng, 64)) / (scalar_is_real(type) ? 29 : 1);
        scalar_store(type == TYPE_BOOL ? TYPE_U8 : type,
                     is_poison ? poisons[at / bytes % ARRAY_LEN(poisons)] : number, content + at);
    }
    for (size_t at = pattern_bytes; at < GUARD_BYTES; at += pattern_bytes)
        memcpy(content + at, content, pattern_bytes);
    return content;
}

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

static bool place_buffer(struct workspace *workspace, const struct plan *plan, size_t index,
                         struct error *err) {
    const struct platform *platform = workspace->platform;
    const struct plan_buffer *buffer = &plan->buffers[index];
    struct workspace_slot *slot = &workspace->slots[index];
    enum placement placement = workspace->scene.placement;
    size_t area_bytes = buffer->size_bytes + 2 * GUARD_BYTES;
    if (placement)
        area_bytes = round_up(area_bytes, platform->page_bytes());
    /* A fenced area serves as a usual one too, but timed launches should see the user's kind. */
    if (slot->area_bytes < area_bytes || !slot->placement != !placement) {
        release_area(workspace, slot);
        if (!platform->allocate(area_bytes, placement ? MEMORY_FENCED : MEMORY_BUFFER, &slot->area,
                                err))
            return error_wrap(err, "buffer '%s'", buffer->name);
        slot->area_bytes = area_bytes;
    }
    slot->placement = placement;
    slot->is_misaligned = workspace->scene.misaligned;
    size_t offset = placement == PLACED_AT_START ? 0 : GUARD_BYTES;
    size_t aligned_bytes = round_up(buffer->size_bytes, platform->alignment);
    if (placement == PLACED_AT_END)
        offset = slot->area_bytes - aligned_bytes;
    offset += slot->is_misaligned ? aligned_bytes - buffer->size_bytes : 0;
    device_address data = workspace->buffers[index] = slot->area + offset;
    size_t before = MIN(offset, (size_t)GUARD_BYTES);
    size_t after = MIN(slot->area_bytes - offset - buffer->size_bytes, (size_t)GUARD_BYTES);
    slot->guards[0] = (struct sealed){data - before, before};
    slot->guards[1] = (struct sealed){data + buffer->size_bytes, after};
    AUTO_FREE char *guard = guard_content(plan, index);
    return (!before || platform->upload(slot->guards[0].address, guard, before, err)) &&
           (!after || platform->upload(slot->guards[1].address, guard, after, err));
}

static bool make_content(const struct workspace *workspace, const struct plan *plan, size_t index,
                         void **contents, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    if (contents[index])
        return true;
    uint64_t needs = buffer->fill ? fill_needs(plan, index) : 0;
    for (size_t i = 0; i < index; i++)
        if (needs >> i & 1 && !make_content(workspace, plan, i, contents, err))
            return false;
    contents[index] = calloc(MAX(buffer->size_bytes, 1), 1);
    if (!contents[index])
        return error_errno(err, "cannot hold the %zu bytes of '%s'", buffer->size_bytes,
                           buffer->name);
    return !buffer->fill ||
           fill_buffer(plan, index, workspace->scene.input, contents, workspace->root, err);
}

static void free_contents(void *contents[MAX_BUFFERS]) {
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        free(contents[i]);
}

static bool is_needed_later(const struct plan *plan, size_t index) {
    for (size_t i = index + 1; i < plan->buffer_count; i++)
        if (plan->buffers[i].fill && fill_needs(plan, i) >> index & 1)
            return true;
    return false;
}

/* What the buffer holds in the scene: a content that is made from another follows that one. */
static enum input_kind variation_of(const struct workspace *workspace, const struct plan *plan,
                                    size_t index) {
    enum input_kind input = workspace->scene.input;
    return fill_needs(plan, index) ? input : fill_variation(plan, index, input);
}

static uint64_t key_of(const struct workspace *workspace, const struct plan *plan, size_t index) {
    return plan->buffers[index].content_key + 2 * variation_of(workspace, plan, index) +
           workspace->scene.nearby;
}

static bool keeps_contents(const struct workspace *workspace, const struct plan *plan) {
    size_t total = 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        total += plan->buffers[i].size_bytes;
    return total <= MOST_KEPT_BYTES && !workspace->is_brief;
}

static bool upload_content(struct workspace *workspace, const struct plan *plan, size_t index,
                           void **contents, struct error *err) {
    const struct platform *platform = workspace->platform;
    const struct plan_buffer *buffer = &plan->buffers[index];
    struct workspace_slot *slot = &workspace->slots[index];
    struct kept_content *kept = &slot->kept[variation_of(workspace, plan, index)];
    bool keeps = keeps_contents(workspace, plan);
    device_address data = workspace->buffers[index];
    slot->is_restored = buffer->role != ROLE_IN && buffer->role != ROLE_CONSTANT;
    if (!kept->copy.address || kept->key != slot->content_key) {
        for (size_t i = 0; i < INPUT_KINDS; i++)
            if (!keeps || &slot->kept[i] == kept)
                release_copy(workspace, &slot->kept[i]);
        *kept = (struct kept_content){slot->content_key, {.size_bytes = buffer->size_bytes}};
        if (!make_content(workspace, plan, index, contents, err))
            return false;
        if ((keeps || slot->is_restored) &&
            !platform->allocate(buffer->size_bytes, MEMORY_COPY, &kept->copy.address, err))
            return error_wrap(err, "buffer '%s'", buffer->name);
        if (!platform->upload(kept->copy.address ? kept->copy.address : data, contents[index],
                              buffer->size_bytes, err))
            return false;
    }
    slot->present = kept;
    slot->original =
        (struct sealed){slot->is_restored ? kept->copy.address : data, buffer->size_bytes};
    return slot->is_restored || !kept->copy.address ||
           platform->copy(data, kept->copy.address, buffer->size_bytes, err);
}

/* All buffers get their room before any copy does, since a copy can do without the device's. */
bool workspace_fit(struct workspace *workspace, const struct plan *plan, struct error *err) {
    if (!workspace->slots) {
        workspace->count = plan->buffer_count;
        workspace->slots = xcalloc(workspace->count, sizeof *workspace->slots);
        workspace->buffers = xcalloc(workspace->count, sizeof *workspace->buffers);
    }
    for (size_t i = 0; i < workspace->count; i++) {
        struct workspace_slot *slot = &workspace->slots[i];
        uint64_t key = key_of(workspace, plan, i);
        slot->filled &= slot->content_key == key && slot->placement == workspace->scene.placement &&
                        slot->is_misaligned == workspace->scene.misaligned;
        slot->content_key = key;
        if (!slot->filled && !place_buffer(workspace, plan, i, err))
            return false;
    }
    void *contents[MAX_BUFFERS] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < workspace->count; i++) {
        struct workspace_slot *slot = &workspace->slots[i];
        if (!slot->filled && plan->buffers[i].fill)
            ok = upload_content(workspace, plan, i, contents, err);
        slot->filled = ok;
        if (!is_needed_later(plan, i))
            free(TAKE(contents[i]));
    }
    free_contents(contents);
    return ok;
}

/* Whether the scene changes that end of the buffer. */
static bool changes_edge(const struct scene *scene, const struct plan *plan, size_t index,
                         bool is_last) {
    int64_t edge = 1 + is_last;
    for (size_t i = 0; i < index; i++)
        edge += fill_is_input(&plan->buffers[i]) ? 2 : 0;
    const struct plan_buffer *buffer = &plan->buffers[index];
    return fill_is_input(buffer) &&
           (scene->changed_edge == edge || scene->changed_edge == ALL_EDGES) &&
           (is_last || buffer->size_bytes > scalar_bytes(buffer->type.scalar));
}

static size_t edge_offset(const struct plan_buffer *buffer, bool is_last) {
    return is_last ? buffer->size_bytes - scalar_bytes(buffer->type.scalar) : 0;
}

bool workspace_change_edges(struct workspace *workspace, const struct plan *plan, bool back,
                            struct error *err) {
    for (size_t at = 0; workspace->scene.changed_edge && at < 2 * workspace->count; at++) {
        const struct plan_buffer *buffer = &plan->buffers[at / 2];
        struct workspace_slot *slot = &workspace->slots[at / 2];
        if (!changes_edge(&workspace->scene, plan, at / 2, at % 2) || (back && slot->is_restored))
            continue;
        size_t bytes = scalar_bytes(buffer->type.scalar);
        device_address address = workspace->buffers[at / 2] + edge_offset(buffer, at % 2);
        if (!back && !workspace->platform->download(&slot->edges[at % 2], address, bytes, err))
            return false;
        uint64_t bits = slot->edges[at % 2];
        if (!back)
            fill_change_element(plan, at / 2, &bits);
        if (!workspace->platform->upload(address, &bits, bytes, err))
            return false;
    }
    return true;
}

struct arrangement workspace_arrangement(const struct platform *platform, const struct plan *plan,
                                         const struct scene *scene) {
    struct arrangement arrangement = {0};
    bool varies = !scene->input, has_edge = !scene->changed_edge, has_fixed_answer = false,
         has_slack = !scene->misaligned;
    for (size_t i = 0; i < plan->buffer_count; i++) {
        const struct plan_buffer *buffer = &plan->buffers[i];
        bool is_varied = fill_variation(plan, i, scene->input);
        varies |= is_varied;
        has_slack |= buffer->size_bytes % platform->alignment != 0;
        has_fixed_answer |= buffer->expected && buffer->expected->kind == FILL_FILE;
        has_edge |= (changes_edge(scene, plan, i, false) || changes_edge(scene, plan, i, true)) &&
                    fill_change_element(plan, i, &(uint64_t){0});
        arrangement.edge_count += fill_is_input(buffer) ? 2 : 0;
        arrangement.has_zeros |= is_varied && !fill_has_tiny_values(plan, i);
    }
    arrangement.is_possible = varies && has_edge && has_slack &&
                              !(has_fixed_answer && (scene->input || scene->changed_edge)) &&
                              (!scene->placement || platform->page_bytes());
    return arrangement;
}

static bool make_all_needed(const struct workspace *workspace, const struct plan *plan,
                            void **contents, struct error *err) {
    uint64_t needs = 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        needs |= plan->buffers[i].expected ? fill_expected_needs(plan, i) : 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (needs >> i & 1 && !make_content(workspace, plan, i, contents, err))
            return false;
    for (size_t at = 0; at < 2 * plan->buffer_count; at++)
        if (contents[at / 2] && changes_edge(&workspace->scene, plan, at / 2, at % 2))
            fill_change_element(plan, at / 2,
                                (char *)contents[at / 2] +
                                    edge_offset(&plan->buffers[at / 2], at % 2));
    return true;
}

bool workspace_load_expected(const struct workspace *workspace, const struct plan *plan,
                             struct error *err) {
    void *contents[MAX_BUFFERS] = {0};
    bool ok = make_all_needed(workspace, plan, contents, err);
    for (size_t i = 0; ok && i < plan->buffer_count; i++) {
        size_t size_bytes = plan->buffers[i].size_bytes;
        if (!plan->buffers[i].expected)
            continue;
        AUTO_FREE void *expected = xmalloc(size_bytes);
        ok = fill_expected(plan, i, contents, workspace->root, expected, err) &&
             workspace->platform->upload(workspace->buffers[i], expected, size_bytes, err);
    }
    free_contents(contents);
    return ok;
}

struct inspection sealed_inspection(const struct sealed *sealed) {
    return (struct inspection){
        .kind = INSPECT_CHECKSUM, .data = sealed->address, .count = sealed->size_bytes};
}

static struct sealed *seal_at(const struct workspace *workspace, size_t at) {
    struct workspace_slot *slot = &workspace->slots[at / SEALS_PER_SLOT];
    return at % SEALS_PER_SLOT < 2 ? &slot->guards[at % SEALS_PER_SLOT] : &slot->original;
}

static bool sum_seals(const struct workspace *workspace, struct inspection **out,
                      struct error *err) {
    size_t count = SEALS_PER_SLOT * workspace->count;
    *out = xcalloc(count, sizeof **out);
    for (size_t i = 0; i < count; i++)
        (*out)[i] = sealed_inspection(seal_at(workspace, i));
    return workspace->platform->inspect(*out, count, err);
}

/* A write far outside a buffer may have reached a kept content, which its first checksum shows. */
static bool has_rotted(struct workspace *workspace, struct workspace_slot *slot) {
    struct sealed *copy = slot->present ? &slot->present->copy : NULL;
    if (!copy)
        return false;
    bool differs = copy->summed && copy->sum != slot->original.sum;
    copy->sum = slot->original.sum;
    copy->summed = true;
    if (differs)
        release_copy(workspace, slot->present);
    slot->filled &= !differs;
    return differs;
}

bool workspace_seal(struct workspace *workspace, const struct plan *plan, struct error *err) {
    AUTO_FREE struct inspection *sums = NULL;
    bool is_sound = true;
    if (!workspace_fit(workspace, plan, err))
        return false;
    for (size_t i = 0; i < SEALS_PER_SLOT * workspace->count; i++) {
        struct sealed *sealed = seal_at(workspace, i);
        struct workspace_slot *slot = &workspace->slots[i / SEALS_PER_SLOT];
        if (sealed->summed)
            continue;
        if (!sums && !sum_seals(workspace, &sums, err))
            return false;
        sealed->sum = sums[i].sum;
        sealed->summed = true;
        is_sound &= sealed != &slot->original || !has_rotted(workspace, slot);
    }
    return is_sound || workspace_seal(workspace, plan, err);
}

/* All ones is a NaN in every real type, and one that no arithmetic gives. */
static unsigned char poison_byte(const struct workspace *workspace, enum scalar_type type) {
    if (scalar_is_real(type))
        return 0xff;
    return workspace->scene.second_poison ? 0x5a : 0xa5;
}

bool workspace_reset(const struct workspace *workspace, const struct plan *plan, bool poison,
                     struct error *err) {
    const struct platform *platform = workspace->platform;
    bool ok = true;
    for (size_t i = 0; ok && i < workspace->count; i++) {
        const struct plan_buffer *buffer = &plan->buffers[i];
        device_address data = workspace->buffers[i];
        if (workspace->slots[i].is_restored)
            ok =
                platform->copy(data, workspace->slots[i].original.address, buffer->size_bytes, err);
        else if (buffer->role == ROLE_SCRATCH)
            ok = platform->set(data, 0, buffer->size_bytes, err);
        else if (buffer->role == ROLE_OUT && poison)
            ok = platform->set(data, poison_byte(workspace, buffer->type.scalar),
                               buffer->size_bytes, err);
    }
    return ok;
}

static bool describe_overrun(const struct workspace *workspace, const struct plan *plan,
                             size_t index, bool after, struct buf *complaint, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    const struct sealed *guard = &workspace->slots[index].guards[after];
    AUTO_FREE char *wanted = guard_content(plan, index);
    AUTO_FREE char *found = xmalloc(GUARD_BYTES);
    if (!workspace->platform->download(found, guard->address, guard->size_bytes, err))
        return false;
    size_t distance = 0;
    for (; distance + 1 < guard->size_bytes; distance++) {
        size_t at = after ? distance : guard->size_bytes - 1 - distance;
        if (found[at] != wanted[at])
            break;
    }
    size_t elements = distance / (scalar_bytes(buffer->type.scalar) * buffer->type.lanes);
    if (after)
        buf_printf(complaint, "wrote past the end of '%s': to index %zu, of %zu elements",
                   buffer->name, buffer->count + elements, buffer->count);
    else
        buf_printf(complaint, "wrote before the start of '%s': to index -%zu", buffer->name,
                   elements + 1);
    return true;
}

bool workspace_check(struct workspace *workspace, const struct plan *plan, struct buf *complaint,
                     struct error *err) {
    AUTO_FREE struct inspection *sums = NULL;
    if (!sum_seals(workspace, &sums, err))
        return false;
    for (size_t i = 0; i < SEALS_PER_SLOT * workspace->count; i++) {
        if (sums[i].sum == seal_at(workspace, i)->sum)
            continue;
        size_t index = i / SEALS_PER_SLOT, part = i % SEALS_PER_SLOT;
        workspace->slots[index].filled = false;
        if (complaint->length)
            continue;
        if (part < 2 && !describe_overrun(workspace, plan, index, part, complaint, err))
            return false;
        if (part == 2 && workspace->slots[index].is_restored)
            buf_puts(complaint, "wrote to memory far outside its buffers");
        else if (part == 2)
            buf_printf(complaint, "wrote to '%s', which is declared `in`",
                       plan->buffers[index].name);
    }
    return true;
}

struct inspection workspace_inspection(const struct workspace *workspace, const struct plan *plan,
                                       size_t index, enum inspection_kind kind) {
    static const int mantissa_bits[] = {[TYPE_F16] = 10, [TYPE_BF16] = 7, [TYPE_F32] = 23,
                                        [TYPE_F64] = 52, [TYPE_E4M3] = 3, [TYPE_E5M2] = 2};
    const struct plan_buffer *buffer = &plan->buffers[index];
    enum scalar_type type = buffer->type.scalar;
    struct inspection how = {
        .kind = kind,
        .data = workspace->buffers[index],
        .count = buffer->size_bytes / scalar_bytes(type),
        .bytes = (int)scalar_bytes(type),
        .mantissa_bits = mantissa_bits[type],
        .is_signed = type <= TYPE_I64,
        .is_poisoned = buffer->role == ROLE_OUT && !buffer->fill,
        .before =
            workspace->slots[index].is_restored ? workspace->slots[index].original.address : 0,
        .unit = 1,
    };
    memset(&how.poison, poison_byte(workspace, type), how.bytes);
    return how;
}
