#include "executor/native/workspace.h"

#include "base/rng.h"
#include "executor/native/fill.h"

#include <string.h>

enum { GUARD_BYTES = 64 << 10, SEALS_PER_SLOT = 3 };

static void release_original(const struct workspace *workspace, struct workspace_slot *slot) {
    if (slot->owns_original)
        workspace->platform->release(slot->original.address, slot->original.size_bytes);
    slot->owns_original = false;
    slot->original = (struct sealed){0};
}

static void release_slot(const struct workspace *workspace, struct workspace_slot *slot) {
    release_original(workspace, slot);
    if (slot->area)
        workspace->platform->release(slot->area, slot->area_bytes);
    *slot = (struct workspace_slot){0};
}

void workspace_release(struct workspace *workspace) {
    for (size_t i = 0; i < workspace->count; i++)
        release_slot(workspace, &workspace->slots[i]);
    free(workspace->slots);
    free(workspace->buffers);
    *workspace = (struct workspace){.platform = workspace->platform, .root = workspace->root};
}

/* Ordinary values that differ between buffers, so that a stray `y[n] = x[n]` or `y[n] += x[n]`
 * changes them. The caller frees them. */
static char *guard_content(const struct plan_buffer *buffer, size_t index) {
    enum scalar_type type = buffer->type.scalar;
    size_t bytes = scalar_bytes(type), pattern_bytes = 512;
    char *content = xmalloc(GUARD_BYTES);
    struct rng rng = {index};
    for (size_t at = 0; at < pattern_bytes; at += bytes) {
        double number = (double)(37 + rng_below(&rng, 64));
        scalar_store(type == TYPE_BOOL ? TYPE_U8 : type,
                     scalar_is_real(type) ? number / 29 : number, content + at);
    }
    for (size_t at = pattern_bytes; at < GUARD_BYTES; at += pattern_bytes)
        memcpy(content + at, content, pattern_bytes);
    return content;
}

static bool place_buffer(struct workspace *workspace, const struct plan_buffer *buffer,
                         size_t index, struct error *err) {
    const struct platform *platform = workspace->platform;
    struct workspace_slot *slot = &workspace->slots[index];
    size_t area_bytes = buffer->size_bytes + 2 * GUARD_BYTES;
    release_original(workspace, slot);
    if (slot->area_bytes < area_bytes) {
        release_slot(workspace, slot);
        if (!platform->allocate(area_bytes, &slot->area, err))
            return error_wrap(err, "buffer '%s'", buffer->name);
        slot->area_bytes = area_bytes;
    }
    device_address data = workspace->buffers[index] = slot->area + GUARD_BYTES;
    slot->guards[0] = (struct sealed){slot->area, GUARD_BYTES};
    slot->guards[1] = (struct sealed){data + buffer->size_bytes, GUARD_BYTES};
    AUTO_FREE char *guard = guard_content(buffer, index);
    return platform->upload(slot->guards[0].address, guard, GUARD_BYTES, err) &&
           platform->upload(slot->guards[1].address, guard, GUARD_BYTES, err);
}

static bool upload_content(struct workspace *workspace, const struct plan_buffer *buffer,
                           size_t index, const void *content, struct error *err) {
    struct workspace_slot *slot = &workspace->slots[index];
    device_address address = workspace->buffers[index];
    if (buffer->role != ROLE_IN && buffer->role != ROLE_CONSTANT) {
        if (!workspace->platform->allocate(buffer->size_bytes, &address, err))
            return error_wrap(err, "buffer '%s'", buffer->name);
        slot->owns_original = true;
    }
    slot->original = (struct sealed){address, buffer->size_bytes};
    return workspace->platform->upload(address, content, buffer->size_bytes, err);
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
    return !buffer->fill || fill_buffer(plan, index, contents, workspace->root, err);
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

static bool fill_slot(struct workspace *workspace, const struct plan *plan, size_t index,
                      void **contents, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    struct workspace_slot *slot = &workspace->slots[index];
    if (slot->filled && slot->content_key == buffer->content_key)
        return true;
    slot->filled = false;
    if (!place_buffer(workspace, buffer, index, err))
        return false;
    if (buffer->fill && (!make_content(workspace, plan, index, contents, err) ||
                         !upload_content(workspace, buffer, index, contents[index], err)))
        return false;
    if (!is_needed_later(plan, index))
        free(TAKE(contents[index]));
    slot->filled = true;
    slot->content_key = buffer->content_key;
    return true;
}

bool workspace_fit(struct workspace *workspace, const struct plan *plan, struct error *err) {
    if (!workspace->slots) {
        workspace->count = plan->buffer_count;
        workspace->slots = xcalloc(workspace->count, sizeof *workspace->slots);
        workspace->buffers = xcalloc(workspace->count, sizeof *workspace->buffers);
    }
    void *contents[MAX_BUFFERS] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < workspace->count; i++)
        ok = fill_slot(workspace, plan, i, contents, err);
    free_contents(contents);
    return ok;
}

static bool load_expected(const struct workspace *workspace, const struct plan *plan, size_t index,
                          void **contents, struct error *err) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (fill_expected_needs(plan, index) >> i & 1 &&
            !make_content(workspace, plan, i, contents, err))
            return false;
    size_t size_bytes = plan->buffers[index].size_bytes;
    AUTO_FREE void *expected = xmalloc(size_bytes);
    return fill_expected(plan, index, contents, workspace->root, expected, err) &&
           workspace->platform->upload(workspace->buffers[index], expected, size_bytes, err);
}

bool workspace_load_expected(const struct workspace *workspace, const struct plan *plan,
                             struct error *err) {
    void *contents[MAX_BUFFERS] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->buffer_count; i++)
        ok = !plan->buffers[i].expected || load_expected(workspace, plan, i, contents, err);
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

bool workspace_seal(struct workspace *workspace, struct error *err) {
    AUTO_FREE struct inspection *sums = NULL;
    for (size_t i = 0; i < SEALS_PER_SLOT * workspace->count; i++) {
        struct sealed *sealed = seal_at(workspace, i);
        if (sealed->summed)
            continue;
        if (!sums && !sum_seals(workspace, &sums, err))
            return false;
        sealed->sum = sums[i].sum;
        sealed->summed = true;
    }
    return true;
}

/* All ones is a NaN in every real type, and one that no arithmetic gives. */
static unsigned char poison_byte(const struct workspace *workspace, enum scalar_type type) {
    if (scalar_is_real(type))
        return 0xff;
    return workspace->second_poison ? 0x5a : 0xa5;
}

bool workspace_reset(const struct workspace *workspace, const struct plan *plan, bool poison,
                     struct error *err) {
    const struct platform *platform = workspace->platform;
    bool ok = true;
    for (size_t i = 0; ok && i < workspace->count; i++) {
        const struct plan_buffer *buffer = &plan->buffers[i];
        device_address data = workspace->buffers[i];
        if (workspace->slots[i].owns_original)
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
    AUTO_FREE char *wanted = guard_content(buffer, index);
    AUTO_FREE char *found = xmalloc(GUARD_BYTES);
    if (!workspace->platform->download(found, workspace->slots[index].guards[after].address,
                                       GUARD_BYTES, err))
        return false;
    size_t distance = 0;
    for (; distance + 1 < GUARD_BYTES; distance++) {
        size_t at = after ? distance : GUARD_BYTES - 1 - distance;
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
        if (part == 2 && workspace->slots[index].owns_original)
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
    };
    memset(&how.poison, poison_byte(workspace, type), how.bytes);
    return how;
}
