#include "cache/remote/xml.h"

#include "base/text.h"

#include <expat.h>
#include <stdio.h>
#include <string.h>

enum { MAX_DEPTH = 32, NAME_BYTES = 64 };

struct xml_walker {
    XML_Parser parser;
    const char *root;
    xml_visitor *visit;
    void *context;
    char open[MAX_DEPTH + 1][NAME_BYTES]; /* the first is the root's parent */
    size_t depth;
    struct buf text;
    bool refused;
};

static void refuse(struct xml_walker *walk) {
    walk->refused = true;
    XML_StopParser(walk->parser, XML_FALSE);
}

static void open_element(void *context, const char *name, const char **attributes) {
    struct xml_walker *walk = context;
    const char *colon = strrchr(name, ':'), *local = colon ? colon + 1 : name;
    (void)attributes;
    buf_truncate(&walk->text, 0);
    if (walk->depth == MAX_DEPTH || (!walk->depth && !text_equal(local, walk->root)))
        refuse(walk);
    else
        snprintf(walk->open[++walk->depth], NAME_BYTES, "%s", local);
}

static void close_element(void *context, const char *name) {
    struct xml_walker *walk = context;
    (void)name;
    if (walk->refused)
        return;
    walk->depth--;
    walk->visit(walk->context, walk->open[walk->depth], walk->open[walk->depth + 1],
                buf_text(&walk->text));
    buf_truncate(&walk->text, 0);
}

static void add_text(void *context, const char *text, int length) {
    struct xml_walker *walk = context;
    buf_append(&walk->text, text, length);
}

/* A DTD could define entities that expand without end. */
static void open_doctype(void *context, const char *name, const char *system, const char *public,
                         int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    refuse(context);
}

bool xml_walk(const struct buf *document, const char *root, xml_visitor *visit, void *context,
              struct error *err) {
    struct xml_walker walk = {XML_ParserCreate(NULL), root, visit, context};
    XML_SetUserData(walk.parser, &walk);
    XML_SetElementHandler(walk.parser, open_element, close_element);
    XML_SetCharacterDataHandler(walk.parser, add_text);
    XML_SetStartDoctypeDeclHandler(walk.parser, open_doctype);
    bool parsed =
        XML_Parse(walk.parser, buf_text(document), (int)document->length, true) == XML_STATUS_OK;
    XML_ParserFree(walk.parser);
    buf_release(&walk.text);
    return parsed || error_set(err, ERROR_HOST, "its answer is not the XML of a '%s'", root);
}
