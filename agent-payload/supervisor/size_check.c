#include "supervisor/size_check.h"

#include "base/text.h"

#include <math.h>

enum { MOST_CONFIGS = 64 };

struct size_check {
    struct call_record *record;
    struct order_context context;
    char *sizes;
    json_t *document;
    json_t
        *configs;   /* that were right on the first call: its reference, then from the fastest on */
    json_t *trials; /* on this call, by the config's digest */
    struct finish finish;
    enum { ASKED_NOTHING, ASKED_FEW, ASKED_ALL } asked;
};

static struct trial_record trial_of(const json_t *trials, const json_t *config) {
    const json_t *trial = json_object_get(trials, json_digest(config).hex);
    return trial ? trial_record_from_json(trial)
                 : (struct trial_record){.status = TRIAL_HOST_FAULT};
}

static void hear(void *listener, const struct event *event) {
    struct size_check *check = listener;
    if (event->kind == EVENT_TRIAL)
        json_set_shared(check->trials, json_digest(json_object_get(event->record, "config")).hex,
                        event->record);
    else if (event->kind == EVENT_FINISH)
        check->finish = event->finish;
}

static json_t *first_right_config(const struct call_record *record, const struct problem *first) {
    for (size_t i = 0; i < first->rows.count; i++) {
        struct config row = config_table_get(&first->rows, i);
        AUTO_JSON json_t *config = config_to_json(first, &row);
        if (trial_of(record->trials, config).status == TRIAL_OK)
            return TAKE(config);
    }
    return json_share(record->winner);
}

static int by_time(const void *a, const void *b) {
    double a_ms = ((const struct trial_record *)a)->time_ms;
    double b_ms = ((const struct trial_record *)b)->time_ms;
    return (a_ms > b_ms) - (a_ms < b_ms);
}

static json_t *right_configs(const struct call_record *record, const struct problem *first) {
    AUTO_JSON json_t *all = call_record_trials(record);
    size_t count = json_array_size(all);
    AUTO_FREE struct trial_record *trials = xcalloc(count + 1, sizeof *trials);
    for (size_t i = 0; i < count; i++)
        trials[i] = trial_record_from_json(json_array_get(all, i));
    qsort(trials, count, sizeof *trials, by_time);
    json_t *configs = json_pack("[o]", first_right_config(record, first));
    for (size_t i = 0; i < MIN(count, (size_t)MOST_CONFIGS) && trials[i].status == TRIAL_OK; i++)
        json_array_append_new(configs, json_share(trials[i].config));
    return configs;
}

struct size_check *size_check_new(struct call_record *record, const struct problem *first,
                                  const char *sizes) {
    struct size_check *check = xmalloc(sizeof *check);
    *check = (struct size_check){record,
                                 *record->outside,
                                 xstrdup(sizes),
                                 json_copy((json_t *)first->document),
                                 right_configs(record, first),
                                 json_object()};
    check->context.emit = hear;
    check->context.listener = check;
    check->context.options.trials = 0;
    json_t *row = json_array();
    for (size_t i = 0; i < first->param_count; i++) {
        json_t *value = json_object_get(json_array_get(check->configs, 0), first->params[i].name);
        json_array_append(row, value ? value : json_null());
    }
    json_object_set_new(check->document, "rows", json_pack("[o]", row));
    json_set_bool(check->document, "open", true);
    return check;
}

json_t *size_check_document(const struct size_check *check) {
    return check->document;
}

struct order_context *size_check_context(struct size_check *check) {
    return &check->context;
}

/* Two configs that are alike may be wrong alike, and the slowest is the least like the winner. */
static json_t *few_configs(const struct size_check *check) {
    return json_pack("[OOO]", json_array_get(check->configs, 0), check->record->winner,
                     json_array_get(check->configs, json_array_size(check->configs) - 1));
}

static size_t count_right(const struct size_check *check, const json_t *configs) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(configs); i++)
        count += trial_of(check->trials, json_array_get(configs, i)).status == TRIAL_OK;
    return count;
}

static void ask_for(const json_t *configs, const struct problem *problem, struct tuning *tuning) {
    AUTO_FREE struct config *batch = xcalloc(json_array_size(configs), sizeof *batch);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(configs); i++)
        count += config_from_json(problem, json_array_get(configs, i), &batch[count]);
    tuning_set_batch(tuning, batch, count);
}

bool size_check_step(struct size_check *check, const struct problem *problem,
                     struct tuning *tuning) {
    size_t count = 0;
    AUTO_FREE struct trial *batch = tuning_take_batch(tuning, &count);
    if (check->asked && !batch)
        return false;
    AUTO_JSON json_t *few = few_configs(check);
    if (check->asked == ASKED_ALL || count_right(check, few) == json_array_size(few)) {
        tuning_finish(tuning, END_EXHAUSTED, NULL);
        return true;
    }
    ask_for(check->asked ? check->configs : few, problem, tuning);
    check->asked++;
    return true;
}

/* A launch that takes too long may only have more to do. */
static bool is_its_fault(enum trial_status status) {
    return status != TRIAL_OK && status != TRIAL_TIMEOUT && status != TRIAL_HOST_FAULT;
}

static void revise(struct size_check *check, const json_t *config, const json_t *annotations) {
    json_t *own = json_object_get(check->trials, json_digest(config).hex);
    AUTO_JSON json_t *trial = json_copy(own);
    AUTO_FREE char *message = xprintf("in a later call under its tuning key, with %.300s: %s",
                                      check->sizes, json_get_text(own, "message", ""));
    json_set_text(trial, "status", trial_status_name(TRIAL_WRONG_RESULT));
    json_set_text(trial, "message", message);
    json_set_bool(trial, "revised", true);
    for (const char *const *key =
             (const char *const[]){"refused_ms", "against", "overruled_by", NULL};
         *key; key++)
        json_object_del(trial, *key); /* they hold for these sizes alone */
    json_object_update(trial, (json_t *)annotations);
    call_record_revise(check->record, trial);
}

static void warn(const struct size_check *check, const char *what, const char *why) {
    AUTO_FREE char *message =
        xprintf("'%s' is also called with %.300s under the same tuning key, %s%s",
                json_get_text(check->document, "kernel", ""), check->sizes, what, why);
    call_record_note(check->record, NOTE_WARNING, message);
}

static size_t count_disputed(const struct size_check *check) {
    size_t count = 0;
    for (size_t i = 1; i < json_array_size(check->configs); i++)
        count += trial_of(check->trials, json_array_get(check->configs, i)).disputed;
    return count;
}

static void conclude(struct size_check *check, const json_t *annotations) {
    struct call_record *record = check->record;
    struct trial_record winner = trial_of(check->trials, record->winner);
    bool is_whole = check->finish.end == END_EXHAUSTED;
    if (is_whole && winner.status == TRIAL_OK && !count_disputed(check)) {
        record->sizes_passed++;
    } else if (is_whole && is_its_fault(winner.status) && count_right(check, check->configs)) {
        warn(check, "and its winner is wrong there; ", "the program starts again, for another");
        for (size_t i = 0; i < json_array_size(check->configs); i++) {
            const json_t *config = json_array_get(check->configs, i);
            if (is_its_fault(trial_of(check->trials, config).status) &&
                trial_of(record->trials, config).status == TRIAL_OK)
                revise(check, config, annotations);
        }
    } else if (check->finish.end != END_CANCELLED) {
        record->sizes_untried++;
        warn(check, "and its winner is not verified there: ",
             winner.status == TRIAL_OK && is_whole ? "other configs differ from it"
             : winner.config && *winner.message    ? winner.message
                                                   : check->finish.cause.message);
    }
}

void size_check_close(struct size_check *check, const json_t *annotations) {
    conclude(check, annotations);
    free(check->sizes);
    json_decref(check->document);
    json_decref(check->configs);
    json_decref(check->trials);
    free(check);
}
