#include "cli/gate_report.h"

#include "cli/output.h"
#include "common/problem.h"
#include "common/text.h"

#include <math.h>

static char *comparison_of(const json_t *event) {
    return xprintf("takes %s ±%.1f%%, and took %s: %+.1f%%%s",
                   text_of_ms(json_get_real(event, "time_ms", NAN)).text,
                   100 * json_get_real(event, "error_ms", 0) / json_get_real(event, "time_ms", 1),
                   text_of_ms(json_get_real(event, "baseline_ms", NAN)).text,
                   100 * json_get_real(event, "change", NAN),
                   json_get_bool(event, "disturbed") ? ", timed beside other work" : "");
}

static void explain(const json_t *event, const char *status, const char *who, struct error *err) {
    const char *renew = "if that is meant, export the baseline again";
    if (text_equal(status, "slower")) {
        AUTO_FREE char *comparison = comparison_of(event);
        error_format(err, ERROR_KERNEL, "%s is slower by more than %g%%: it %s", who,
                     100 * json_get_real(event, "fail_slower", 0), comparison);
        error_format_hint(err, "%s", renew);
    } else if (text_equal(status, "failed")) {
        error_format(err, ERROR_KERNEL, "%s now gives %s: %s", who,
                     json_get_text(event, "trial_status", ""), json_get_text(event, "message", ""));
        error_format_hint(err, "mend the kernel, or ship today's winner and export it");
    } else if (text_equal(status, "not_in_space")) {
        error_format(err, ERROR_KERNEL, "%s is not among today's `params` and `require`", who);
        error_format_hint(err, "%s", renew);
    } else {
        error_format(err, ERROR_KERNEL, "%s could not be timed", who);
        error_format_hint(err, "mend what failed, and run this again");
    }
}

void gate_report_print(const json_t *event, const char *subject) {
    const char *status = json_get_text(event, "status", "");
    AUTO_BUF struct buf who = {0};
    buf_printf(&who, "%s: the baseline's winner%s", subject,
               json_object_size(json_object_get(event, "config")) ? " " : "");
    assignments_format(&who, json_object_get(event, "config"));
    if (text_equal(status, "missing")) {
        output_progress("%s: not in the baseline, so not compared", subject);
    } else if (text_equal(status, "ok")) {
        AUTO_FREE char *comparison = comparison_of(event);
        output_progress("%s holds: it %s", buf_text(&who), comparison);
    } else {
        struct error err;
        explain(event, status, buf_text(&who), &err);
        output_error(&err);
    }
}
