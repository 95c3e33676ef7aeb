/* Tells what working code would do from what shows that the current attempt has gone astray. */
#pragma once

#include "analysis/speculation.h"

/* `state` is that before `instruction`. */
bool is_plausible(const struct speculation *speculation, const struct instruction *instruction,
		  const struct abstract_state *state);

/* Whether an epilogue that has found its return address goes on to raise sp past the entry's. Some
 * generated code, such as V8's, pops its arguments so. */
bool pops_arguments(const struct speculation *speculation, const struct abstract_state *state);

/* A helper in assembly can pop its caller's frame, and return straight to that one's caller. What
 * follows the first pop is then no longer its own. */
bool pops_callers_frame(const struct speculation *speculation, const struct abstract_state *state);
