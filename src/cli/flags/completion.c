#include "cli/flags/completion.h"

#include "base/fs.h"
#include "base/text.h"
#include "cli/flags/flag_groups.h"
#include "cli/flags/settings.h"
#include "fleet/job/job_store.h"
#include "fleet/query/host_query.h"

#include <string.h>
#include <unistd.h>

/* What the words before the last have said. */
struct typed_line {
    const struct command *command;
    struct flag *flags;
    const struct flag *awaiting; /* the flag whose value comes next */
    const char *inventory, *first_operand;
    size_t operand_count;
    bool dashes;
};

struct completion {
    const char *kind;
    const char *word;
    size_t kept; /* the bytes of `word` that are settled, such as "--hosts=a," */
    struct strings lines;
};

/* Names come from files, and bash inserts them unquoted, so only plain ones are offered. */
static bool is_plain(const char *text) {
    for (const char *at = text; *at; at++)
        if (!text_is_word_char(*at) && !strchr(".-+@:/", *at))
            return false;
    return *text;
}

static void offer(struct completion *answer, const char *text, const char *description) {
    if (!is_plain(text) || !text_starts(text, answer->word + answer->kept))
        return;
    AUTO_FREE char *line = xprintf("%.*s%s%s%s", (int)answer->kept, answer->word, text,
                                   description ? "\t" : "", description ? description : "");
    strings_add_once(&answer->lines, line);
}

static void offer_all(struct completion *answer, const struct strings *texts) {
    for (size_t i = 0; i < texts->count; i++)
        offer(answer, texts->items[i], NULL);
}

static void offer_jobs(struct completion *answer) {
    AUTO_STRINGS struct strings ids = {0};
    struct error ignored;
    if (!job_store_list(&ids, &ignored))
        return;
    offer_all(answer, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_JSON json_t *record = NULL;
        if (job_store_read(ids.items[i], &record, &ignored))
            offer(answer, json_get_text(json_object_get(record, "settings"), "name", ""), NULL);
    }
}

/* Only a file that cannot be run is sure not to be a script, nor to hold one. */
static char *find_inert_inventory(const char *typed) {
    struct setting setting = {.text = typed};
    struct error ignored;
    if (!typed && !setting_find("inventory", &setting, &ignored))
        return NULL;
    AUTO_FREE char *source = inventory_find(setting.text);
    AUTO_FREE char *path = source ? path_expand_home(source) : NULL;
    return path && fs_is_file(path) && access(path, X_OK) != 0 ? TAKE(path) : NULL;
}

static void offer_hosts(struct completion *answer, const struct typed_line *line) {
    for (size_t i = answer->kept; answer->word[i]; i++)
        if (strchr(",:", answer->word[i]))
            answer->kept = i + 1;
    offer(answer, "localhost", NULL);

    AUTO_FREE char *path = find_inert_inventory(line->inventory);
    AUTO_HOST_SELECTION struct host_selection all = {0};
    struct error ignored;
    if (!path || !host_selection_make(path, "all", false, &all, &ignored))
        return;
    offer(answer, "all", NULL);
    for (size_t i = 0; i < all.hosts.count; i++) {
        offer(answer, all.hosts.items[i].name, NULL);
        offer_all(answer, &all.hosts.items[i].groups);
    }
}

/* `usage` is what help calls the value: "DIR", "[JOB]", "FILE... [-- ARGUMENTS]". */
static void offer_for_usage(struct completion *answer, const struct typed_line *line,
                            const char *usage) {
    usage += strspn(usage, " [-");
    AUTO_FREE char *noun = xstrndup(usage, strcspn(usage, " .]"));
    if (text_is_any(noun, "FILE PATH PLAYBOOK") || strstr(usage, ".csv"))
        answer->kind = "files";
    else if (text_equal(noun, "DIR"))
        answer->kind = "folders";
    else if (text_equal(noun, "COMMAND"))
        answer->kind = line->operand_count ? "files" : "programs";
    else if (text_equal(noun, "PATTERN"))
        offer_hosts(answer, line);
    else if (text_equal(noun, "JOB"))
        offer_jobs(answer);
}

static void offer_value(struct completion *answer, const struct typed_line *line,
                        const struct flag *flag) {
    AUTO_STRINGS struct strings values = {0};
    if (flag->suggest)
        flag->suggest(&values);
    else if (flag->choices || flag->kind == FLAG_SWITCH)
        strings_split(&values, flag->choices ? flag->choices : "true|false", "|");
    else
        offer_for_usage(answer, line, flag->meta);
    offer_all(answer, &values);
}

/* Operands such as "ls|merge DIR" are actions, each with at most one operand of its own. */
static void offer_action(struct completion *answer, const struct typed_line *line) {
    AUTO_STRINGS struct strings actions = strings_of_parts(line->command->operands, "|");
    for (size_t i = 0; i < actions.count; i++) {
        AUTO_FREE char *name = xstrndup(actions.items[i], strcspn(actions.items[i], " "));
        if (line->operand_count == 0)
            offer(answer, name, NULL);
        else if (line->operand_count == 1 && text_equal(line->first_operand, name))
            offer_for_usage(answer, line, actions.items[i] + strlen(name));
    }
}

static void offer_operand(struct completion *answer, const struct typed_line *line) {
    if (!line->command) {
        for (const struct command *const *command = commands; *command; command++)
            offer(answer, (*command)->name, (*command)->summary);
    } else if (line->operand_count < command_max_operands(line->command)) {
        if (strchr(line->command->operands, '|'))
            offer_action(answer, line);
        else
            offer_for_usage(answer, line, line->command->operands);
    }
}

static void offer_flags(struct completion *answer, const struct typed_line *line) {
    for (const struct flag *flag = line->flags; flag->name; flag++) {
        AUTO_FREE char *spelled = xprintf("--%s", flag->name);
        offer(answer, spelled, flag->help);
    }
    if (!line->command)
        offer(answer, "--version", "show the release");
}

/* The flag of "--name", "--name=VALUE", "-qn" or "-nVALUE", and the value in that word or NULL. */
static const struct flag *find_flag(const struct flag *flags, const char *word,
                                    const char **value) {
    bool is_long = word[1] == '-';
    const char *name = word + 1 + is_long;
    size_t length = is_long ? strcspn(name, "=") : 1;
    for (const struct flag *flag = flags; *name && flag->name; flag++) {
        if (is_long ? strlen(flag->name) != length || strncmp(flag->name, name, length) != 0
                    : flag->letter != *name)
            continue;
        *value = name[length] ? name + length + is_long : NULL;
        if (is_long || !*value || flag->kind != FLAG_SWITCH)
            return flag;
        return **value == '-' ? NULL : find_flag(flags, name, value); /* the next letter */
    }
    return NULL;
}

/* Unlike flags_parse(), this passes over mistakes: the line is not finished. */
static void read_word(struct typed_line *line, const char *word) {
    const struct flag *flag = line->awaiting;
    const char *value = word;
    if (flag) {
        line->awaiting = NULL;
    } else if (!line->dashes && text_equal(word, "--")) {
        line->dashes = true;
    } else if (!line->dashes && word[0] == '-' && word[1]) {
        flag = find_flag(line->flags, word, &value);
        line->awaiting = flag && flag->kind != FLAG_SWITCH && !value ? flag : NULL;
    } else if (!line->command) {
        line->command = command_find(word);
        free(line->flags);
        line->flags = global_flags_with(line->command);
    } else if (line->operand_count++ == 0) {
        line->first_operand = word;
        line->dashes |= line->command->takes_command;
    }
    if (flag && text_equal(flag->name, "inventory"))
        line->inventory = value;
}

static void answer_word(struct completion *answer, const struct typed_line *line) {
    const char *value = NULL;
    if (line->awaiting) {
        offer_value(answer, line, line->awaiting);
    } else if (line->dashes || answer->word[0] != '-') {
        offer_operand(answer, line);
    } else if (text_starts(answer->word, "--") && strchr(answer->word, '=')) {
        const struct flag *flag = find_flag(line->flags, answer->word, &value);
        answer->kept = strcspn(answer->word, "=") + 1;
        if (flag)
            offer_value(answer, line, flag);
    } else {
        offer_flags(answer, line);
    }
}

void completion_print(int count, char **words, FILE *stream) {
    struct typed_line line = {.flags = global_flags_with(NULL)};
    for (int i = 0; i < count - 1; i++)
        read_word(&line, words[i]);
    struct completion answer = {.kind = "words", .word = count ? words[count - 1] : ""};
    answer_word(&answer, &line);
    fprintf(stream, "%s\n", answer.kind);
    for (size_t i = 0; i < answer.lines.count; i++)
        fprintf(stream, "%s\n", answer.lines.items[i]);
    strings_release(&answer.lines);
    free(line.flags);
    settings_release();
}
