#include "cli/command.h"
#include "cli/print/output.h"
#include "spec/draft/draft.h"

#include <string.h>

struct init_args {
    const char *kernel;
    bool to_stdout;
};

#define FIELD(member) .offset = offsetof(struct init_args, member)
static const struct flag init_flags[] = {
    {"kernel", 'k', FLAG_TEXT, FIELD(kernel), .meta = "NAME",
     .help = "only this kernel of the file"},
    {"stdout", 0, FLAG_SWITCH, FIELD(to_stdout), .help = "print the draft, and write no file"},
    {0},
};

static bool deliver(const struct drafts *drafts, size_t index, const char *source, bool to_stdout,
                    struct error *err) {
    const struct draft *draft = &drafts->items[index];
    AUTO_FREE char *path = drafts_path(drafts, index, source);
    if (!to_stdout && draft->has_comment) {
        error_set(err, ERROR_USAGE, "the kernel '%s' has a spec in a comment already",
                  draft->kernel);
        return error_hint(err, "see a fresh draft with --stdout");
    }
    if (!to_stdout && !draft_save(draft, path, err))
        return false;
    json_t *event =
        json_pack("{sssososI}", "event", "draft", "kernel", json_text(draft->kernel), "spec",
                  json_text(draft->text), "guesses", (json_int_t)draft->guesses);
    json_set_text(event, "file", to_stdout ? NULL : path);
    output_event(event);
    if (to_stdout)
        output_result("%s%.*s", index ? "---\n" : "", (int)strlen(draft->text) - 1, draft->text);
    else
        output_summary("wrote %s, with %zu %s to check", path, draft->guesses,
                       draft->guesses == 1 ? "guess" : "guesses");
    return true;
}

static enum exit_status run_init(const struct invocation *call) {
    const struct init_args *args = call->args;
    const char *source = call->operand;
    struct error err = {0};
    AUTO_DRAFTS struct drafts drafts = {0};
    if (!drafts_make(source, args->kernel, &drafts, &err))
        return output_spec_error(source, &err);
    size_t delivered = 0;
    for (size_t i = 0; i < drafts.count; i++) {
        if (deliver(&drafts, i, source, args->to_stdout, &err))
            delivered++;
        else if (err.kind != ERROR_USAGE || (!delivered && i + 1 == drafts.count))
            return output_error(&err);
        else
            output_warning("%s", err.message);
    }
    if (!args->to_stdout)
        output_progress("next: tunectl check %s, then tunectl run %s", source, source);
    return EXIT_DONE;
}

const struct command command_init = {
    .name = "init",
    .operands = "FILE",
    .summary = "draft a spec from a kernel's signature and macros",
    .details =
        "Writes gemm.tune.yml beside gemm.cu, or gemm.NAME.tune.yml for each of several kernels,\n"
        "and marks what it had to guess. Template parameters, macros with an #ifndef default and\n"
        "Kernel Launcher's pragmas become parameters. It never changes a file that exists.\n"
        "\n"
        "  tunectl init saxpy.cu\n"
        "  tunectl init kernels.cu --kernel softmax --stdout",
    .flags = init_flags,
    .args_bytes = sizeof(struct init_args),
    .run = run_init,
};
