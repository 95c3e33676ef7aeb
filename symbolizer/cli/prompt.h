/* pprof's prompt. Each command becomes flags, on top of the command line's. */
#pragma once

#include "cli/inputs.h"

/* Runs until `quit` or the end of the input. Settings are added to `line`. */
void prompt_run(struct inputs *inputs, struct command_line *line);
