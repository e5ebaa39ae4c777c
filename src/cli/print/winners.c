#include "cli/print/winners.h"

#include "base/text.h"
#include "cache/history/assurance.h"
#include "cache/history/history.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "model/problem/objective.h"
#include "model/problem/unfilled.h"

#include <math.h>

static void add_time(struct table *table, const json_t *event) {
    double time_ms = json_get_real(event, "time_ms", NAN);
    double error_percent = 100 * json_get_real(event, "error_ms", NAN) / time_ms;
    if (!isfinite(time_ms))
        table_cell(table, "%s", "");
    else if (!isfinite(error_percent))
        table_cell(table, "%s", text_of_ms(time_ms).text);
    else
        table_cell(table, "%s ±%.*f%%", text_of_ms(time_ms).text, error_percent < 0.1 ? 2 : 1,
                   error_percent);
}

static void add_speedup(struct table *table, const json_t *event) {
    double ratio = json_get_real(event, "default_ms", NAN) / json_get_real(event, "time_ms", NAN);
    if (isfinite(ratio))
        table_cell(table, "%.2fx", ratio);
    else
        table_cell(table, "%s", "");
}

/* The winner's figure, and how many times better than the default's it is, where that is known. */
static void add_objective(struct table *table, const json_t *event) {
    const char *objective = json_get_text(event, "objective", "time");
    struct figures own = figures_from_json(event);
    struct figures of_default = figures_from_json(json_object_get(event, "default_figures"));
    AUTO_BUF struct buf text = {0};
    double gain = 0;
    if (text_equal(objective, "p99")) {
        buf_printf(&text, "p99 %s", text_of_ms(own.p99_ms).text);
        gain = of_default.p99_ms / own.p99_ms;
    } else if (text_equal(objective, "energy")) {
        bool small = own.energy_j < 1;
        buf_printf(&text, "%.4g %s", own.energy_j * (small ? 1e3 : 1), small ? "mJ" : "J");
        gain = of_default.energy_j / own.energy_j;
    } else if (text_equal(objective, "throughput")) {
        buf_printf(&text, own.throughput < 100 ? "%.3g/s on %d streams" : "%.0f/s on %d streams",
                   own.throughput, own.streams);
        gain = of_default.throughput > 0 ? own.throughput / of_default.throughput : 0;
    } else if (!text_equal(objective, "time")) {
        buf_puts(&text, objective);
    }
    if (gain > 0 && isfinite(gain))
        buf_printf(&text, " (%.2fx)", gain);
    table_cell(table, "%s", buf_text(&text));
}

static void add_metrics(struct table *table, json_t *metrics) {
    AUTO_BUF struct buf text = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (metrics, name, value) {
        double number = json_number_value(value);
        if (json_is_number(value))
            buf_printf(&text, fabs(number) >= 1e3 && fabs(number) < 1e9 ? "%s%s=%.0f" : "%s%s=%.4g",
                       text.length ? " " : "", name, number);
    }
    table_cell(table, "%s", buf_text(&text));
}

static const char *origin_of(const json_t *event) {
    if (json_get_bool(event, "provisional"))
        return json_object_get(event, "nearest") ? "nearest, provisional" : "provisional";
    if (json_object_get(event, "nearest"))
        return "nearest";
    if (json_get_bool(event, "disturbed"))
        return "disturbed";
    return json_get_bool(event, "cached") ? "cached" : "";
}

/* The toolchain is shown only where it tells two rows apart. */
static bool mixes_toolchains(const json_t *events) {
    AUTO_FREE char *first = best_event_toolchain(json_array_get(events, 0));
    for (size_t i = 1; i < json_array_size(events); i++) {
        AUTO_FREE char *other = best_event_toolchain(json_array_get(events, i));
        if (!text_equal(first, other))
            return true;
    }
    return false;
}

static void add_winner(struct table *table, const json_t *event, bool with_toolchain) {
    table_cell(table, "%s", json_get_text(event, "device", ""));
    AUTO_FREE char *toolchain = best_event_toolchain(event);
    table_cell(table, "%s", with_toolchain ? toolchain : "");
    table_cell(table, "%s", json_get_text(event, "kernel", ""));
    table_assignments(table, json_object_get(event, "shape"));
    add_time(table, event);
    add_speedup(table, event);
    add_objective(table, event);
    add_metrics(table, json_object_get(event, "metrics"));
    AUTO_FREE char *verified = assurance_verified(event), *audit = assurance_audit(event);
    AUTO_FREE char *deviation = assurance_deviation(event);
    table_cell(table, "%s", verified);
    table_cell(table, "%s", deviation);
    table_cell(table, "%s", audit);
    table_cell(table, "%s", origin_of(event));
    table_assignments(table, json_object_get(event, "config"));
}

/* Under a winner, a row for the best of each variant that lost. */
static void add_other_variants(struct table *table, const json_t *event) {
    const char *won = json_get_text(json_object_get(event, "config"), "variant", ""), *name = NULL;
    json_t *best = NULL;
    json_object_foreach (json_object_get(event, "variants"), name, best) {
        if (text_equal(name, won))
            continue;
        table_blanks(table, 4);
        add_time(table, best);
        table_blanks(table, 6);
        table_cell(table, "other variant");
        table_assignments(table, json_object_get(best, "config"));
    }
}

/* A kernel's shapes tend to share them, so each is said once. */
static void print_caveats(const json_t *events) {
    AUTO_MAP struct map said = {0};
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        AUTO_FREE char *doubt = assurance_doubt(event);
        AUTO_FREE char *unfilled =
            unfilled_notice(json_get_text(event, "kernel", ""), json_object_get(event, "unfilled"));
        if (doubt && map_add_text(&said, doubt))
            output_warning("%s", doubt);
        if (unfilled && map_add_text(&said, unfilled))
            output_progress("%s", unfilled);
    }
}

void winners_print(const json_t *events) {
    AUTO_TABLE struct table table =
        table_of("DEVICE|TOOLCHAIN|KERNEL|SHAPE|TIME|SPEED-UP|OBJECTIVE|METRICS|VERIFIED|DEVIATION|"
                 "AUDIT|NOTE|CONFIG",
                 "llllrrlllllll");
    bool with_toolchain = mixes_toolchains(events);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        output_event(json_share(event));
        add_winner(&table, event, with_toolchain);
        add_other_variants(&table, event);
    }
    table_print(&table);
    print_caveats(events);
}

void winners_print_warnings(struct cache *cache) {
    for (char *warning; cache && (warning = cache_take_warning(cache)); free(warning))
        output_warning("%s", warning);
}
