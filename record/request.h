/* The command line: our own flags, the agent's and crossprof's, sorted by whom they are for. */
#pragma once

#include "base/pool.h"
#include "cli/flags.h"

#define DEFAULT_SSH "ssh"
#define DEFAULT_TIMEOUT "30"

struct request {
	const char *board;
	string_list binaries; /* On the host. */
	string_list program;  /* Its words on the board. */
	const char *ssh, *agent, *board_directory, *working_directory, *save, *cache, *fetch;
	const char *timeout;
	string_list variables; /* NAME=VALUE */
	const char *profile;   /* From an -o that names a profile, and not a report. */
	const char *output;    /* From any other -o. */
	bool help, version;
	/* The agent's flags have no value, or one that it accepts. --heap's may be empty. */
	VECTOR(struct given_flag) for_agent, for_report;
	struct command_line line;
	struct pool pool;
};

/* The caller calls request_deinit() also on failure. */
bool request_parse(struct request *request, int argc, char **argv, struct error *err);
void request_deinit(struct request *request);

/* The last value of that flag, "" if it takes none, or null if it was not given. */
const char *request_agent_flag(const struct request *request, const char *name);
const char *request_report_flag(const struct request *request, const char *name);

/* The variable that one of `for_agent` sets, or null if it is one for recording from outside. */
const char *request_variable_of(const struct given_flag *given);

/* --NAME or --NAME=VALUE. */
const char *request_word(struct pool *pool, const struct given_flag *given);

void request_print_help(void);
