/* Sends a report where the options say: to standard output, to files, or to a viewer. */
#pragma once

#include "cli/inputs.h"
#include "cli/options.h"

/* Chooses the format if none was named, and checks that it suits the destination. */
bool deliver_prepare(struct options *options, struct error *err);

bool deliver(struct inputs *inputs, const struct options *options, struct error *err);
