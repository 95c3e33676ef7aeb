/* Runs the program, and stands in for it towards our own parent. */
#pragma once

#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Passes signals on until the program ends. Returns its status as wait gives it. */
int child_run(const char *path, char **arguments);

/* Ends this process in the same way: with the same exit status, or by the same signal. */
_Noreturn void child_exit_like(int status);
