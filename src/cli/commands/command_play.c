#include "cli/flags/flag_groups.h"
#include "cli/job_monitor.h"

const struct command command_play = {
    .name = "play",
    .operands = "PLAYBOOK",
    .summary = "do a playbook's runs, then its exports and uploads",
    .details =
        "Does a playbook's tasks in order, over one connection to each host. A task that fails\n"
        "costs the others nothing. If the same command is still at work, this joins it. The flags\n"
        "are those of `run`, and outrank the playbook's.\n\n"
        "  - name: nightly\n"
        "    hosts: sm100,sm120\n"
        "    budget: 2h\n"
        "    tasks:\n"
        "      - tune: kernels/*.cu\n"
        "      - {export: kernels/gemm.cu, format: header, to: gemm_tuned.h}\n"
        "      - push: s3://bucket/tunectl\n"
        "      - notify: https://hooks.example.com/tuning",
    .flags = run_flags,
    .args_bytes = sizeof(struct run_args),
    .run = monitor_play,
};
