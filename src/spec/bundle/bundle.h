/* The files that travel with a spec. bundle_new() finds the sources and headers and rewrites the
 * document's paths for the host's tree; once the document is a problem, bundle_finish() adds the
 * data files, whose names may depend on its shapes. */
#pragma once

#include "spec/bundle/sources.h"
#include "spec/origins.h"

struct bundle;
MUST_USE bool bundle_new(const char *source_path, const struct strings *allow_paths,
                         json_t *document, const struct origins *origins, struct bundle **out,
                         struct error *err);
/* Sets the document's "files" and "external", and fills the object `local_paths`. */
MUST_USE bool bundle_finish(struct bundle *bundle, const struct problem *problem,
                            json_t *local_paths, struct error *err);
void bundle_free(struct bundle *bundle);
DEFINE_SCOPED(bundle);

const struct sources *bundle_sources(const struct bundle *bundle);
/* The indexes of the sources that are tuned: all but a reference's. The kernel's file is first. */
const size_t *bundle_tuned(const struct bundle *bundle, size_t *count);
