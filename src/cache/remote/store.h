/* A place that holds a cache's files. Paths are from its root, and those of folders end in '/'.
 * Each call takes a batch, which a store may work on in parallel. */
#pragma once

#include "cache/remote/http.h"

enum { MAX_STORED_FILES = 2000000 };

struct stored {
    char *path;
    int64_t size_bytes; /* -1 if the store does not say */
};

struct stored_list {
    struct stored *items;
    size_t count;
};

#define AUTO_STORED __attribute__((cleanup(stored_list_release)))

/* Adds `name` within `dir`. Fails at MAX_STORED_FILES. */
MUST_USE bool stored_list_add(struct stored_list *list, const char *dir, const char *name,
                              int64_t size_bytes, struct error *err);
void stored_list_release(struct stored_list *list);

struct store_receiver {
    /* Gets a file, or the `trouble` with this one file. Failing ends the batch. */
    bool (*take)(void *context, const char *path, const struct buf *bytes, const char *trouble,
                 struct error *err);
    void *context;
};

struct store_sender {
    bool (*give)(void *context, const char *path, struct buf *into); /* false leaves it out */
    void (*stored)(void *context, size_t bytes);
    void *context;
};

struct store;

struct store_ops {
    /* Adds what lies in each folder, with names as the other side gave them: check them. A missing
     * folder is empty. With `deep`, it may give all the files below instead. */
    bool (*list)(struct store *store, const struct strings *dirs, bool deep,
                 struct stored_list *into, struct error *err);
    bool (*get)(struct store *store, const struct strings *paths,
                const struct store_receiver *receiver, struct error *err);
    /* Makes folders as needed. No reader may ever see half a file. */
    bool (*put)(struct store *store, const struct strings *paths, const struct store_sender *sender,
                struct error *err);
    void (*release)(struct store *store); /* of what its kind adds; may be NULL */
};

/* The first member of each kind's own struct. */
struct store {
    const struct store_ops *ops;
    char *label; /* where it is, without secrets */
    bool exposes_secret;
};

void store_free(struct store *store);
DEFINE_SCOPED(store);

char *store_too_large(void); /* the trouble with a file above the limit */

struct store *store_folder_new(const char *dir);

/* Files on their way into a folder. Each appears whole, and all survive a power cut once the batch
 * has ended: one sync for many files is far quicker than one each. */
struct folder_batch {
    const char *dir;
    size_t written;
};
MUST_USE bool folder_batch_write(struct folder_batch *batch, const char *path,
                                 const struct buf *bytes, struct error *err);
MUST_USE bool folder_batch_end(const struct folder_batch *batch, struct error *err);

/* Neither reaches anything yet. The caller gives the store its label. */
MUST_USE bool store_dav_new(const char *url, enum patience patience, struct store **out,
                            struct error *err);
MUST_USE bool store_s3_new(const char *url, enum patience patience, struct store **out,
                           struct error *err);
