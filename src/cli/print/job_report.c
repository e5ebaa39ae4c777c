#include "cli/print/job_report.h"

#include "base/json_fields.h"
#include "base/text.h"
#include "cache/history/assurance.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "cli/print/winners.h"
#include "export/selection.h"
#include "protocol/event.h"
#include "protocol/trial.h"

#include <math.h>
#include <string.h>

enum { MAX_EXAMPLE_BYTES = 200 };

static char *subject_of(const json_t *event) {
    struct buf subject = {0};
    buf_printf(&subject, "%s ", json_get_text(event, "kernel", ""));
    assignments_format(&subject, json_object_get(event, "shape"));
    buf_printf(&subject, "%son %s", json_object_size(json_object_get(event, "shape")) ? " " : "",
               json_get_text(event, "device", ""));
    return buf_take(&subject);
}

static void keep(json_t **list, json_t *event) {
    if (!*list)
        *list = json_array();
    json_array_append(*list, event);
}

static void print_error(const json_t *event, const char *subject) {
    struct error err;
    json_get_error(event, &err);
    if (subject)
        error_wrap(&err, "%s", subject);
    output_error(&err);
}

static void print_note(struct job_report *report, const json_t *event) {
    enum note_level level =
        name_index(note_level_names, json_get_text(event, "level", ""), NOTE_DETAIL);
    const char *host = json_get_text(event, "host", NULL);
    const char *message = json_get_text(event, "message", "");
    AUTO_FREE char *text = host ? xprintf("%s: %s", host, message) : xstrdup(message);
    if (level == NOTE_WARNING && map_add_text(&report->said, text))
        output_warning("%s", text);
    else if (level == NOTE_NOTICE && map_add_text(&report->said, message))
        output_progress("%s", text);
    else
        output_detail("%s", text);
}

static void print_wait(struct job_report *report, const json_t *event) {
    AUTO_FREE char *text = xprintf("%s: waiting for %s", json_get_text(event, "host", ""),
                                   json_get_text(event, "message", ""));
    if (map_add_text(&report->said, text))
        output_progress("%s", text);
}

static void keep_example(struct job_report *report, json_t *trial) {
    const char *status = json_get_text(trial, "status", "");
    if (trial_status_named(status) == TRIAL_OK)
        return;
    AUTO_FREE char *subject = subject_of(trial);
    AUTO_FREE char *key = xprintf("%s\n%s", subject, status);
    if (!report->examples)
        report->examples = json_object();
    if (!json_object_get(report->examples, key))
        json_object_set(report->examples, key, trial);
}

/* The line of a compiler's output that names the error, else the first. */
static char *gist_of(const char *message) {
    const char *line = strstr(message, "error");
    while (line && line > message && line[-1] != '\n')
        line--;
    line = line ? line : message;
    return xstrndup(line, MIN(strcspn(line, "\n"), MAX_EXAMPLE_BYTES));
}

static void print_failed_configs(struct job_report *report, json_t *search, const char *subject) {
    const char *status = NULL;
    json_t *count = NULL;
    json_object_foreach (json_object_get(search, "statuses"), status, count) {
        if (trial_status_named(status) == TRIAL_OK)
            continue;
        AUTO_FREE char *key = xprintf("%s\n%s", subject, status);
        const json_t *example = json_object_get(report->examples, key);
        AUTO_BUF struct buf text = {0};
        buf_printf(&text, "  %lld %s", (long long)json_integer_value(count), status);
        if (example) {
            buf_puts(&text, json_integer_value(count) > 1 ? ", such as " : ": ");
            assignments_format(&text, json_object_get(example, "config"));
            AUTO_FREE char *gist = gist_of(json_get_text(example, "message", ""));
            buf_printf(&text, ": %s", gist);
        }
        /* A config that fails is a result, but one that its host kept from running is not. */
        if (output_mode.quiet && text_equal(status, trial_status_name(TRIAL_HOST_FAULT)))
            output_warning("%s: %s", subject, text_trim(text.data));
        else
            output_progress("%s", buf_text(&text));
    }
}

static char *values_text(const json_t *values) {
    enum { MOST_NAMED = 8 };
    struct buf text = {0};
    size_t count = json_array_size(values);
    for (size_t i = 0; i < MIN(count, MOST_NAMED); i++) {
        struct value value;
        buf_puts(&text, !i ? "" : i + 1 < count ? ", " : " or ");
        if (value_from_json(json_array_get(values, i), &value))
            value_format(&text, value);
    }
    if (count > MOST_NAMED)
        buf_printf(&text, " or one of %zu more", count - MOST_NAMED);
    return buf_take(&text);
}

static void print_why_wrong(const json_t *search) {
    const json_t *split = json_object_get(search, "wrong_when");
    const json_t *right = json_object_get(split, "right"), *wrong = json_object_get(split, "wrong");
    const char *param = json_get_text(split, "param", ""),
               *remedy = json_get_text(search, "remedy", NULL);
    bool by_right = json_array_size(right) == 1 || json_array_size(right) < json_array_size(wrong);
    AUTO_FREE char *values = values_text(by_right ? right : wrong);
    AUTO_FREE char *advice =
        json_get_bool(split, "per")
            ? xprintf("; if it changes the answer, use `verify: {per: [%s]}`", param)
            : xstrdup("");
    if (split)
        output_progress("  every config with %s%s%s is wrong%s", param,
                        by_right ? " other than " : "=", values, advice);
    /* A search that failed for its sake has named it already. */
    if (remedy && !strstr(json_get_text(search, "hint", ""), remedy) &&
        !strstr(json_get_text(search, "message", ""), remedy))
        output_progress("  hint: some differ only in a way that may be right; if it is, use `%s`",
                        remedy);
}

static const char *why_it_ended(const json_t *search, enum search_end end) {
    static const char *const reasons[END_UNFINISHED + 1] = {
        [END_EXHAUSTED] = "every config was tried", [END_CONVERGED] = "the search converged",
        [END_TRIALS] = "--trials was reached",      [END_BUDGET] = "--budget was spent",
        [END_UNREACHED] = "--budget was spent",     [END_CANCELLED] = "cancelled",
    };
    return reasons[end] ? json_get_text(search, "message", reasons[end]) : "not finished";
}

/* Shapes tend to fail alike, so a cause is given once for a kernel. */
static void print_failed_search(struct job_report *report, const json_t *search,
                                const char *subject) {
    AUTO_FREE char *key = xprintf("%s\n%s", json_get_text(search, "kernel", ""),
                                  json_get_text(search, "message", ""));
    if (map_add_text(&report->said, key))
        print_error(search, subject);
    else
        output_failure(ERROR_KERNEL, "", "%s: failed in the same way", subject);
}

static void print_search(struct job_report *report, json_t *search) {
    AUTO_FREE char *subject = subject_of(search);
    enum search_end end = finish_from_json(search).end;
    if (end == END_FAILED) {
        print_failed_search(report, search, subject);
        print_why_wrong(search);
        return;
    }
    if (end == END_SKIPPED) {
        output_progress("%s: skipped: %s", subject, json_get_text(search, "message", ""));
        return;
    }
    if (end == END_UNREACHED) {
        keep(&report->unreached, search);
        if (!json_get_int(search, "evaluated", 0))
            return;
    }
    AUTO_BUF struct buf effort = {0};
    buf_printf(&effort, "%lld evaluated", (long long)json_get_int(search, "evaluated", 0));
    size_t hosts = json_array_size(json_object_get(search, "hosts"));
    if (hosts > 1)
        buf_printf(&effort, " on %zu hosts", hosts);
    if (json_get_int(search, "reused", 0))
        buf_printf(&effort, ", %lld cached", (long long)json_get_int(search, "reused", 0));
    output_progress("%s: %s; %s", subject, buf_text(&effort), why_it_ended(search, end));
    print_failed_configs(report, search, subject);
    print_why_wrong(search);
}

static char *comparison_of(const json_t *event) {
    return xprintf("takes %s ±%.1f%%, and took %s: %+.1f%%%s",
                   text_of_ms(json_get_real(event, "time_ms", NAN)).text,
                   100 * json_get_real(event, "error_ms", 0) / json_get_real(event, "time_ms", 1),
                   text_of_ms(json_get_real(event, "baseline_ms", NAN)).text,
                   100 * json_get_real(event, "change", NAN),
                   json_get_bool(event, "disturbed") ? ", timed beside other work" : "");
}

#define EXPORT_AGAIN "if that is meant, export the baseline again"

static void print_undecided(const json_t *event, const char *who, const char *comparison) {
    double baseline_error =
        json_get_real(event, "baseline_error_ms", 0) / json_get_real(event, "baseline_ms", 1);
    const char *hint = text_equal(json_get_text(event, "noise", ""), "baseline")
                           ? "the baseline is the noisy one: on a quiet machine, `tunectl run "
                             "--retune` the kernel as it was, and export it again"
                           : "run this again on a quieter machine, or raise --fail-slower";
    output_failure(
        ERROR_KERNEL, hint,
        "%s may be slower by more than %g%%, but noise leaves that undecided: it %s (%lld "
        "samples today; the baseline's error bar is ±%.1f%%)",
        who, 100 * json_get_real(event, "fail_slower", 0), comparison,
        (long long)json_get_int(event, "samples", 0), 100 * baseline_error);
}

/* One that fails the gate is shown even with -q. */
static void print_baseline(const json_t *event) {
    const char *status = json_get_text(event, "status", "");
    const char *message = json_get_text(event, "message", "");
    AUTO_FREE char *subject = subject_of(event), *comparison = comparison_of(event);
    AUTO_FREE char *config = assignments_text(json_object_get(event, "config"));
    AUTO_FREE char *who =
        xprintf("%s: the baseline's winner%s%s", subject, *config ? " " : "", config);
    if (text_equal(status, "ok"))
        output_progress("%s holds: it %s", who, comparison);
    else if (text_equal(status, "missing"))
        output_failure(ERROR_KERNEL,
                       "export the baseline again, add one for it with another --baseline, or tune "
                       "it in a run without a gate",
                       "%s: not in the baseline, so not compared: %s", subject, message);
    else if (text_equal(status, "slower"))
        output_failure(ERROR_KERNEL, EXPORT_AGAIN, "%s is slower by more than %g%%: it %s", who,
                       100 * json_get_real(event, "fail_slower", 0), comparison);
    else if (text_equal(status, "undecided"))
        print_undecided(event, who, comparison);
    else if (text_equal(status, "changed"))
        output_failure(ERROR_KERNEL,
                       EXPORT_AGAIN "; if only rounding differs, set rtol and atol under `verify`",
                       "%s gives another answer than it did: %s", who, message);
    else if (text_equal(status, "incomparable"))
        output_failure(ERROR_KERNEL,
                       "check today's answer and export the baseline again, or give a reference "
                       "under `verify`",
                       "%s cannot be held to its earlier answer: %s", who, message);
    else if (text_equal(status, "failed"))
        output_failure(ERROR_KERNEL, "mend the kernel, or ship today's winner and export it",
                       "%s now gives %s: %s", who, json_get_text(event, "trial_status", ""),
                       message);
    else if (text_equal(status, "not_in_space"))
        output_failure(ERROR_KERNEL, EXPORT_AGAIN, "%s is not among today's `params` and `require`",
                       who);
    else
        output_failure(ERROR_KERNEL, "mend what failed, and run this again",
                       "%s could not be timed", who);
}

static void print_profile(json_t *profile) {
    double wall_ms = json_get_real(profile, "wall_ms", 0);
    double workers = json_get_real(profile, "workers", 0);
    output_detail("%s: where the time went", json_get_text(profile, "host", ""));
    output_detail("  %-20s %9.0f ms", "connect", json_get_real(profile, "connect_ms", 0));
    output_detail("  %-20s %9.0f ms", "push and submit", json_get_real(profile, "push_ms", 0));
    output_detail("  %-20s %9.0f ms, with %.0f compilers %.0f%% busy", "on the host", wall_ms,
                  workers,
                  100 * json_get_real(profile, "compile_busy_ms", 0) / MAX(wall_ms * workers, 1));
    const char *phase = NULL;
    json_t *spent = NULL;
    json_object_foreach (json_object_get(profile, "phases"), phase, spent)
        output_detail("    %-18s %9.0f ms", phase, json_number_value(spent));
    output_detail("  %-20s %9.0f ms", "store and release", json_get_real(profile, "finish_ms", 0));
}

static void withdraw_winner(struct job_report *report, const json_t *event) {
    AUTO_FREE char *subject = subject_of(event);
    output_progress("%s: its winner is wrong now and then on another shape, so it races again",
                    subject);
    assurance_drop_withdrawn(report->winners, event);
}

void job_report_hear(void *context, json_t *event) {
    struct job_report *report = context;
    const char *name = json_get_text(event, "event", "");
    if (text_equal(name, "note")) {
        print_note(report, event);
        return;
    }
    if (!report->only_errors)
        output_event(json_share(event));
    if (text_equal(name, "trial"))
        keep_example(report, event);
    else if (text_equal(name, "best"))
        keep(&report->winners, event);
    else if (text_equal(name, "withdrawn"))
        withdraw_winner(report, event);
    else if (text_equal(name, "plan"))
        keep(&report->plans, event);
    else if (text_equal(name, "search"))
        print_search(report, event);
    else if (text_equal(name, "waiting") && !report->only_errors)
        print_wait(report, event);
    else if (text_equal(name, "baseline"))
        print_baseline(event);
    else if (text_equal(name, "profile"))
        print_profile(event);
    else if (text_equal(name, "host_error"))
        print_error(event, json_get_text(event, "host", ""));
    else if (text_equal(name, "spec_error"))
        print_error(event, NULL);
}

static void print_plans(const json_t *plans) {
    AUTO_TABLE struct table table =
        table_of("DEVICE|KERNEL|SHAPE|CONFIGS|CACHED|WOULD RUN ON", "lllrrl");
    for (size_t i = 0; i < json_array_size(plans); i++) {
        const json_t *plan = json_array_get(plans, i), *hosts = json_object_get(plan, "hosts");
        AUTO_BUF struct buf names = {0};
        for (size_t j = 0; j < json_array_size(hosts); j++)
            buf_printf(&names, "%s%s", j ? " " : "", json_string_value(json_array_get(hosts, j)));
        table_cell(&table, "%s", json_get_text(plan, "device", ""));
        table_cell(&table, "%s", json_get_text(plan, "kernel", ""));
        table_assignments(&table, json_object_get(plan, "shape"));
        if (json_object_get(plan, "configs"))
            table_cell(&table, "%.10g", json_get_real(plan, "configs", 0));
        else
            table_cell(&table, "?");
        table_cell(&table, "%lld", (long long)json_get_int(plan, "reused", 0));
        table_cell(&table, "%s", buf_text(&names));
    }
    table_print(&table);
}

static int compare_subjects(const void *a, const void *b) {
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int order = strcmp(json_get_text(first, "device", ""), json_get_text(second, "device", ""));
    AUTO_FREE char *left = subject_of(first), *right = subject_of(second);
    return order ? order : strverscmp(left, right);
}

/* Searches end in any order. */
static void print_winners_sorted(const json_t *winners) {
    size_t count = json_array_size(winners);
    AUTO_FREE json_t **order = xcalloc(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(winners, i);
    qsort(order, count, sizeof(json_t *), compare_subjects);
    AUTO_JSON json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, order[i]);
    winners_print(sorted);
}

/* There may be hundreds, so each kernel and device gets one line. */
static void print_unreached(const json_t *searches) {
    AUTO_JSON json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(searches); i++) {
        const json_t *search = json_array_get(searches, i);
        AUTO_FREE char *subject = xprintf("%s on %s", json_get_text(search, "kernel", ""),
                                          json_get_text(search, "device", ""));
        if (!json_object_get(groups, subject))
            json_object_set_new(groups, subject, json_array());
        json_array_append(json_object_get(groups, subject), json_object_get(search, "shape"));
    }
    const char *subject = NULL;
    json_t *shapes = NULL;
    json_object_foreach (groups, subject, shapes) {
        AUTO_BUF struct buf listed = {0};
        for (size_t i = 0; i < json_array_size(shapes); i++) {
            buf_puts(&listed, i ? "; " : "");
            assignments_format(&listed, json_array_get(shapes, i));
        }
        output_warning("not reached: %s%s%s", subject, listed.length ? " for " : "",
                       buf_text(&listed));
    }
    size_t count = json_array_size(searches);
    output_failure(ERROR_KERNEL, "run the same command again to carry on, or raise --budget",
                   "--budget was spent, and left %zu %s unfinished", count,
                   count == 1 ? "search" : "searches");
}

void job_report_print_tables(struct job_report *report) {
    bool shown = !output_mode.json && !report->only_errors;
    if (shown && report->winners)
        print_winners_sorted(report->winners);
    if (shown && report->plans)
        print_plans(report->plans);
    if (report->unreached)
        print_unreached(report->unreached);
}

void job_report_release(struct job_report *report) {
    json_decref(report->winners);
    json_decref(report->plans);
    json_decref(report->unreached);
    json_decref(report->examples);
    map_release(&report->said);
}
