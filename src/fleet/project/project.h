/* The cached problems that belong to the project at hand. One cache serves all of a user's
 * projects, and a push or a report must not take the others along (docs/remote-cache.md).
 *
 * A project starts empty, and each project_add_*() takes more of the cache's problems into it. */
#pragma once

#include "cache/store/cache.h"
#include "spec/spec.h"

struct project;

/* Only problems with records under `tag` count; NULL is any tag. */
MUST_USE bool project_new(const struct cache *cache, const char *tag, struct project **out,
                          struct error *err);
void project_free(struct project *project);
DEFINE_SCOPED(project);

/* A kernel as it is today, or the kernels that a program defines or has called. */
void project_add_spec(struct project *project, const struct spec *spec);
void project_add_job(struct project *project, const char *id);
/* Every version of the kernels in these files and folders. Without any: in the git checkout that
 * holds `folder`, or else in that folder. ERROR_MISSING, with `remedy` as its hint, if the cache
 * holds only other projects' problems. */
MUST_USE bool project_add_paths(struct project *project, const struct strings *paths,
                                const char *folder, const char *remedy, struct error *err);

const struct strings *project_problems(const struct project *project); /* by name_of_problem() */
size_t project_count_left_out(const struct project *project);
