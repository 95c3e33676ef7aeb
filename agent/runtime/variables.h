/* The environment that a started program gets. */
#pragma once

extern char **environ; /* NOLINT(readability-redundant-declaration): as in unistd.h */

/* Null if it is unset. Unlike environment_get, it also answers in a program with privileges. */
const char *variable_get(const char *name);

/* A null value removes the variable. `environ` becomes a new array, and the old one stays valid. */
void variable_set(const char *name, const char *value);
