#include "fleet/schedule/schedule.h"

#include "protocol/host_files.h"

void action_list_release(struct action_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        share_release(&list->items[i].share);
        free(list->items[i].text);
    }
    free(list->items);
    *list = (struct action_list){0};
}

void action_list_add(struct action_list *list, struct action action) {
    bool is_question = action.kind <= ACTION_FIND_WINNER;
    if (is_question && !list->has_questions)
        action_list_release(list);
    list->has_questions |= is_question;
    if (is_question == list->has_questions) {
        *APPEND(list->items, list->count) = action;
        return;
    }
    share_release(&action.share);
    free(action.text);
}

bool support_fits(const struct task_support *support, const struct job_tuning *tuning) {
    const json_t *toolchain = tuning->adopter ? tuning->adopter : tuning->toolchain;
    for (size_t i = 0; i < json_array_size(support->toolchains); i++)
        if (json_equal(json_array_get(support->toolchains, i), toolchain))
            return host_files_agree(support->files, tuning->host_files);
    return false;
}

bool host_is_idle(const struct host_view *view) {
    const struct assignment *latest = view->host->latest;
    return view->ready && !view->failed && view->up &&
           (!latest || latest->stage >= ASSIGNMENT_FETCHED);
}

bool host_serves(const struct job_state *state, const struct host_view *view,
                 const struct job_tuning *tuning) {
    if (tuning->found || !view->ready || view->failed ||
        !support_fits(&view->support[tuning->task - state->tasks], tuning))
        return false;
    for (size_t i = 0; i < tuning->part_count; i++)
        if (tuning->parts[i]->assignment->host == view->host &&
            tuning->parts[i]->finish.cause.kind == ERROR_HOST)
            return false; /* it has failed at this before */
    for (size_t i = 0; i < view->device_count; i++)
        if (device_equal(&view->devices[i].device, &tuning->device))
            return true;
    return false;
}
