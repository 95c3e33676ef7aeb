/* A program's children write their profiles beside its own, with their pids in the names. */
#pragma once

#include "base/error.h"

/* Mentions the children's files that lie beside `profiles`, unless they are among `given`. */
void siblings_mention(string_list profiles, string_list given, struct notices *notices);
