/* Finds the file and the link-time address behind the run-time addresses of one backtrace. */
#pragma once

#include "addr2line/files.h"
#include "addr2line/log_facts.h"

/* Its frames, in the log's order. All are of kind QUERY_RUN_TIME. */
struct backtrace {
	const struct address_query *frames;
	size_t count;
};

/*
 * Copies the frames from `first` on to `placed`, each as a query of kind QUERY_LINKED if the log
 * proves where its file was loaded. Otherwise it stays as it is, and a notice says what would help.
 */
void placement_place(struct files *files, const struct log_facts *facts, struct backtrace trace,
		     size_t first, struct address_query *placed);
