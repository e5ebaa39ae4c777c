#include "export/report/report.h"

#include "base/embed.h"
#include "base/text.h"
#include "cache/store/layout.h"
#include "export/report/search_data.h"

#include <openssl/evp.h>
#include <string.h>

EMBED_FILE(report_markup, "src/export/report/page/page.html");
EMBED_FILE(report_style, "src/export/report/page/style.css");
EMBED_FILE(report_basics, "src/export/report/page/basics.js");
EMBED_FILE(report_search, "src/export/report/page/search.js");
EMBED_FILE(report_table, "src/export/report/page/table.js");
EMBED_FILE(report_charts, "src/export/report/page/charts.js");
EMBED_FILE(report_sections, "src/export/report/page/sections.js");

/* A browser's strings end at about 512 MiB. */
enum { MAX_DATA_BYTES = 256 << 20 };

struct collection {
    const char *kernel;             /* only this one; NULL for all */
    const struct strings *problems; /* likewise */
    struct buf searches;
};

/* Without a '<', no text can close the element that holds it. */
static void append_for_script(struct buf *into, const json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));
    for (const char *at = text; *at;) {
        size_t plain = strcspn(at, "<");
        buf_append(into, at, plain);
        buf_puts(into, at[plain] ? "\\u003c" : "");
        at += plain + (at[plain] != '\0');
    }
}

static bool collect_search(void *context, const struct catalog_item *item, struct error *err) {
    struct collection *collection = context;
    AUTO_JSON json_t *data = NULL;
    if (collection->kernel && !text_equal(collection->kernel, item->kernel))
        return true;
    if (collection->problems &&
        !strings_contain(collection->problems, folder_part(item->folder, PART_PROBLEM).text))
        return true;
    if (!search_data_make(item, &data, err))
        return false;
    if (!json_array_size(json_object_get(data, "status")) &&
        json_is_null(json_object_get(data, "best")))
        return true;
    buf_puts(&collection->searches, collection->searches.length ? ",\n" : "");
    append_for_script(&collection->searches, data);
    if (collection->searches.length <= MAX_DATA_BYTES)
        return true;
    error_set(err, ERROR_USAGE, "the report would pass the limit of %s",
              text_of_bytes(MAX_DATA_BYTES).text);
    return error_hint(err, "narrow it with FILE, --kernel or --device");
}

static bool collect_all(struct cache *cache, const struct selection_request *request,
                        struct collection *collection, struct error *err) {
    if (request->spec.shapes.count || request->spec.params.count || request->spec.spec_path) {
        error_set(err, ERROR_USAGE, "--shape, --param and --spec apply to a kernel's file");
        return error_hint(err, "name the file: `tunectl report FILE`");
    }
    collection->kernel = request->spec.kernel;
    struct catalog_query query = {NULL, request->device, request->toolchain, request->tag};
    return catalog_visit(cache, &query, collect_search, collection, err);
}

static bool collect_file(struct cache *cache, const struct selection_request *request,
                         struct collection *collection, struct export *into, struct error *err) {
    AUTO_SPECS struct spec_list specs = {0};
    if (!spec_load(&request->spec, &specs, err))
        return false;
    export_note_sources(into, &request->spec, &specs);
    for (size_t i = 0; i < specs.count; i++) {
        struct catalog_query query = {specs.items[i].problem, request->device, request->toolchain,
                                      request->tag, .only_spec_shapes = request->spec.shapes.count};
        if (!catalog_visit(cache, &query, collect_search, collection, err))
            return false;
    }
    return true;
}

/* As a Content-Security-Policy names an element's text. */
static char *policy_hash(const char *text) {
    unsigned char digest[EVP_MAX_MD_SIZE], base64[2 * EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_Digest(text, strlen(text), digest, &length, EVP_sha256(), NULL);
    EVP_EncodeBlock(base64, digest, (int)length);
    return xprintf("sha256-%s", base64);
}

static void append_page(struct buf *into, const char *searches) {
    AUTO_FREE char *script = xprintf("%s%s%s%s%s", report_basics, report_search, report_table,
                                     report_charts, report_sections);
    AUTO_FREE char *script_hash = policy_hash(script), *style_hash = policy_hash(report_style);
    const char *const slots[][2] = {
        {"{{style_hash}}", style_hash}, {"{{script_hash}}", script_hash},
        {"{{style}}", report_style},    {"{{version}}", TUNECTL_VERSION},
        {"{{searches}}", searches},     {"{{script}}", script},
    };
    for (const char *at = report_markup; *at;) {
        size_t slot = 0;
        while (slot < ARRAY_LEN(slots) && !text_starts(at, slots[slot][0]))
            slot++;
        if (slot == ARRAY_LEN(slots)) {
            buf_putc(into, *at++);
            continue;
        }
        buf_puts(into, slots[slot][1]);
        at += strlen(slots[slot][0]);
    }
}

bool report_make(struct cache *cache, const struct selection_request *request,
                 const struct strings *problems, struct export *into, struct error *err) {
    const char *path = request->spec.path;
    struct collection collection = {.problems = problems};
    bool read = path ? collect_file(cache, request, &collection, into, err)
                     : collect_all(cache, request, &collection, err);
    AUTO_BUF struct buf searches = collection.searches;
    if (!read)
        return false;
    if (!searches.length) {
        error_set(err, ERROR_MISSING, "the cache at '%s' has nothing to report", cache_dir(cache));
        return error_hint(err, "`tunectl cache ls` lists what it holds, and `tunectl run %s` tunes",
                          path ? path : "FILE");
    }
    append_page(export_add_file(into, NULL), searches.data);
    return true;
}
