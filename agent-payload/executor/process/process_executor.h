/* The executor that starts the user's program as the runner's child, and asks the shim within it to
 * check and time. It can serve a request only while the program waits in an autotuned call, which
 * the supervisor knows (supervisor/discovery.h). If the program ends between two requests, the
 * runner ends in the same way, and so passes the status on. docs/python.md lists the messages. */
#pragma once

#include "executor/process/program_start.h"
#include "measure/executor.h"

extern const struct executor process_executor;
