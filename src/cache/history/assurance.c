#include "cache/history/assurance.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

bool assurance_lacks_audit(const json_t *event) {
    return text_is_any(json_get_text(event, "verified", ""), "reference default") &&
           !json_object_get(event, "audit");
}

char *assurance_verified(const json_t *event) {
    const char *verified = json_get_text(event, "verified", "");
    if (text_equal(verified, "disputed"))
        return xstrdup("no (disputed)");
    if (!text_is_any(verified, "reference default off"))
        return xstrdup("no");
    return xprintf("%s%s", verified, assurance_lacks_audit(event) ? ", not audited" : "");
}

static void append_names(struct buf *into, const char *verb, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (i)
            buf_puts(into, ", ");
        else
            buf_printf(into, "%s%s ", into->length ? "; " : "", verb);
        for (const char *at = json_string_value(json_array_get(names, i)); at && *at; at++)
            buf_putc(into, (char)(text_is_word_char(*at) || strchr(".[]", *at) ? *at : '_'));
    }
}

char *assurance_audit(const json_t *event) {
    struct buf text = {0};
    append_names(&text, "passed", json_object_get(event, "audit"));
    append_names(&text, "waived", json_object_get(event, "waived"));
    append_names(&text, "did not judge", json_object_get(event, "unchecked"));
    if (json_get_bool(event, "own_shape_only"))
        buf_printf(&text, "%sfailed nearby, so for this shape only", text.length ? "; " : "");
    return buf_take(&text);
}

char *assurance_deviation(const json_t *event) {
    double deviation = json_get_real(event, "deviation", NAN);
    return isnan(deviation) ? xstrdup("")
           : deviation == 0 ? xstrdup("0")
                            : xprintf("%.0e", deviation);
}

char *assurance_doubt(const json_t *event) {
    const char *kernel = json_get_text(event, "kernel", "");
    if (json_get_text(event, "remedy", NULL))
        return xprintf(
            "'%s' has no verified winner: a faster config was refused, and may be right; "
            "if it is, use `%s`",
            kernel, json_get_text(event, "remedy", ""));
    if (!json_get_bool(event, "unsettled") &&
        !text_equal(json_get_text(event, "verified", ""), "disputed"))
        return NULL;
    return xprintf("'%s' is not verified: its configs disagree, and nothing shows which are right; "
                   "give it a reference, or trust the default, under `verify`",
                   kernel);
}

static bool is_withdrawn(const json_t *event, const json_t *withdrawal) {
    static const char *const keys[] = {"device", "kernel", "shape", "config"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!json_equal(json_object_get(event, keys[i]), json_object_get(withdrawal, keys[i])))
            return false;
    return true;
}

void assurance_drop_withdrawn(json_t *events, const json_t *withdrawal) {
    for (size_t i = json_array_size(events); i-- > 0;)
        if (is_withdrawn(json_array_get(events, i), withdrawal))
            json_array_remove(events, i);
}

void assurance_for_stand_in(json_t *event) {
    static const char *const keys[] = {"audit", "waived", "deviation", "unchecked",
                                       "own_shape_only"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_del(event, keys[i]);
    if (!text_is_any(json_get_text(event, "verified", ""), "off disputed"))
        json_set_text(event, "verified", "no");
}
