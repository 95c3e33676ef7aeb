/* Sets the environment up so that a program loads the profilers. */
#pragma once

#include <stdbool.h>

#include "launcher/payload.h"

/* Exits, after a message, if the libraries cannot be provided. */
void preload_provide(const bool wanted[PROFILERS]);

/*
 * Gives the variable a default, which is the program's name and `default_suffix`. Makes the path
 * absolute, so that children which change directory write beside their parent.
 */
void preload_choose_output(const char *variable, const char *program, const char *default_suffix,
			   const char *shown_suffix);
