/* Reads pprof's profile.proto, and gives the numbers of its fields. */
#pragma once

#include "profile/read.h"

enum {
	PROTO_SAMPLE_TYPE = 1,
	PROTO_SAMPLE,
	PROTO_MAPPING,
	PROTO_LOCATION,
	PROTO_FUNCTION,
	PROTO_STRING,
	PROTO_DURATION = 10,
	PROTO_PERIOD_TYPE,
	PROTO_PERIOD,
	PROTO_COMMENT,
	PROTO_DEFAULT_TYPE,
	PROTO_FIELDS,
};

enum {
	PROTO_TYPE_NAME = 1,
	PROTO_TYPE_UNIT,
	PROTO_TYPE_FIELDS
};
enum {
	PROTO_SAMPLE_LOCATIONS = 1,
	PROTO_SAMPLE_VALUES,
	PROTO_SAMPLE_LABEL
};
enum {
	PROTO_LABEL_KEY = 1,
	PROTO_LABEL_TEXT,
	PROTO_LABEL_NUMBER,
	PROTO_LABEL_FIELDS
};
enum {
	PROTO_LINE_FUNCTION = 1,
	PROTO_LINE_NUMBER,
	PROTO_LINE_FIELDS
};

/* The first field of a mapping, a location and a function. */
#define PROTO_ID 1

enum {
	PROTO_MAPPING_START = 2,
	PROTO_MAPPING_END,
	PROTO_MAPPING_OFFSET,
	PROTO_MAPPING_PATH,
	PROTO_MAPPING_BUILD_ID,
	PROTO_MAPPING_HAS_FUNCTIONS, /* Files, lines and inlined calls follow. */
	PROTO_MAPPING_FIELDS = 11,
};

enum {
	PROTO_LOCATION_MAPPING = 2,
	PROTO_LOCATION_ADDRESS,
	PROTO_LOCATION_LINE
};

enum {
	PROTO_FUNCTION_NAME = 2,
	PROTO_FUNCTION_SYSTEM_NAME,
	PROTO_FUNCTION_FILE,
	PROTO_FUNCTION_LINE,
	PROTO_FUNCTION_FIELDS,
};

/* The format has no magic number, so this checks its structure. */
bool proto_is_profile(struct bytes contents);

bool proto_read(const struct reading *reading, const char *path, struct bytes contents,
		struct error *err);
