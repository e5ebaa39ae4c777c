/* Reading the flat XML of listings, through Expat. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Called as each element closes, with its name and its parent's, both without a namespace, and the
 * text since the last tag. */
typedef void xml_visitor(void *context, const char *parent, const char *name, const char *text);

/* Refuses a document that is malformed, that declares a DTD, or whose root is not `root`. */
MUST_USE bool xml_walk(const struct buf *document, const char *root, xml_visitor *visit,
                       void *context, struct error *err);
