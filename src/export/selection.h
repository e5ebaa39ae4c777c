/* The winners that a file, a device and shapes select from the cache. */
#pragma once

#include "cache/catalog/catalog.h"
#include "spec/spec.h"

struct selection_request {
    struct spec_request spec;
    const char *device, *toolchain, *tag; /* as in struct catalog_query */
    bool nearest;                         /* a tuned shape or device stands in for another */
    bool only_shown;                      /* no shape will become code, so any token is safe */
    bool for_any_shape;                   /* its reader looks up shapes by itself, as in a header */
};

struct pick {
    const struct spec *spec;
    const struct ranked_winner *ranked;
    const json_t *shape; /* the winner's own, unless it stands in for this one */
    bool other_device;   /* it stands in for the device that was asked for */
};

struct selection {
    struct spec_list specs;
    struct selected_kernel {
        struct ranked_winners winners;
        struct unfit_configs unfit; /* only under `nearest` or `for_any_shape` */
        bool other_device;
        struct strings missing; /* the spec's shapes that no device has a winner for */
    } * kernels;                /* one for each spec */
    /* By kernel and device: the spec's shapes, then without --shape any others that were tuned. */
    struct pick *picks;
    size_t count;
};

#define AUTO_SELECTION __attribute__((cleanup(selection_release)))

/* Succeeds also where nothing is found. */
MUST_USE bool selection_make(struct cache *cache, const struct selection_request *request,
                             struct selection *into, struct strings *notices, struct error *err);
/* ERROR_MISSING if there is no pick, or none for a shape that was asked for by name. `notices`
 * then lists what is tuned. */
MUST_USE bool selection_check(struct cache *cache, const struct selection_request *request,
                              const struct selection *selection, struct strings *notices,
                              struct error *err);
/* For an answer that leaves the cache, whose reader cannot tell a finished set of winners from an
 * unfinished one. ERROR_MISSING if a pick is provisional, or if a device that has a pick lacks one
 * for a shape that a spec lists and `require` allows there. A provisional winner of a shape that
 * nobody asked for is only taken out, with a notice. Fails as selection_check() does if there is no
 * pick. */
MUST_USE bool selection_need_final(struct cache *cache, const struct selection_request *request,
                                   struct selection *selection, struct strings *notices,
                                   struct error *err);
/* ERROR_USAGE unless there is just one pick. `format` names what cannot hold more. */
MUST_USE bool selection_need_one(const struct selection *selection, const char *format,
                                 struct strings *notices, struct error *err);
void selection_release(struct selection *selection);

/* Its `best` event, which vouches for no shape or device but the one that was tuned. */
json_t *pick_event(const struct pick *pick);
/* Warns of picks that are disputed, and gives notice of those that were not audited. */
void selection_note_doubts(const struct selection *selection, struct strings *warnings,
                           struct strings *notices);
struct point pick_point(const struct pick *pick);
char *assignments_text(const json_t *object); /* "M=1 N=2"; the caller frees it */
