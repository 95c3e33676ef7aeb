/* Asks the servers in DEBUGINFOD_URLS for a file, through elfutils' client library. */
#pragma once

#include "base/error.h"
#include "base/pool.h"

/* The path of the downloaded file, in `pool`, or null. */
const char *debuginfod_fetch(struct bytes build_id, bool debug_file, struct pool *pool,
			     struct notices *notices);
