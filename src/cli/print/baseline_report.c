#include "cli/print/baseline_report.h"

#include "base/text.h"
#include "cli/print/output.h"
#include "model/problem/problem.h"

#include <math.h>

static char *comparison_of(const json_t *event) {
    return xprintf("takes %s ±%.1f%%, and took %s: %+.1f%%%s",
                   text_of_ms(json_get_real(event, "time_ms", NAN)).text,
                   100 * json_get_real(event, "error_ms", 0) / json_get_real(event, "time_ms", 1),
                   text_of_ms(json_get_real(event, "baseline_ms", NAN)).text,
                   100 * json_get_real(event, "change", NAN),
                   json_get_bool(event, "disturbed") ? ", timed beside other work" : "");
}

static void explain_undecided(const json_t *event, const char *who, struct error *err) {
    AUTO_FREE char *comparison = comparison_of(event);
    double baseline_error =
        json_get_real(event, "baseline_error_ms", 0) / json_get_real(event, "baseline_ms", 1);
    error_format(err, ERROR_KERNEL,
                 "%s may be slower by more than %g%%, but noise leaves that undecided: it %s (%lld "
                 "samples today; the baseline's error bar is ±%.1f%%)",
                 who, 100 * json_get_real(event, "fail_slower", 0), comparison,
                 (long long)json_get_int(event, "samples", 0), 100 * baseline_error);
    if (text_equal(json_get_text(event, "noise", ""), "baseline"))
        error_format_hint(err, "the baseline is the noisy one: on a quiet machine, `tunectl run "
                               "--retune` the kernel as it was, and export it again");
    else
        error_format_hint(err, "run this again on a quieter machine, or raise --fail-slower");
}

static void explain(const json_t *event, const char *status, const char *who, struct error *err) {
    const char *renew = "if that is meant, export the baseline again";
    const char *message = json_get_text(event, "message", "");
    if (text_equal(status, "slower")) {
        AUTO_FREE char *comparison = comparison_of(event);
        error_format(err, ERROR_KERNEL, "%s is slower by more than %g%%: it %s", who,
                     100 * json_get_real(event, "fail_slower", 0), comparison);
        error_format_hint(err, "%s", renew);
    } else if (text_equal(status, "undecided")) {
        explain_undecided(event, who, err);
    } else if (text_equal(status, "changed")) {
        error_format(err, ERROR_KERNEL, "%s gives another answer than it did: %s", who, message);
        error_format_hint(err, "%s; if only rounding differs, set rtol and atol under `verify`",
                          renew);
    } else if (text_equal(status, "incomparable")) {
        error_format(err, ERROR_KERNEL, "%s cannot be held to its earlier answer: %s", who,
                     message);
        error_format_hint(err, "check today's answer and export the baseline again, or give a "
                               "reference under `verify`");
    } else if (text_equal(status, "failed")) {
        error_format(err, ERROR_KERNEL, "%s now gives %s: %s", who,
                     json_get_text(event, "trial_status", ""), message);
        error_format_hint(err, "mend the kernel, or ship today's winner and export it");
    } else if (text_equal(status, "not_in_space")) {
        error_format(err, ERROR_KERNEL, "%s is not among today's `params` and `require`", who);
        error_format_hint(err, "%s", renew);
    } else {
        error_format(err, ERROR_KERNEL, "%s could not be timed", who);
        error_format_hint(err, "mend what failed, and run this again");
    }
}

void baseline_report_print(const json_t *event, const char *subject) {
    const char *status = json_get_text(event, "status", "");
    AUTO_BUF struct buf who = {0};
    buf_printf(&who, "%s: the baseline's winner%s", subject,
               json_object_size(json_object_get(event, "config")) ? " " : "");
    assignments_format(&who, json_object_get(event, "config"));
    struct error err;
    if (text_equal(status, "missing")) {
        error_format(&err, ERROR_KERNEL, "%s: not in the baseline, so not compared: %s", subject,
                     json_get_text(event, "message", ""));
        error_format_hint(&err, "export the baseline again, add one for it with another "
                                "--baseline, or tune it in a run without a gate");
        output_error(&err);
    } else if (text_equal(status, "ok")) {
        AUTO_FREE char *comparison = comparison_of(event);
        output_progress("%s holds: it %s", buf_text(&who), comparison);
    } else {
        explain(event, status, buf_text(&who), &err);
        output_error(&err);
    }
}
